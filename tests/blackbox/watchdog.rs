//! Stalled work reaches a person's inbox, and work on a machine that was only suspended does not.

use crate::support::*;

#[tokio::test]
async fn a_silent_run_opens_an_inbox_item_and_keeps_running_and_a_retry_uses_no_attempt() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "[ -e tried ] && exit; touch tried; echo linking; gate quiet",
        )
        .await;
    belay
        .patch("/deadlines", json!({ "silence_seconds": 3 }))
        .await;
    let task = belay.create_task("Build it", "coder").await;
    let program = belay.gate("quiet").reached_pid().await;

    let item = belay.wait_for_inbox_item("silent_run").await;
    assert!(
        text(&item["summary"]).contains("linking") && is_alive(program),
        "{item}"
    );
    belay
        .cli(&["inbox", "resolve", &text(&item["id"]), "retry"])
        .await
        .ok();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    belay.wait_for_no_inbox_item("silent_run").await;
}

#[tokio::test]
async fn a_task_that_runs_past_its_total_time_is_stopped_and_blocked() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "gate started; while :; do echo again; sleep 0.2; done",
        )
        .await;
    belay
        .patch("/deadlines", json!({ "task_seconds": 3 }))
        .await;
    let task = belay.create_task("Loop", "coder").await;
    let program = belay.gate("started").reached_pid().await;
    belay.gate("started").open();

    assert!(
        text(&belay.wait_for_task_state(&task, "blocked").await["reason"]).contains("3 seconds")
    );
    assert!(!is_alive(program));
    belay
        .resolve_inbox_item(&belay.wait_for_inbox_item("blocked_task").await, "cancel")
        .await;
    belay.wait_for_task_state(&task, "canceled").await;
}

#[tokio::test]
async fn an_agent_whose_start_is_not_acknowledged_fails() {
    let belay = Belay::start().await;
    let unresponsive = json!({ "kind": "claude", "command": [belay.scratch.script("unresponsive", "gate never")] });
    let _worker = belay
        .worker("w")
        .runtime("unresponsive", unresponsive)
        .start()
        .await;
    belay
        .patch("/deadlines", json!({ "start_seconds": 3 }))
        .await;
    belay
        .post(
            "/agents",
            json!({ "name": "coder", "worker": "w", "runtime": "unresponsive" }),
        )
        .await;
    assert!(
        text(&belay.wait_for_inbox_item("failed_agent").await["summary"])
            .contains("within 3 seconds")
    );
}

#[tokio::test]
async fn a_crash_loop_fails_the_agent_with_its_last_output_and_uses_no_attempt() {
    let belay = Belay::start().await;
    let script = "[ -e $SCRATCH/mended ] && exit; echo 'out of memory' >&2; gate dying $PPID";
    let _worker = belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Do it", "coder").await;
    for _ in 0..6 {
        belay.wait_for_output(&task, "out of memory").await;
        signal(
            belay.gate("dying").reached().await.parse().unwrap(),
            Signal::SIGKILL,
        );
    }
    let item = belay.wait_for_inbox_item("failed_agent").await;
    assert!(text(&item["summary"]).contains("out of memory"), "{item}");
    belay.wait_for_waiting_reason(&task, "agent_failed").await;

    std::fs::write(belay.scratch.path("mended"), "").unwrap();
    belay.resolve_inbox_item(&item, "retry").await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
}

#[tokio::test]
async fn a_failed_review_opens_an_inbox_item_and_can_be_retried() {
    let belay = Belay::start().await;
    let reviewer = "[ -e $SCRATCH/tried ] || { touch $SCRATCH/tried; exit 1; }";
    let _worker = belay
        .worker("w")
        .script("coder", "true")
        .script("critic", reviewer)
        .start()
        .await;
    belay.create_agent("coder", "w", "coder").await;
    belay.create_agent("critic", "w", "critic").await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Do it", "assignee": "coder", "reviewer": "critic" }),
        )
        .await;

    let item = belay.wait_for_inbox_item("failed_review").await;
    let task = belay.wait_for_waiting_reason("T1", "awaiting_review").await;
    assert_contains(&text(&task["waiting"]["detail"]), "critic could not review");
    belay.resolve_inbox_item(&item, "retry").await;
    assert_eq!(
        belay.wait_for_task_state("T1", "verified").await["verified_by"],
        "critic"
    );
    assert_eq!(belay.list("/attention").await.len(), 0);
}

