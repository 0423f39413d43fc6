//! Which model and effort a run gets.

use std::time::Duration;

use crate::support::*;

/// Fails twice on a task whose title says so.
const AGENT: &str = r#"
    echo "${BELAY_MODEL-none} ${BELAY_EFFORT-none}" >> "$SCRATCH/$BELAY_TASK"
    if grep -q Hard; then [ "$(wc -l < "$SCRATCH/$BELAY_TASK")" -ge 3 ]; fi"#;

#[tokio::test]
async fn the_task_comes_first_then_the_projects_retry_model_and_then_the_agent() {
    let belay = Belay::start().await;
    let builder = belay.worker("w").script("one", AGENT).script("two", AGENT);
    let _worker = builder.start().await;
    for command in [
        "role create cheap --runtime one --model small --effort low",
        "agent create ada --role cheap",
        "agent create bob --runtime two",
        "project create shop",
        "project retry-model shop one --model large --effort max --from-attempt 3",
        "task create Hard -p shop -a ada",
        "task create Hard -p shop -a ada --model own",
        "task create Hard -p shop -a bob",
    ] {
        belay.cli(&Vec::from_iter(command.split(' '))).await.ok();
    }
    let tasks = json!([{"title": "Easy"}, {"title": "Easy", "effort": "high"}]);
    let plan = json!({"assignee": "ada", "model": "planned", "effort": "medium", "tasks": tasks});
    belay.post("/plans", plan).await;

    for (key, runs) in [
        ("T1", "small low\nsmall low\nlarge max\n"),
        ("T2", "own low\nown low\nown max\n"),
        ("T3", "none none\nnone none\nnone none\n"),
        ("T4", "planned medium\n"),
        ("T5", "planned high\n"),
    ] {
        belay.wait_for_task_state(key, "completed").await;
        assert_eq!(belay.scratch.read(key), runs, "{key}");
    }
    let last_run = &belay.list("/tasks/T1/runs").await[2];
    assert_eq!(
        json!([last_run["model"], last_run["effort"]]),
        json!(["large", "max"])
    );
    assert_contains(&belay.cli(&["task", "runs", "T1"]).await.ok(), "large");

    for (path, body, cause) in [
        (
            "/tasks/T1",
            json!({"effort": "huge"}),
            "low, medium, high, xhigh, max",
        ),
        ("/tasks/T1", json!({"model": "--help"}), "cannot start with"),
        (
            "/projects/shop",
            json!({"retry_models": {"one": {}}}),
            "needs a `model` or an `effort`",
        ),
    ] {
        let reply = belay.call("PATCH", path, body).await;
        assert_contains(&reply.expect_error("invalid_input"), cause);
    }
}

#[tokio::test]
async fn an_agent_cannot_give_itself_another_model() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.create_task("Mend", "coder").await;
    let (run, _) = belay.next_paused_run().await;
    let reply = run
        .call("PATCH", "/tasks/T1", json!({"effort": "max"}))
        .await;
    assert_contains(&reply.expect_error("forbidden"), "model or effort");
}

#[tokio::test]
async fn an_effort_waits_for_a_worker_that_would_not_ignore_it() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "true").await;
    belay.wait_for_agent_state("coder", "running").await;
    worker.kill();
    belay.wait_for_worker_status(&worker.name, "offline").await;
    let released = RawHello {
        protocol: 1,
        version: "0.1.0",
        capabilities: None,
    };
    let token = worker.token();
    let _link = released
        .keep_open(&belay, &token, Duration::from_secs(1))
        .await;
    belay.wait_for_worker_status(&worker.name, "online").await;

    let task = json!({"title": "Think", "assignee": "coder", "effort": "high"});
    belay.post("/tasks", task).await;
    let waiting = belay
        .wait_for_waiting_reason("T1", "missing_capability")
        .await;
    assert_contains(&text(&waiting["waiting"]["detail"]), "`model_settings`");
    belay.wait_for_inbox_item("missing_capability").await;

    // This ends the stream.
    belay.restart().await;
    worker.restart().await;
    belay.wait_for_task_state("T1", "completed").await;
    belay.wait_for_no_inbox_item("missing_capability").await;
}
