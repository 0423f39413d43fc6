//! A server that is restored to an earlier state while its workers keep running.

use sha2::{Digest, Sha256};

use super::run_on_data_folder;
use crate::support::*;

#[tokio::test]
async fn running_workers_reconcile_with_a_server_restored_from_an_older_backup() {
    let belay = Belay::start().await;
    let script = r#"
        echo "began $$"
        [ -e mark ] && echo "its folder was used before"
        touch mark
        gate "$BELAY_AGENT" "$$ $BELAY_TOKEN"
        echo ended
    "#;
    let worker = belay.worker("box").script("sh", script).start().await;
    for name in ["steady", "finisher", "undelivered"] {
        belay.create_agent(name, "box", "sh").await;
    }
    let arrival = async |name: &str| {
        let note = belay.gate(name).reached().await;
        note.split_once(' ')
            .map(|(pid, token)| (pid.parse::<i32>().unwrap(), token.to_owned()))
            .unwrap()
    };

    // At the time of the backup two runs are in progress, and the worker has not yet received a
    // third.
    let steady = belay.create_task("Steady", "steady").await;
    let finished = belay.create_task("Finished", "finisher").await;
    let (steady_pid, _) = arrival("steady").await;
    let _ = arrival("finisher").await;
    signal(worker.pid(), Signal::SIGSTOP);
    let undelivered = belay.create_task("Undelivered", "undelivered").await;
    run_on_data_folder(&belay, &["backup", "yesterday.tar"])
        .await
        .ok();
    signal(worker.pid(), Signal::SIGCONT);

    // Then two runs end, and resources are created that the backup does not contain.
    arrival("undelivered").await;
    for (agent, task) in [("finisher", &finished), ("undelivered", &undelivered)] {
        belay.gate(agent).open();
        belay.wait_for_task_state(task, "completed").await;
    }
    let mut events = belay.events().await;
    belay.create_agent("newcomer", "box", "sh").await;
    let lost = belay.create_task("Lost", "newcomer").await;
    let (lost_pid, lost_token) = arrival("newcomer").await;
    events.next_of("agent.run_started").await;
    let late_worker = belay.worker("late").start().await;

    belay.kill();
    assert_contains(
        &run_on_data_folder(&belay, &["restore", "yesterday.tar", "--force"])
            .await
            .expect_exit_code(0)
            .stderr,
        "replaced-",
    );
    belay.restart().await;

    eventually(
        "the run that the server does not know to be stopped",
        || !is_alive(lost_pid),
    )
    .await;
    belay
        .with_token(&lost_token)
        .call("GET", "/me", Value::Null)
        .await
        .expect_error("unauthenticated");
    assert_eq!(late_worker.exited().await.code(), Some(1));
    assert_contains(&late_worker.log(), "belay worker join");

    // Work whose completion was lost is repeated without using an attempt, and the surviving run
    // continues.
    for (agent, task) in [
        ("steady", &steady),
        ("finisher", &finished),
        ("undelivered", &undelivered),
    ] {
        belay.gate(agent).open();
        assert_eq!(
            belay.wait_for_task_state(task, "completed").await["attempts"],
            1,
            "{agent}"
        );
    }
    let errors = belay
        .activity(&undelivered)
        .await
        .into_iter()
        .filter(|entry| entry["kind"] == "error");
    assert_contains(
        &errors.map(|entry| text(&entry["text"])).collect::<String>(),
        "already run on this worker",
    );
    assert_eq!(
        belay.output(&steady).await,
        [format!("began {steady_pid}"), "ended".to_owned()]
    );

    // The lost task's key is reused, and the new task inherits nothing from the old one.
    belay.gate("steady").open();
    assert_eq!(belay.create_task("New", "steady").await, lost);
    belay.wait_for_task_state(&lost, "completed").await;
    assert_eq!(belay.output(&lost).await[1..], ["ended"]);
    let resumed = belay
        .events_after(events.last_id.as_deref())
        .await
        .next()
        .await
        .unwrap();
    assert_eq!(resumed["type"], "stream.reset");
    eventually("the unknown agent's supervisor to exit", || {
        worker.supervisors().len() == 3
    })
    .await;
}