/// Suspends a machine in the middle of a turn for longer than every deadline, and then resumes it.
async fn suspend_past_the_deadlines(includes_server: bool) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let response_gate = ResponseGate::new();
    model.script(
        "",
        [
            Step::shell("echo before"),
            Step::complete("Awake").delayed_until(&response_gate),
        ],
    );
    let task = belay.create_task("Do it", "coder").await;
    response_gate.reached().await;
    let deadlines = json!({ "start_seconds": 25, "silence_seconds": 25, "task_seconds": 28, "offline_seconds": 25 });
    belay.patch("/deadlines", deadlines).await;

    let mut suspended: Vec<_> = worker
        .processes()
        .iter()
        .map(|process| process.pid)
        .collect();
    if includes_server {
        suspended.push(belay.server.pid());
    }
    for pid in &suspended {
        signal(*pid, Signal::SIGSTOP);
    }
    // This sleep is deliberate: elapsed time is what the test is about.
    tokio::time::sleep(std::time::Duration::from_secs(31)).await;
    if !includes_server {
        belay.wait_for_worker_status(&worker.name, "offline").await;
    }
    for pid in &suspended {
        signal(*pid, Signal::SIGCONT);
    }
    response_gate.release();

    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    let events = belay.list("/audit").await;
    assert_eq!(
        events
            .iter()
            .filter(|event| event["type"] == "agent.run_started")
            .count(),
        1,
        "the run was never replaced"
    );
    assert!(
        events
            .iter()
            .all(|event| event["type"] != "attention.opened" || event["kind"] == "review"),
        "{events:?}"
    );
}

#[tokio::test]
async fn a_machine_suspended_past_every_deadline_finishes_its_work_when_it_resumes() {
    tokio::join!(
        suspend_past_the_deadlines(false),
        suspend_past_the_deadlines(true)
    );
}

#[tokio::test]
async fn a_review_and_a_conversation_that_never_end_are_stopped() {
    let belay = Belay::start().await;
    let _worker = belay
        .worker("w")
        .script("quick", "true")
        .script("endless", "while :; do echo again; sleep 0.2; done")
        .start()
        .await;
    for (name, runtime) in [
        ("coder", "quick"),
        ("critic", "endless"),
        ("talker", "endless"),
    ] {
        belay.create_agent(name, "w", runtime).await;
    }
    belay
        .patch("/deadlines", json!({ "task_seconds": 3 }))
        .await;
    let task = json!({ "title": "Do it", "assignee": "coder", "reviewer": "critic" });
    belay.post("/tasks", task).await;
    send_message(&belay, "@talker", "Hello").await;

    belay.wait_for_inbox_item("failed_review").await;
    for (conversation, kind, agent) in [
        ("T1", "review", "critic"),
        ("@talker", "conversation", "talker"),
    ] {
        let notice = format!("3 seconds, which is the limit for a {kind}");
        belay
            .wait_for_item(&messages_path(conversation), |message| {
                text(&message["body"]).contains(&notice)
            })
            .await;
        wait_until_idle(&belay, agent).await;
    }
}

#[tokio::test]
async fn a_silent_check_has_a_wait_reason_and_an_inbox_item_whose_retry_starts_it_again() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "true").await;
    let script = belay.scratch.script("check", "gate checking");
    let check = format!("bash {}", script.display());
    belay
        .post(
            "/tasks",
            json!({ "title": "Do it", "assignee": "coder", "check": check }),
        )
        .await;
    let first = belay.gate("checking").reached_pid().await;
    belay
        .patch("/deadlines", json!({ "silence_seconds": 3 }))
        .await;

    let task = belay.wait_for_waiting_reason("T1", "no_output").await;
    assert_contains(&text(&task["waiting"]["detail"]), "Running the check");
    let item = belay.wait_for_inbox_item("silent_job").await;
    belay.resolve_inbox_item(&item, "retry").await;

    belay.gate("checking").reached().await;
    assert!(!is_alive(first));
    belay.gate("checking").open();
    assert_eq!(
        belay.wait_for_task_state("T1", "completed").await["attempts"],
        1
    );
    belay.wait_for_no_inbox_item("silent_job").await;
}

#[tokio::test]
async fn canceling_work_on_an_offline_worker_closes_its_inbox_item() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "gate working").await;
    belay
        .patch("/deadlines", json!({ "offline_seconds": 1 }))
        .await;
    belay.create_task("Do it", "coder").await;
    belay.gate("working").reached().await;
    worker.kill();

    let item = belay.wait_for_inbox_item("lost_worker").await;
    assert_eq!(
        item["actions"],
        json!(["reassign", "cancel"]),
        "no other worker could take the agent"
    );
    belay.resolve_inbox_item(&item, "cancel").await;
    assert_eq!(belay.list("/attention").await.len(), 0);
}
