//! A server whose clock jumps, while it runs or between two starts.

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

const YEAR: usize = 365 * DAY;

#[derive(Clone, Copy)]
enum Jump {
    WhileRunning,
    BetweenStarts,
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

async fn create_schedule(belay: &Belay, name: &str, fields: Value) {
    let schedule = json!({ "name": name, "overlap": "allow", "task": { "title": "Tick" } });
    belay.post("/schedules", merge_json(schedule, fields)).await;
}

/// Makes each kind of work wait while the clock is a year ahead, and then corrects the clock.
async fn check_nothing_is_stranded(jump: Jump) {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let script = r#"echo try >> tries; [ "$BELAY_AGENT" != retrier ] || [ $(wc -l < tries) = 2 ]"#;
    let _worker = belay.worker("box").script("sh", script).start().await;
    for name in ["retrier", "spender", "coder"] {
        belay.create_agent(name, "box", "sh").await;
    }
    let once = json!({ "at": belay.at(100), "missed": "skip" });
    create_schedule(&belay, "once", once).await;
    belay.advance_to(YEAR).await;

    create_schedule(&belay, "often", json!({ "cron": "* * * * *" })).await;
    let retried = belay.create_task("Fails once", "retrier").await;
    belay.wait_for_waiting_reason(&retried, "retry").await;

    let budget = [
        "budget", "set", "1", "wakes", "--per", "day", "--agent", "spender",
    ];
    belay.cli(&budget).await.ok();
    let first = belay.create_task("Spends the budget", "spender").await;
    belay.wait_for_task_state(&first, "completed").await;
    let over_budget = belay.create_task("Over the budget", "spender").await;
    belay
        .wait_for_waiting_reason(&over_budget, "over_budget")
        .await;

    let project = json!({ "name": "shop", "repo": belay.scratch.path("shop") });
    belay.post("/projects", project).await;
    let task = json!({ "title": "Needs the repository", "project": "shop", "assignee": "coder" });
    let paused = text(&belay.post("/tasks", task).await["key"]);
    belay
        .wait_for_waiting_reason(&paused, "repository_unavailable")
        .await;
    belay
        .scratch
        .bash("git init -q shop; git -C shop commit --allow-empty -m First");

    let guess = async || Browser::new(&belay).sign_in("owner", "a wrong guess").await;
    for _ in 0..5 {
        guess().await.expect_error("wrong_password");
    }
    let failing_consumer = "UPDATE cursors SET retry_at = ?, position = 0 WHERE id = 'search'";
    let retry_at = belay.at(YEAR + 60).as_millisecond();
    belay
        .database()
        .execute(failing_consumer, [retry_at])
        .unwrap();

    match jump {
        Jump::WhileRunning => belay.set_time(belay.at(0)),
        Jump::BetweenStarts => belay.restart_at(belay.at(0)).await,
    }
    belay
        .wait_until("/schedules/often", |schedule| {
            time(&schedule["next_at"]) <= belay.at(60)
        })
        .await;
    let waiting = belay.wait_for_waiting_reason(&retried, "retry").await["waiting"].take();
    assert!(time(&waiting["until"]) < belay.at(60), "{waiting}");

    belay.advance_to(120).await;
    for task in [&retried, &over_budget, &paused] {
        belay.wait_for_task_state(task, "completed").await;
    }
    for schedule in ["often", "once"] {
        let path = format!("/schedules/{schedule}/firings");
        belay
            .wait_for_item(&path, |firing| firing["outcome"] == "done")
            .await;
    }
    guess().await.expect_error("wrong_password");
    belay
        .wait_for_metric(r#"belay_outbox_lag_events{consumer="search"}"#, |events| {
            events == 0.0
        })
        .await;
}

#[tokio::test]
async fn a_clock_that_is_set_back_while_the_server_runs_strands_nothing() {
    check_nothing_is_stranded(Jump::WhileRunning).await;
}

#[tokio::test]
async fn a_clock_that_is_set_back_between_two_starts_strands_nothing() {
    check_nothing_is_stranded(Jump::BetweenStarts).await;
}

#[tokio::test]
async fn a_reminder_keeps_its_wait_and_a_queue_its_order_when_the_clock_is_behind_for_a_while() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let script = format!(r#"echo "$BELAY_TASK" >> "$SCRATCH/order"; {PAUSING_AGENT}"#);
    let _worker = belay.scripted_agent("coder", &script).await;
    belay.create_task("Sets a reminder", "coder").await;
    let (run, _) = belay.next_paused_run().await;
    let reminder = json!({ "text": "Look at the build", "in_seconds": DAY });
    run.post("/reminders", reminder).await;
    belay.create_task("Queued first", "coder").await;
    let reminder_time = async || time(&belay.list("/reminders").await[0]["at"]);

    let year = SignedDuration::from_secs(YEAR as i64);
    belay.restart_at(belay.at(0) - year).await;
    assert_eq!(reminder_time().await, belay.at(DAY) - year);
    let last = belay.create_task("Queued second", "coder").await;

    belay.restart_at(belay.at(0)).await;
    assert_eq!(reminder_time().await, belay.at(DAY));
    belay.gate("paused").open_for(3);
    belay.wait_for_task_state(&last, "completed").await;
    assert_eq!(belay.scratch.read("order"), "T1\nT2\nT3\n");
}

#[tokio::test]
async fn a_small_step_back_does_not_repeat_a_daily_schedule() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let cron = belay.at(60).strftime("%S %M %H * * *").to_string();
    create_schedule(&belay, "daily", json!({ "cron": cron })).await;
    belay.advance_to(100).await;
    belay.restart_at(belay.at(0)).await;
    let next_at = time(&belay.get("/schedules/daily").await["next_at"]);
    assert_eq!(next_at, belay.at(60 + DAY));
}

#[tokio::test]
async fn a_clock_that_is_ahead_prunes_nothing_until_the_server_has_used_it_for_a_week() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let _worker = belay.scripted_agent("coder", "seq 5").await;
    let task = belay.create_task("History", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;
    belay.add_member("alice").await;
    let mut session = Browser::new(&belay);
    session.sign_in("alice", PASSWORD).await.ok();
    let has_history = async || {
        let audit = belay.list("/audit?type=pm.task.created").await;
        belay.output(&task).await.len() == 5
            && audit.iter().any(|event| time(&event["at"]) == belay.at(0))
    };

    belay.advance_to(YEAR).await;
    assert!(has_history().await);
    belay.restart_at(belay.at(2 * YEAR)).await;
    belay.advance_to(2 * YEAR + 1).await;
    assert!(has_history().await);
    belay.restart_at(belay.at(0)).await;
    session.get("/me").await.ok();

    let week_later = "UPDATE clock SET uptime_millis = uptime_millis + 7 * 86400000";
    belay.restart_at(belay.at(YEAR)).await;
    belay.database().execute(week_later, []).unwrap();
    belay.restart_at(belay.at(YEAR)).await;
    belay
        .wait_until(&format!("/tasks/{task}/activity"), |page| {
            page["items"].as_array().unwrap().len() == 1
        })
        .await;
}
