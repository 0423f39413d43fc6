//! Work that stalls ends up before a person, and work that only slept does not.

use crate::support::*;

#[tokio::test]
async fn a_silent_run_is_raised_and_not_stopped_and_a_retry_costs_no_attempt() {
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
async fn an_agent_whose_start_has_no_receipt_fails() {
    let belay = Belay::start().await;
    let mute = json!({ "kind": "claude", "command": [belay.scratch.script("mute", "gate never")] });
    let _worker = belay.worker("w").runtime("mute", mute).start().await;
    belay
        .patch("/deadlines", json!({ "start_seconds": 3 }))
        .await;
    belay
        .post(
            "/agents",
            json!({ "name": "coder", "worker": "w", "runtime": "mute" }),
        )
        .await;
    assert!(
        text(&belay.wait_for_inbox_item("failed_agent").await["summary"])
            .contains("within 3 seconds")
    );
}

#[tokio::test]
async fn a_crash_loop_fails_the_agent_with_its_last_words_and_costs_no_attempt() {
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
async fn a_failed_review_is_raised_and_can_be_tried_again() {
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

    belay
        .resolve_inbox_item(&belay.wait_for_inbox_item("failed_review").await, "retry")
        .await;
    assert_eq!(
        belay.wait_for_task_state("T1", "verified").await["verified_by"],
        "critic"
    );
    assert_eq!(belay.list("/attention").await.len(), 0);
}

/// Stops a machine in the middle of a turn for longer than every timeout, and then lets it go on.
async fn sleep_through_the_deadlines(with_the_server: bool) {
    let (belay, model) = (Belay::start().await, Model::start().await);
    let worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let hold = ResponseGate::new();
    model.script(
        "",
        [
            Step::shell("echo before"),
            Step::complete("Awake").delayed_until(&hold),
        ],
    );
    let task = belay.create_task("Do it", "coder").await;
    hold.reached().await;
    let deadlines = json!({ "start_seconds": 25, "silence_seconds": 25, "task_seconds": 28, "offline_seconds": 25 });
    belay.patch("/deadlines", deadlines).await;

    let mut asleep: Vec<_> = worker
        .processes()
        .iter()
        .map(|process| process.pid)
        .collect();
    asleep.extend(with_the_server.then(|| belay.server.pid()));
    asleep.iter().for_each(|pid| signal(*pid, Signal::SIGSTOP));
    // The passing of time is the very thing that is tested.
    tokio::time::sleep(std::time::Duration::from_secs(31)).await;
    if !with_the_server {
        belay.wait_for_worker_status(&worker.name, "offline").await;
    }
    asleep.iter().for_each(|pid| signal(*pid, Signal::SIGCONT));
    hold.release();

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
        "one owner throughout"
    );
    assert!(
        events
            .iter()
            .all(|event| event["type"] != "attention.opened" || event["kind"] == "review"),
        "{events:?}"
    );
}

#[tokio::test]
async fn a_machine_that_sleeps_past_every_deadline_wakes_to_finish_its_work() {
    tokio::join!(
        sleep_through_the_deadlines(false),
        sleep_through_the_deadlines(true)
    );
}
