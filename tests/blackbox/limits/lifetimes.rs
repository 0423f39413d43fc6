//! Expiry times and grace periods.

use std::time::{Duration, Instant};

use super::*;

#[tokio::test]
async fn join_tokens_invitations_and_sessions_work_until_their_last_second() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let anyone = belay.with_token("");
    belay.add_member("alice").await;
    let mut session = Browser::new(&belay);
    session.sign_in("alice", PASSWORD).await.ok();
    let mut join_tokens = Vec::new();
    for ttl in [None, None, Some(7 * DAY), Some(7 * DAY)] {
        join_tokens.push(text(
            &belay
                .post("/join-tokens", json!({ "ttl_seconds": ttl }))
                .await["token"],
        ));
    }
    let join = async |n: usize| {
        let name = format!("w{n}");
        run(belay
            .worker(&name)
            .command(&["join", &belay.url, &join_tokens[n], "--name", &name]))
        .await
    };
    let invite = async |ttl| {
        belay
            .post("/invitations", json!({ "ttl_seconds": ttl }))
            .await["code"]
            .take()
    };
    let default_invitation = invite(None).await;
    let longest_invitation = invite(Some(30 * DAY)).await;
    let is_valid_invitation = async |code| {
        anyone
            .call("POST", "/invitations/preview", json!({ "code": code }))
            .await
            .status
            == 200
    };

    belay.advance_to(HOUR - 1).await;
    join(0).await.ok();
    belay.advance_to(HOUR + 1).await;
    assert_contains(&join(1).await.failed(), "expired");

    belay.advance_to(7 * DAY - 1).await;
    join(2).await.ok();
    assert!(is_valid_invitation(&default_invitation).await);
    belay.advance_to(7 * DAY + 1).await;
    assert_contains(&join(3).await.failed(), "expired");
    assert!(!is_valid_invitation(&default_invitation).await);

    belay.advance_to(30 * DAY - 1).await;
    session.get("/me").await.ok();
    assert!(is_valid_invitation(&longest_invitation).await);
    belay.advance_to(30 * DAY + 1).await;
    session.get("/me").await.expect_error("unauthenticated");
    assert!(!is_valid_invitation(&longest_invitation).await);
}

#[tokio::test]
async fn a_sign_in_link_works_for_a_day() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let link = async |seconds| {
        // The command writes the link itself, so it needs the server's time.
        let mut command = belay.scratch.belay(&[
            "sign-in",
            "--json",
            "--data-dir",
            belay.data_dir.to_str().unwrap(),
        ]);
        belay.share_clock_with(&mut command);
        let link = run(command).await.json()["link"].take();
        belay.advance_to(seconds).await;
        Browser::new(&belay).open_link(&link).await
    };
    link(DAY - 1).await.ok();
    assert_contains(&link(2 * DAY).await.expect_error("token_spent"), "expired");
}

#[tokio::test]
async fn five_wrong_passwords_cause_a_delay_that_doubles_up_to_15_minutes() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let guess = async || Browser::new(&belay).sign_in("owner", "a wrong guess").await;
    for _ in 0..5 {
        guess().await.expect_error("wrong_password");
    }
    let mut now = 0;
    for wait in [30, 60, 120, 240, 480, 900, 900] {
        now += wait;
        belay.advance_to(now - 1).await;
        guess().await.expect_error("throttled");
        belay.advance_to(now).await;
        guess().await.expect_error("wrong_password");
    }
}

#[tokio::test]
async fn an_idempotency_key_and_an_unfinished_transfer_are_kept_for_a_day() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let create = async |key: &str| {
        let request = belay
            .request("POST", "/tasks")
            .header("Idempotency-Key", key);
        Reply::send(request.json(&json!({ "title": "Once" })))
            .await
            .ok()["key"]
            .take()
    };
    let first = create("first").await;
    let transfer = belay
        .post("/transfers", json!({ "name": "late", "size": 1 }))
        .await;
    let transfer = format!("/transfers/{}", text(&transfer["id"]));
    belay.advance_to(2 * HOUR).await;
    let second = create("second").await;

    belay.advance_to(DAY - 1).await;
    assert_eq!(create("first").await, first);
    belay.get(&transfer).await;
    belay.advance_to(DAY + 1).await;
    belay
        .call("GET", &transfer, Value::Null)
        .await
        .expect_error("not_found");
    // Old keys are swept once an hour.
    belay.advance_to(DAY + HOUR).await;
    assert_ne!(create("first").await, first);
    assert_eq!(create("second").await, second);
}

#[tokio::test]
async fn a_program_is_stopped_a_minute_after_it_completes_its_task() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "belay task complete; gate lingering; echo still here; gate lingering",
        )
        .await;
    let task = belay.create_task("Finish", "coder").await;
    let program = belay.gate("lingering").reached_pid().await;

    belay.advance_to(59).await;
    belay.gate("lingering").open();
    belay.wait_for_output(&task, "still here").await;
    assert!(is_alive(program));
    belay.advance_to(60).await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    assert!(!is_alive(program));
}

/// A supervisor enforces these two timeouts. Its environment is empty, so its clock is real. The
/// server's clock is frozen, so the server's own timeout never fires.
#[tokio::test]
async fn a_cli_gets_a_minute_for_its_probe_and_half_a_minute_to_exit_when_asked() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let model = Model::start().await;
    let mut lingering = Cli::Claude.runtime(&belay.scratch, &model);
    let script = format!(
        r#"ulimit -d hard; {} "$@"; [ -z "$BELAY_TASK" ] || gate lingering"#,
        text(&lingering["command"][0])
    );
    lingering["command"][0] = json!(belay.scratch.script("lingering", &script));
    let unresponsive = json!({ "kind": "claude", "command": [belay.scratch.script("unresponsive", "exec sleep 600")] });
    let _worker = belay
        .worker("w")
        .runtime("unresponsive", unresponsive)
        .runtime("lingering", lingering)
        .start()
        .await;
    model.script("", [Step::complete("Done")]);

    let probing = async {
        let started = Instant::now();
        belay
            .post(
                "/agents",
                json!({ "name": "unresponsive", "worker": "w", "runtime": "unresponsive" }),
            )
            .await;
        belay.wait_for_agent_state("unresponsive", "failed").await;
        assert!(started.elapsed() >= Duration::from_secs(60));
    };
    let exiting = async {
        belay.create_agent("coder", "w", "lingering").await;
        let started = Instant::now();
        let task = belay.create_task("Finish", "coder").await;
        let program = belay.gate("lingering").reached_pid().await;
        belay.wait_for_task_state(&task, "completed").await;
        assert!(started.elapsed() >= Duration::from_secs(30) && !is_alive(program));
    };
    tokio::join!(probing, exiting);
}
