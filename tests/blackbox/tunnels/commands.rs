//! `belay task exec` and `belay task shell`, and why they can fail.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_command_runs_in_the_folder_with_its_input_output_and_exit_code() {
    let (belay, worker) = start_with_completed_task().await;
    let task = belay.get("/tasks/T1").await;
    let folder = text(&task["folder"]);
    let shown = belay.cli(&["task", "show", "T1"]).await.ok();
    assert_contains(&shown, &folder);
    assert_contains(&shown, &worker.name);

    let script =
        "pwd; cat result.txt; tr a-z A-Z; echo $BELAY_TASK ${BELAY_TOKEN-none} >&2; exit 7";
    let mut running = Running::start(exec(&belay, script));
    running.write("quiet\n").await;
    let finished = running.finish().await.expect_exit_code(7);
    assert_eq!(finished.stdout, format!("{folder}\nmade\nQUIET\n"));
    assert_eq!(finished.stderr, "T1 none\n");

    // More than any buffer holds, in both directions at once, over TLS.
    let owner_token = &belay.token;
    let url = belay.url.replace("http:", "https:");
    let join_token = text(&belay.post("/join-tokens", json!({})).await["token"]);
    let (_, fingerprint) = join_token.split_once('.').unwrap();
    belay.scratch.bash(&format!(
        "export BELAY_URL={url} BELAY_TOKEN={owner_token} BELAY_FINGERPRINT={fingerprint}
         head -c 12000000 /dev/urandom > sent
         belay task exec T1 -- cat < sent > received; cmp sent received
         yes | belay task exec T1 -- head -n 1
         belay task exec T1 -- yes < /dev/null | head -n 1"
    ));

    run(exec(&belay, "kill -KILL $$"))
        .await
        .expect_exit_code(137);
    let missing = belay
        .cli(&["task", "exec", "T1", "--", "no-such-program"])
        .await;
    assert_contains(
        &missing.expect_exit_code(127).stderr,
        "Cannot start `no-such-program`",
    );

    let mut shell = Running::start(belay.command(&["task", "shell", "T1"]));
    shell.write("cat result.txt; exit 3\n").await;
    assert_eq!(shell.finish().await.expect_exit_code(3).stdout, "made\n");

    let audit = belay.list("/audit?type=pm.task.tunnel_opened").await;
    let targets: Vec<_> = audit.iter().map(|event| text(&event["target"])).collect();
    assert_eq!(
        targets[..3],
        ["shell", "no-such-program", "bash -c 'kill -KILL $$'"]
    );
    assert_eq!(audit[0]["actor"], "owner");
    assert_eq!(audit[0]["worker"], worker.name);
    assert_not_contains(&belay.activity_text("T1").await, "QUIET");
}

#[tokio::test]
async fn no_process_outlives_its_tunnel_its_client_or_its_worker() {
    let (belay, worker) = start_with_completed_task().await;
    let daemon = run(exec(&belay, "setsid env -i sleep 6000 & echo $!"))
        .await
        .ok();
    let daemon = daemon.trim().parse().unwrap();
    eventually("the background process to end", || !is_alive(daemon)).await;

    let (client, pid) = start_sleeper(&belay, &belay).await;
    client.interrupt().await;
    eventually("the interrupted command to end", || !is_alive(pid)).await;

    let (client, pid) = start_sleeper(&belay, &belay).await;
    worker.kill();
    assert_contains(&client.finish().await.failed(), "The tunnel is closed");
    eventually("the killed worker's command to end", || !is_alive(pid)).await;
}

#[tokio::test]
async fn a_tunnel_that_cannot_open_names_the_cause() {
    let (belay, worker) = start_with_completed_task().await;
    let refusal = async || run(exec(&belay, "true")).await.failed();
    belay
        .post("/tasks", json!({ "title": "Not started" }))
        .await;
    let unstarted = belay.cli(&["task", "shell", "T2"]).await.failed();
    assert_contains(&unstarted, "No agent has worked on T2");

    for (fields, code) in [
        (json!({ "port": 0 }), "invalid_input"),
        (json!({ "port": 80, "command": ["ls"] }), "invalid_input"),
        (json!({ "resumable": true }), "invalid_input"),
        (json!({ "command": ["a\0b"] }), "invalid_input"),
        (
            json!({ "command": ["x".repeat(128 * KIB)] }),
            "limit_exceeded",
        ),
    ] {
        open_tunnel(&belay, fields).await.expect_error(code);
    }

    // The owner's edit also closes a tunnel that is open.
    let config_file = worker.data_dir.join("worker.toml");
    let config = std::fs::read_to_string(&config_file).unwrap();
    let configure =
        |lines: &str| std::fs::write(&config_file, format!("{lines}\n{config}")).unwrap();
    let (client, pid) = start_sleeper(&belay, &belay).await;
    configure("tunnels = false");
    assert_contains(
        &client.finish().await.failed(),
        "`tunnels = false` in worker.toml",
    );
    assert_contains(&refusal().await, "`tunnels = false` in worker.toml");
    eventually("the command to end", || !is_alive(pid)).await;
    for (setting, cause) in [
        ("project_commands = false", "`project_commands = false`"),
        ("max_permission = 'edits'", "below `auto`"),
        ("max_permission = 'auto'", "only in a sandbox"),
    ] {
        configure(setting);
        worker.restart().await;
        assert_contains(&refusal().await, cause);
    }
    configure("max_permission = 'edits'\ntunnels = true");
    worker.restart().await;
    run(exec(&belay, "true")).await.ok();

    belay.post("/tasks/T1/verify", json!({})).await;
    belay
        .cli(&["api", "clean_project", "project=default"])
        .await
        .ok();
    belay
        .wait_until("/tasks/T1", |task| task["folder"].is_null())
        .await;
    assert_contains(&refusal().await, "has been removed");

    worker.kill();
    belay.wait_for_worker_status(&worker.name, "offline").await;
    assert_contains(&refusal().await, "coder-worker, which is offline");

    let released = RawHello {
        protocol: 1,
        version: "0.0.1",
        capabilities: None,
    };
    let _link = released
        .keep_open(&belay, &worker.token(), Duration::from_secs(1))
        .await;
    belay.wait_for_worker_status(&worker.name, "online").await;
    assert_contains(&refusal().await, "lacks the capability `tunnels`");
}

#[tokio::test]
async fn a_person_has_128_tunnels_and_a_worker_256() {
    let (belay, _worker) = start_with_completed_task().await;
    belay
        .patch("/agents/coder", json!({ "shared": true }))
        .await;
    let port = json!({ "port": 80 });
    let fill = async |person: &Api| {
        let opening = futures_util::stream::iter(0..128).map(|_| open_tunnel(person, port.clone()));
        let replies: Vec<_> = opening.buffered(16).collect().await;
        assert!(replies.iter().all(|reply| reply.status == 200));
    };
    let alice = belay.add_member("alice").await;
    let bob = belay.add_member("bob").await;

    fill(&belay).await;
    let refusal = open_tunnel(&belay, port.clone())
        .await
        .expect_error("throttled");
    assert_contains(&refusal, "You have 128");
    fill(&alice).await;
    let refusal = open_tunnel(&bob, port.clone())
        .await
        .expect_error("throttled");
    assert_contains(&refusal, "has 256");
}