/// Configures the bucket for the server's next start.
pub(super) fn use_bucket(belay: &Belay, bucket: &Bucket) {
    let settings = format!(
        "[blobs]\nurl = 's3://belay/blobs'\nendpoint = '{}'\nkey_id = '{}'\nsecret = '{}'",
        bucket.endpoint,
        bucket::KEY_ID,
        bucket::SECRET
    );
    std::fs::write(belay.data_dir.join("server.toml"), settings).unwrap();
}

#[tokio::test]
async fn a_standby_takes_over_from_the_replica_and_the_bucket_and_the_work_finishes() {
    let belay = Belay::start().await;
    let bucket = Bucket::start(&belay.scratch).await;
    let scratch = &belay.scratch;
    use_bucket(&belay, &bucket);
    belay.restart().await;
    let shell = |script: &str| {
        let mut command = scratch.program("sh");
        command.args(["-ec", script]);
        run(command)
    };
    shell(
        "mkdir safe; cd server; cp -p secret.key tls.crt tls.key owner.token server.toml ../safe",
    )
    .await
    .ok();
    let database = belay.data_dir.join("belay.db").display().to_string();
    let replica = format!(
        "url: s3://belay/database\n      endpoint: {}\n      region: us-east-1",
        bucket.endpoint
    );
    let settings = format!("dbs:\n  - path: {database}\n    replica:\n      {replica}\n");
    std::fs::write(scratch.path("litestream.yml"), settings).unwrap();
    let litestream = |verb: &str, more: &[&str]| {
        let mut command = bucket::program(scratch, "litestream");
        command.args([verb, "-config", "litestream.yml"]).args(more);
        command
    };
    let replicating = Running::start(litestream("replicate", &[]));

    let script = r#"echo "began $$"; printf '%020000d\n' 7; gate replicated; echo unreplicated; gate lost; echo "ended $$""#;
    belay.scripted_agent("coder", script).await;
    let file = belay
        .upload("notes.txt", None, "the file's bytes")
        .await
        .ok();
    let running = belay.create_task("Under way", "coder").await;
    let queued = belay.create_task("Queued", "coder").await;
    let pid = belay.gate("replicated").reached_pid().await;
    let long = belay
        .wait_for_item(&format!("/tasks/{running}/activity"), |entry| {
            entry["size"] == 20_000
        })
        .await;
    belay
        .post(
            "/tasks",
            json!({ "title": "The replica has come this far" }),
        )
        .await;
    let caught_up = async {
        while !any_file_contains(&scratch.path("probe.db"), "The replica has come this far") {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            let _ = std::fs::remove_file(scratch.path("probe.db"));
            run(litestream("restore", &["-o", "probe.db", &database])).await;
        }
    };
    with_timeout("the replica to catch up", caught_up).await;

    signal(replicating.pid(), Signal::SIGKILL);
    replicating.finish().await;
    belay.gate("replicated").open();
    belay.wait_for_output(&running, "unreplicated").await;
    belay.kill();
    std::fs::remove_dir_all(&belay.data_dir).unwrap();
    belay.gate("lost").open_for(2);
    belay.gate("replicated").open();

    run(litestream(
        "restore",
        &["-integrity-check", "full", &database],
    ))
    .await
    .ok();
    assert_contains(
        &run_on_data_folder(&belay, &["server", "--listen", "127.0.0.1:0"])
            .await
            .failed(),
        "no secret.key",
    );
    shell("cp -p safe/* server").await.ok();
    belay.restart().await;

    for task in [&running, &queued] {
        assert_eq!(
            belay.wait_for_task_state(task, "completed").await["attempts"],
            1
        );
    }
    assert_eq!(belay.content(&file).await, b"the file's bytes");
    // A worker discards a run only when the server has stored its end, so it still had what the
    // replica lacked.
    let output = belay.output(&running).await;
    assert_eq!(output[0], format!("began {pid}"));
    assert_eq!(
        output[2..],
        ["unreplicated".to_owned(), format!("ended {pid}")]
    );
    let whole = belay
        .request("GET", &format!("/activity/{}/content", long["id"]))
        .send()
        .await
        .unwrap();
    assert_eq!(whole.text().await.unwrap(), format!("{:020000}", 7));
}

