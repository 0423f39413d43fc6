//! Two machines that hold one worker's credential, as after a virtual machine is cloned.

use std::process::Command;
use std::time::Duration;

use crate::support::*;

/// A worker of release 1, which answers no ping.
const RELEASED: RawHello = RawHello {
    protocol: 1,
    version: "0.1.0",
    capabilities: None,
};

fn on_copy(belay: &Belay, arguments: &[&str]) -> Command {
    let mut command = belay.scratch.belay(&["worker"]);
    command.args(arguments).args(["--data-dir", "copy"]);
    command
}

#[tokio::test]
async fn a_copy_of_a_worker_is_refused_by_name_and_the_original_keeps_its_run() {
    let belay = Belay::start().await;
    let worker = belay
        .worker("box")
        .script("sh", "gate working")
        .start()
        .await;
    belay.scratch.bash("cp -a workers/box/data copy");
    belay.create_agent("coder", "box", "sh").await;
    let task = belay.create_task("Under way", "coder").await;
    let program = belay.gate("working").reached_pid().await;

    // The copy has the journal of a program that is still running.
    belay.scratch.bash("cp -a workers/box/data/lanes copy");
    let refusal = run(on_copy(&belay, &["run"])).await.failed();
    assert_contains(
        &refusal,
        "Two machines hold the credential of the worker box",
    );
    let item = belay.wait_for_inbox_item("duplicate_worker").await;
    assert_contains(&text(&item["summary"]), "/copy) was refused");
    assert_not_contains(&worker.log(), "no link");

    // The copy cannot take over while the original restarts.
    worker.kill();
    let second_refusal = run(on_copy(&belay, &["run"])).await.failed();
    assert_contains(&second_refusal, "worker.refused");
    worker.restart().await;
    assert!(is_alive(program));
    belay.gate("working").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );

    belay.cli(&["worker", "rotate", "box"]).await.ok();
    belay.wait_for_no_inbox_item("duplicate_worker").await;
    let token = text(&belay.post("/join-tokens", json!({})).await["token"]);
    run(on_copy(
        &belay,
        &["join", &belay.url, &token, "--name", "second"],
    ))
    .await
    .ok();
    let _copy = Running::start(on_copy(&belay, &["run"]));
    for name in ["box", "second"] {
        belay.wait_for_worker_status(name, "online").await;
    }
}

#[tokio::test]
async fn a_released_worker_keeps_its_stream_against_a_copy_and_is_refused_as_one() {
    let belay = Belay::start().await;
    let worker = belay.worker("box").start().await;
    RELEASED.send(&belay, &worker.token()).await;
    belay.wait_for_inbox_item("duplicate_worker").await;
    assert_not_contains(&worker.log(), "no link");

    worker.kill();
    belay.wait_for_worker_status("box", "offline").await;
    let heartbeat = Duration::from_secs(1);
    let _stream = RELEASED.keep_open(&belay, &worker.token(), heartbeat).await;
    belay.wait_for_worker_status("box", "online").await;
    worker.respawn();
    assert!(!worker.exited().await.success());
    assert_contains(&worker.log(), "Two machines hold the credential");
}

#[tokio::test]
async fn a_worker_replaces_its_dead_stream_even_under_another_host_name() {
    let belay = Belay::start().await;
    let worker = belay.worker("box").start().await;
    worker.kill();
    belay.wait_for_worker_status("box", "offline").await;
    // The machine lost its power, so the server still sees this stream as open.
    let never = Duration::from_secs(3600);
    let _stream = RELEASED.keep_open(&belay, &worker.token(), never).await;
    belay
        .wait_until("/workers/box", |worker| worker["hostname"] == "")
        .await;

    worker.respawn();
    belay
        .wait_until("/workers/box", |worker| {
            worker["status"] == "online" && worker["hostname"] != ""
        })
        .await;
    assert!(belay.inbox_items("duplicate_worker").await.is_empty());
}
