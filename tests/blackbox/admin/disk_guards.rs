//! A disk that fills, on the server or on a worker.

use crate::support::*;

const SCRIPT: &str =
    r#"[ "$BELAY_AGENT" = busy ] && gate before && seq 3000 && gate printed; true"#;

/// Starts a run that waits at a gate, and leaves a second agent idle.
async fn start_work(belay: &Belay) -> String {
    for name in ["busy", "idle"] {
        belay.create_agent(name, "box", "sh").await;
    }
    let task = belay.create_task("Under way", "busy").await;
    belay.gate("before").reached().await;
    task
}

async fn print_on_a_full_disk(belay: &Belay) {
    belay.gate("before").open();
    belay.gate("printed").reached().await;
    belay.gate("printed").open();
}

async fn assert_recovered(belay: &Belay, running_task: &str, blocked_task: &str) {
    for task in [running_task, blocked_task] {
        assert_eq!(
            belay.wait_for_task_state(task, "completed").await["attempts"],
            1
        );
    }
    assert_eq!(
        belay.output(running_task).await,
        Vec::from_iter((1..=3000).map(|line| line.to_string()))
    );
    assert!(belay.list("/attention?kind=low_disk").await.is_empty());
}

#[tokio::test]
#[ignore = "needs root: mounts a small disk"]
async fn a_server_whose_disk_fills_starts_nothing_loses_nothing_and_recovers() {
    let belay = Belay::start().await;
    let disk = Disk::under(&belay.scratch, &belay.data_dir, &belay.server).await;
    belay.restart().await;
    belay.worker("box").script("sh", SCRIPT).start().await;
    let running_task = start_work(&belay).await;

    disk.fill_leaving(2 << 20);
    let item = belay.wait_for_inbox_item("low_disk").await;
    assert_contains(&text(&item["summary"]), "The server's disk is nearly full");
    assert_contains(
        &belay
            .upload("file", None, "bytes")
            .await
            .expect_error("storage_full"),
        "reserve",
    );
    let blocked_task = belay.create_task("Held", "idle").await;
    belay
        .wait_for_waiting_reason(&blocked_task, "low_disk")
        .await;

    disk.fill_leaving(0);
    let mut acknowledged = vec![running_task.clone(), blocked_task.clone()];
    let refusal = loop {
        let reply = belay
            .call(
                "POST",
                "/tasks",
                json!({ "title": "More", "description": "x".repeat(200_000) }),
            )
            .await;
        match reply.status {
            200..300 => acknowledged.push(text(&reply.body["key"])),
            _ => break reply,
        }
    };
    assert_contains(&refusal.expect_error("storage_full"), "disk is full");
    print_on_a_full_disk(&belay).await;
    assert_eq!(
        belay.get(&format!("/tasks/{blocked_task}")).await["state"],
        "open"
    );

    disk.free();
    assert_recovered(&belay, &running_task, &blocked_task).await;
    belay.upload("file", None, "bytes").await.ok();
    belay.restart().await;
    assert_eq!(
        Vec::from_iter(
            belay
                .list("/tasks?order=asc")
                .await
                .iter()
                .map(|task| text(&task["key"]))
        ),
        acknowledged
    );
}

#[tokio::test]
#[ignore = "needs root: mounts a small disk"]
async fn a_worker_whose_disk_fills_gets_no_work_loses_nothing_and_recovers() {
    let belay = Belay::start().await;
    let worker = belay.worker("box").script("sh", SCRIPT).start().await;
    let disk = Disk::under(&belay.scratch, &worker.data_dir, &worker).await;
    worker.restart().await;
    let running_task = start_work(&belay).await;

    disk.fill_leaving(0);
    print_on_a_full_disk(&belay).await;
    belay.wait_for_inbox_item("low_disk").await;
    let blocked_task = belay.create_task("Held", "idle").await;
    worker.restart().await;
    assert_eq!(
        belay
            .wait_for_waiting_reason(&blocked_task, "low_disk")
            .await["waiting"]["on"],
        "box"
    );
    assert!(
        belay.output(&running_task).await.len() < 3000,
        "the journal had no room"
    );

    belay.scripted_agent("elsewhere", "true").await;
    belay
        .wait_for_task_state(
            &belay.create_task("Unhindered", "elsewhere").await,
            "completed",
        )
        .await;

    disk.free();
    assert_recovered(&belay, &running_task, &blocked_task).await;
}

#[tokio::test]
async fn the_operator_sets_the_reserve() {
    let belay =
        Belay::start_with(|server, _| _ = server.env("BELAY_MIN_FREE_MIB", u32::MAX.to_string()))
            .await;
    belay
        .worker("box")
        .set("min_free_mib", u32::MAX)
        .start()
        .await;
    belay
        .wait_until("/attention?kind=low_disk", |page| {
            page["items"].as_array().unwrap().len() == 2
        })
        .await;

    let mut backup = belay
        .scratch
        .belay(&["backup", "all.tar", "--data-dir", "server"]);
    backup.args(["--min-free-mib", &u32::MAX.to_string()]);
    assert_contains(&run(backup).await.failed(), "kept in reserve");
    belay.post("/workers/box/revoke", json!({})).await;
    assert_eq!(
        belay.list("/attention?kind=low_disk").await.len(),
        1,
        "a revoked worker has no inbox item"
    );
}