#[tokio::test]
async fn blobs_are_uploaded_to_the_bucket_read_from_it_and_garbage_collected_there() {
    let belay = Belay::start().await;
    let bucket = Bucket::start(&belay.scratch).await;
    belay.post("/channels", json!({ "name": "here" })).await;
    let upload = async |bytes: Vec<u8>| belay.upload("file", Some("#here"), bytes).await;
    let hash = |file: &Value| text(&file["sha256"]);
    let local_copy = |file: &Value| {
        belay
            .data_dir
            .join("blobs")
            .join(&hash(file)[..2])
            .join(hash(file))
    };
    let earlier = upload(b"from before the bucket".to_vec()).await.ok();

    std::fs::write(
        belay.data_dir.join("server.toml"),
        "[blobs]\nurl = 's3://belay'",
    )
    .unwrap();
    assert_contains(
        &run_on_data_folder(&belay, &["backup", "all.tar"])
            .await
            .failed(),
        "needs `blobs.key_id`",
    );
    use_bucket(&belay, &bucket);
    belay.restart().await;
    let large = upload((0..=250).collect::<Vec<u8>>().repeat(40_000))
        .await
        .ok();
    let deleted = upload(b"soon deleted".to_vec()).await.ok();
    assert!(
        bucket.list("blobs").await.contains(&hash(&deleted)),
        "it is there before the reply"
    );
    bucket
        .wait_for_objects("blobs", &[&hash(&earlier), &hash(&large), &hash(&deleted)])
        .await;

    // A day later.
    belay
        .delete(&format!("/files/{}", text(&deleted["id"])))
        .await;
    belay.kill();
    belay
        .database()
        .execute(
            "UPDATE blobs SET unused_since = 1 WHERE sha256 = ?",
            [hash(&deleted)],
        )
        .unwrap();
    for file in [&earlier, &large] {
        std::fs::File::open(local_copy(file))
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
    }
    belay.restart().await;
    bucket
        .wait_for_objects("blobs", &[&hash(&earlier), &hash(&large)])
        .await;
    assert!(
        ![&earlier, &large, &deleted]
            .iter()
            .any(|file| local_copy(file).exists())
    );
    assert_eq!(
        run_on_data_folder(&belay, &["backup", "all.tar", "--json"])
            .await
            .json()["blobs"],
        2
    );
    assert_eq!(
        hex::encode(Sha256::digest(belay.content(&large).await)),
        hash(&large)
    );

    // While the bucket is down, runs continue, no upload is acknowledged, and a transfer keeps its
    // bytes.
    bucket.stop().await;
    belay.scripted_agent("coder", "printf '%020000d' 7").await;
    belay
        .wait_for_task_state(
            &belay.create_task("A long line", "coder").await,
            "completed",
        )
        .await;
    assert_contains(
        &upload(b"refused".to_vec())
            .await
            .expect_error("unavailable"),
        "bucket",
    );
    let transfer = belay
        .post("/transfers", json!({ "name": "piece", "size": 4 }))
        .await;
    let rest = |offset: u8, bytes: &'static str| {
        let path = format!(
            "/transfers/{}/content?offset={offset}",
            text(&transfer["id"])
        );
        Reply::send(belay.request("PUT", &path).body(bytes))
    };
    rest(0, "kept").await.expect_error("unavailable");
    std::fs::remove_file(belay.data_dir.join("server.toml")).unwrap();
    belay.restart().await;
    assert_eq!(
        belay.content(&rest(4, "").await.ok()["file"]).await,
        b"kept"
    );
}
