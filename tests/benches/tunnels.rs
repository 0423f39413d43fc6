//! A keystroke's echo through a tunnel, and what a large transfer does to dispatch.

use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::Options;
use crate::client::Client;
use crate::report::{
    Target, millis, parse_timestamp, percentile, print_result, print_with_target, wall_clock,
};
use crate::support::*;

const WARM_UP: usize = 10;

pub async fn tunnels(options: &Options) {
    let belay = Belay::start().await;
    let gate = belay.scratch.path("gates/began.reached");
    let command = json!(["bash", "-c", r#"echo $EPOCHREALTIME > "$0""#, gate]);
    let builder = belay.worker("bench").sandbox(json!({}));
    let worker = builder
        .url(&belay.url.replace("http:", "https:"))
        .runtime("job", json!({ "kind": "command", "command": command }))
        .script("idle", "true")
        .start()
        .await;
    belay.create_agent("coder", "bench", "job").await;
    let confined =
        json!({ "name": "boxed", "worker": "bench", "runtime": "idle", "permission": "auto" });
    belay.post("/agents", confined).await;
    let task = belay.create_task("Host the tunnels", "boxed").await;
    belay.wait_for_task_state(&task, "completed").await;

    echo(options, &belay, &task).await;
    dispatch_beside_transfer(options, &belay, &task).await;
    for (name, pid) in [("server", belay.server.pid()), ("worker", worker.pid())] {
        let peak = memory_kib(pid, "VmHWM") as f64 / 1024.0;
        print_result(&format!("the {name}'s peak memory"), peak, "MiB");
    }
}

fn start(belay: &Belay, arguments: &[&str]) -> Child {
    Command::from(belay.command(arguments))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

/// `cat` echoes each key, as a shell's line editor does.
async fn echo(options: &Options, belay: &Belay, task: &str) {
    let script = "/bin/stty raw -echo; printf r; exec cat";
    let mut terminal = start(
        belay,
        &["task", "exec", "--tty", task, "--", "bash", "-c", script],
    );
    let mut keys = terminal.stdin.take().unwrap();
    let mut screen = terminal.stdout.take().unwrap();
    assert_eq!(screen.read_u8().await.unwrap(), b'r');
    let mut times = Vec::new();
    for _ in 0..WARM_UP + options.scaled(500) {
        let pressed = Instant::now();
        keys.write_all(b"k").await.unwrap();
        assert_eq!(screen.read_u8().await.unwrap(), b'k');
        times.push(millis(pressed.elapsed()));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let times = &times[WARM_UP..];
    print_with_target(
        "a keystroke's echo, p50",
        percentile(times, 50),
        "ms",
        Target::Under(10.0),
    );
    print_with_target("p99", percentile(times, 99), "ms", Target::Under(10.0));
}

async fn dispatch_beside_transfer(options: &Options, belay: &Belay, task: &str) {
    let client = Client::from_api(belay);
    let mut alone = Vec::new();
    for _ in 0..WARM_UP + options.scaled(200) {
        alone.push(time_dispatch(belay, &client).await);
    }

    let bytes = options.scaled(1_000_000_000);
    let started = Instant::now();
    let mut transfer = belay.scratch.program("bash");
    transfer
        .args([
            "-c",
            &format!("belay task exec {task} -- head -c {bytes} /dev/zero | wc -c"),
        ])
        .env("BELAY_URL", &belay.url)
        .env("BELAY_TOKEN", &belay.token);
    let transfer = tokio::spawn(run(transfer));
    let mut beside = Vec::new();
    while !transfer.is_finished() {
        beside.push(time_dispatch(belay, &client).await);
    }
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(transfer.await.unwrap().ok().trim(), bytes.to_string());

    print_result("the transfer", bytes as f64 / 1e6 / seconds, "MB/s");
    for (percent, limit) in [(50, 10.0), (99, 50.0)] {
        let alone = percentile(&alone[WARM_UP..], percent);
        print_result(
            &format!("assign to the first instruction, p{percent}"),
            alone,
            "ms",
        );
        let label = format!("added by the transfer, in {} tasks", beside.len());
        let added = percentile(&beside, percent) - alone;
        print_with_target(&label, added, "ms", Target::Under(limit));
    }
}

async fn time_dispatch(belay: &Belay, client: &Client) -> f64 {
    let began = belay.gate("began");
    let task = client.post("/tasks", json!({ "title": "Work" })).await;
    let task = format!("/tasks/{}", text(&task["key"]));
    let sent = wall_clock();
    client
        .post(&format!("{task}/assign"), json!({ "assignee": "coder" }))
        .await;
    let time = parse_timestamp(&began.reached().await) - sent;
    while client.get(&task).await["state"] != "completed" {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    time
}
