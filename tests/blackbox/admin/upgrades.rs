//! Replacing the binary, peers of another release, and taking a worker out of service.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

#[tokio::test]
async fn a_draining_worker_finishes_its_runs_and_starts_nothing_new() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "gate midway").await;
    let first = belay.create_task("Under way", "coder").await;
    let second = belay.create_task("Queued", "coder").await;
    belay.gate("midway").reached().await;

    let mut draining = Running::start(belay.command(&["worker", "drain", &worker.name, "--wait"]));
    draining.wait_for_line("1 run").await;
    belay.gate("midway").open();
    assert_contains(&draining.finish().await.ok(), "with no runs left");
    belay.wait_for_task_state(&first, "completed").await;
    worker.restart().await;
    assert_eq!(
        belay
            .wait_for_waiting_reason(&second, "worker_draining")
            .await["state"],
        "open"
    );

    belay.cli(&["worker", "undrain", &worker.name]).await.ok();
    belay.gate("midway").open();
    belay.wait_for_task_state(&second, "completed").await;
}

#[tokio::test]
async fn a_database_of_a_newer_release_is_refused_and_left_alone() {
    let belay = Belay::start().await;
    belay.kill();
    let database = rusqlite::Connection::open(belay.data_dir.join("belay.db")).unwrap();
    database
        .execute_batch("PRAGMA user_version = 9999")
        .unwrap();

    let start = [
        "server",
        "--listen",
        "127.0.0.1:0",
        "--data-dir",
        belay.data_dir.to_str().unwrap(),
    ];
    assert_contains(
        &run(belay.scratch.belay(&start)).await.failed(),
        "newer release",
    );
    assert_eq!(
        database.query_row("PRAGMA user_version", [], |row| row.get(0)),
        Ok(9999)
    );
}

#[tokio::test]
async fn replacing_the_binary_does_not_disturb_a_running_agent() {
    let scratch = Scratch::new();
    let installed = scratch.path("bin/belay");
    let port = Port::reserve();
    let mut install = scratch.program("sh");
    install
        .args(["-c", r#"rm "$1" && cp "$0" "$1""#, BINARY])
        .arg(&installed);
    run(install).await.ok();
    let start = async |words: &[&str], ready: &str| {
        let mut command = scratch.program(&installed);
        command.args(words).env("BELAY_LISTEN", port.address());
        enable_dispatch_check(&mut command);
        let mut running = Running::start(command);
        running.wait_for_line(ready).await;
        running
    };
    let serve = ["server", "--data-dir", "server"];
    let work = ["worker", "run", "--data-dir", "worker"];
    let server = start(&serve, "Fingerprint").await;
    let owner = Api::new(
        &format!("http://{}", port.address()),
        scratch.read("server/owner.token").trim(),
    );
    let token = text(&owner.post("/join-tokens", json!({})).await["token"]);
    run(scratch.belay(&[
        "worker",
        "join",
        &owner.url,
        &token,
        "--name",
        "w",
        "--data-dir",
        "worker",
    ]))
    .await
    .ok();
    let script = scratch.script(
        "agent",
        "for n in 1 2 3; do echo $n; gate step; done; belay api complete_task summary=Undisturbed >/dev/null",
    );
    let config = format!("[runtimes.job]\nkind = 'command'\ncommand = [{script:?}]");
    std::fs::write(scratch.path("worker/worker.toml"), config).unwrap();
    let worker = start(&work, "is linked").await;
    owner.create_agent("coder", "w", "job").await;
    let task = owner.create_task("Carry on", "coder").await;
    let gate = scratch.gate("step");
    let agent = gate.reached_pid().await;
    let old_supervisor = scratch.supervisors()[0].pid;

    let mut upgrade = scratch.program(&installed);
    upgrade.args(["worker", "upgrade", "--data-dir", "worker"]);
    let old_file = installed.metadata().unwrap().ino();
    assert_contains(&run(upgrade).await.ok(), "is now release");
    assert_ne!(installed.metadata().unwrap().ino(), old_file);
    server.interrupt().await.expect_exit_code(0);
    gate.open();
    assert_eq!(gate.reached_pid().await, agent);
    let _server = start(&serve, "Fingerprint").await;
    owner.wait_for_output(&task, "2").await;
    worker.interrupt().await.expect_exit_code(0);
    gate.open();
    assert_eq!(gate.reached_pid().await, agent);
    let _worker = start(&work, "is linked").await;
    owner.wait_for_output(&task, "3").await;
    assert!(is_alive(old_supervisor));
    gate.open();

    let done = owner.wait_for_task_state(&task, "completed").await;
    assert_eq!(
        (&done["summary"], &done["attempts"]),
        (&json!("Undisturbed"), &json!(1))
    );
    assert_eq!(owner.output(&task).await, ["1", "2", "3"]);
    eventually(
        "the idle supervisor of the old binary to be replaced",
        || !is_alive(old_supervisor),
    )
    .await;
}

async fn send_hello(belay: &Belay, token: &str, protocol: u8, version: &str) -> String {
    let hello = RawHello {
        protocol,
        version,
        capabilities: None,
    };
    hello.send(belay, token).await
}

#[tokio::test]
async fn a_version_mismatch_is_shown_and_an_incompatible_worker_is_refused() {
    let belay = Belay::start().await;
    let worker = belay.worker("w").start().await;
    assert_eq!(belay.get("/workers/w").await["skew"], Value::Null);
    worker.kill();

    send_hello(&belay, &worker.token(), 1, "0.0.1").await;
    assert_contains(
        &text(&belay.get("/workers/w").await["skew"]),
        "release 0.0.1",
    );
    assert_contains(
        &belay.cli(&["worker", "list"]).await.ok(),
        "0.0.1 (differs)",
    );
    for (protocol, older) in [(0, "worker"), (99, "server")] {
        send_hello(&belay, &worker.token(), protocol, "9.0.0").await;
        let refused = belay.wait_for_worker_status("w", "offline").await;
        assert_contains(&text(&refused["skew"]), &format!("Upgrade the {older}"));
    }
    worker.restart().await;
    assert_eq!(belay.get("/workers/w").await["skew"], Value::Null);
}

#[tokio::test]
async fn rotating_a_token_revokes_the_old_one_and_disturbs_no_run() {
    let belay = Belay::start().await;
    let worker = belay
        .scripted_agent("coder", "gate midway; echo after")
        .await;
    let task = belay.create_task("Carry on", "coder").await;
    let path = format!("/workers/{}", worker.name);
    belay.gate("midway").reached().await;

    for is_offline in [false, true] {
        let old = worker.token();
        if is_offline {
            worker.kill();
        }
        assert_eq!(
            belay
                .cli(&["worker", "rotate", &worker.name, "--json"])
                .await
                .json()["rotating"],
            true
        );
        if is_offline {
            belay.restart().await;
            worker.respawn();
        }
        belay
            .wait_until(&path, |listed| {
                listed["rotating"] == false && listed["status"] == "online"
            })
            .await;
        assert_ne!(worker.token(), old);
        assert_contains(
            &send_hello(&belay, &old, 1, "0.1.0").await,
            r#""grpc-status": "16""#,
        );
    }
    belay
        .add_member("mallory")
        .await
        .call("POST", &format!("{path}/rotate"), json!({}))
        .await
        .expect_error("forbidden");
    belay.gate("midway").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    assert_eq!(belay.output(&task).await, ["after"]);
}
