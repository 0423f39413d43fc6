//! The programs that Belay is compared with. Each runs alone, in an emptied environment, before
//! Belay does.

mod paperclip;

use std::path::{Path, PathBuf};

use crate::report::{percentile, pss_kib};
use crate::support::*;
use crate::{Benchmark, Options};

#[derive(Default)]
pub struct Peers {
    /// Medians, in milliseconds.
    pub paperclip_dispatch: Option<f64>,
    pub temporal: Option<f64>,
    /// Tasks a second.
    pub paperclip_create: Option<f64>,
    /// MiB.
    pub paperclip_memory: Option<f64>,
}

fn peers_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/benches/peers")
        .join(relative)
}

pub async fn measure(options: &Options) -> Peers {
    let mut peers = Peers::default();
    if options.peers
        && [Benchmark::Dispatch, Benchmark::Create, Benchmark::Idle]
            .into_iter()
            .any(|row| options.includes(row))
    {
        let paperclip = paperclip::Paperclip::start().await;
        peers.paperclip_memory = Some(paperclip.idle_memory(options).await);
        if options.includes(Benchmark::Dispatch) {
            peers.paperclip_dispatch = Some(paperclip.dispatch(options).await);
        }
        if options.includes(Benchmark::Create) {
            peers.paperclip_create = Some(paperclip.create(options).await);
        }
    }
    if options.peers && options.includes(Benchmark::Dispatch) {
        peers.temporal = Some(temporal(options).await);
    }
    peers
}

/// From starting a workflow to the first line of its one activity, with durable writes and polling
/// tuned for latency.
async fn temporal(options: &Options) -> f64 {
    let scratch = Scratch::new();
    let port = Port::reserve();
    let mut server = scratch.program(peers_path("installed/conda/bin/temporal"));
    server.args([
        "server",
        "start-dev",
        "--headless",
        "--ip",
        "127.0.0.1",
        "--port",
        &port.number.to_string(),
    ]);
    server.args([
        "--db-filename",
        "temporal.db",
        "--sqlite-pragma=journal_mode=WAL",
        "--sqlite-pragma=synchronous=FULL",
    ]);
    for setting in [
        "history.transferProcessorMaxPollRPS=10000",
        "matching.numTaskqueueReadPartitions=1",
        "matching.numTaskqueueWritePartitions=1",
    ] {
        server.args(["--dynamic-config-value", setting]);
    }
    let mut server = Running::start(server);
    server.wait_for_line(&port.number.to_string()).await;

    let mut client = scratch.program(peers_path("installed/conda/bin/python"));
    client
        .arg("-B")
        .arg(peers_path("temporal.py"))
        .args([port.address(), options.scaled(150).to_string()]);
    let times: Vec<f64> = run(client)
        .await
        .ok()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    percentile(&times, 50)
}

/// The mean PSS in KiB of `count` conmons, each with a child that has printed as much as a
/// supervisor's child.
pub async fn conmon(count: usize) -> f64 {
    let scratch = Scratch::new();
    // A fake runc. The real `create` leaves the container's process running, and writes its id to a
    // file.
    let runtime = r#"while [ "$1" != --pid-file ]; do shift; done; { seq 100; gate busy; } & printf %s $! >"$2""#;
    let runtime = scratch.script("runtime", runtime);
    for number in 0..count {
        let name = format!("c{number}");
        let mut conmon = scratch.program("/usr/bin/conmon");
        let folder = scratch.path(&name);
        std::fs::create_dir(&folder).unwrap();
        conmon
            .args([
                "--cid",
                &name,
                "--cuuid",
                &name,
                "--name",
                &name,
                "--full-attach",
                "--runtime",
            ])
            .arg(&runtime);
        conmon
            .arg("--bundle")
            .arg(&folder)
            .arg("--log-path")
            .arg(folder.join("log"));
        conmon.arg("--container-pidfile").arg(folder.join("pid"));
        assert!(conmon.status().unwrap().success());
        scratch.gate("busy").reached().await;
    }
    let mut conmons = scratch.processes();
    conmons.retain(|process| process.command_line.starts_with("/usr/bin/conmon"));
    assert_eq!(conmons.len(), count);
    pss_kib(&conmons) / count as f64
}
