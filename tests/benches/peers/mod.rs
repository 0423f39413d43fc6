//! The programs that Belay is measured beside. Each runs alone, in an emptied environment, before Belay does.

mod paperclip;

use std::path::{Path, PathBuf};

use crate::report::{percentile, pss_kib};
use crate::support::*;
use crate::{Row, Run};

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

fn here(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/benches/peers")
        .join(relative)
}

pub async fn measure(run: &Run) -> Peers {
    let mut peers = Peers::default();
    if run.peers
        && [Row::Dispatch, Row::Create, Row::Idle]
            .into_iter()
            .any(|row| run.wants(row))
    {
        let paperclip = paperclip::Paperclip::start().await;
        peers.paperclip_memory = Some(paperclip.idle_memory(run).await);
        if run.wants(Row::Dispatch) {
            peers.paperclip_dispatch = Some(paperclip.dispatch(run).await);
        }
        if run.wants(Row::Create) {
            peers.paperclip_create = Some(paperclip.create(run).await);
        }
    }
    if run.peers && run.wants(Row::Dispatch) {
        peers.temporal = Some(temporal(run).await);
    }
    peers
}

/// From starting a workflow to the first line of its one activity, with durable writes and polling tuned for latency.
async fn temporal(size: &Run) -> f64 {
    let (scratch, port) = (Scratch::new(), Port::reserve());
    let mut server = scratch.program(here("installed/conda/bin/temporal"));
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

    let mut client = scratch.program(here("installed/conda/bin/python"));
    client
        .arg("-B")
        .arg(here("temporal.py"))
        .args([port.address(), size.size(150).to_string()]);
    let times: Vec<f64> = run(client)
        .await
        .ok()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    percentile(&times, 50)
}

/// The mean PSS in KiB of so many conmons, each with a child that has printed as much as a supervisor's has.
pub async fn conmon(count: usize) -> f64 {
    let scratch = Scratch::new();
    // It stands in for runc, whose `create` leaves the container's process running and names it in a file.
    let runtime = r#"while [ "$1" != --pid-file ]; do shift; done; { seq 100; gate busy; } & printf %s $! >"$2""#;
    let runtime = scratch.script("runtime", runtime);
    for number in 0..count {
        let (name, mut conmon) = (format!("c{number}"), scratch.program("/usr/bin/conmon"));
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
