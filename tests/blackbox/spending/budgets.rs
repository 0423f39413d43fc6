//! Usage is counted, and budgets and the pause stop work.

use super::{subscription_runtime, wait_until_suspended};
use crate::support::*;

const THOUSAND_TOKENS: Tokens = Tokens {
    input: 700,
    cached: 200,
    output: 100,
};

#[tokio::test]
async fn a_token_budget_warns_and_then_stops_a_subscribers_run_in_the_middle_of_its_turn() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay
        .worker("w")
        .runtime("claude", subscription_runtime(&belay, &model))
        .start()
        .await;
    belay
        .post(
            "/agents",
            json!({"name": "coder", "worker": "w", "runtime": "claude", "permission": "all"}),
        )
        .await;
    belay
        .cli(&["budget", "set", "1200", "tokens", "--each-task"])
        .await
        .ok();
    let second = ResponseGate::new();
    let never = ResponseGate::new();
    let step = || Step::shell("true").with_usage(THOUSAND_TOKENS);
    model.script(
        "",
        [
            step(),
            step().delayed_until(&second),
            step().delayed_until(&never),
        ],
    );
    let key = belay.create_task("Mend the kettle", "coder").await;

    let warning = belay.wait_for_inbox_item("budget_warning").await;
    assert_eq!(
        warning["summary"],
        format!("{key} has used 80% of its budget of 1200 tokens.")
    );
    second.release();
    let task = wait_until_suspended(&belay, &key, "over_budget").await;
    assert_eq!(
        (&task["attempts"], &task["usage"]["input_tokens"]),
        (&json!(1), &json!(1400))
    );
    assert_eq!(belay.inbox_items("budget_spent").await[0]["task"], key);
    assert!(belay.inbox_items("budget_warning").await.is_empty());

    model.script(
        "Descale",
        [Step::complete("Descaled").with_usage(Tokens {
            input: 1,
            cached: 0,
            output: 1,
        })],
    );
    model.script("", []);
    belay
        .wait_for_task_state(&belay.create_task("Descale it", "coder").await, "completed")
        .await;

    model.script("", [Step::complete("Mended")]);
    belay
        .cli(&["budget", "set", "100000", "tokens", "--task", &key])
        .await
        .ok();
    assert_eq!(
        belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
    assert!(belay.inbox_items("budget_spent").await.is_empty());
}

#[tokio::test]
async fn a_money_budget_stops_a_run_and_its_usage_is_counted_once_by_every_grouping() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let budget = belay
        .put(
            "/budgets",
            json!({"scope": "organization", "unit": "usd", "limit": 0.001}),
        )
        .await;
    assert_eq!(
        (&budget["period"], &budget["spent"]),
        (&json!("month"), &json!(0.0))
    );
    let never = ResponseGate::new();
    model.script(
        "",
        [
            Step::shell("true").with_usage(THOUSAND_TOKENS),
            Step::say("no").delayed_until(&never),
        ],
    );
    let key = belay.create_task("Mend the kettle", "coder").await;

    let task = wait_until_suspended(&belay, &key, "over_budget").await;
    assert_eq!(task["waiting"]["until"], budget["renews_at"]);
    belay.restart().await;
    model.script(
        "",
        [
            Step::complete("Mended").with_usage(THOUSAND_TOKENS),
            Step::say("Done").with_usage(THOUSAND_TOKENS),
        ],
    );
    belay
        .cli(&["budget", "remove", &text(&budget["id"])])
        .await
        .ok();
    let used = belay.wait_for_task_state(&key, "completed").await["usage"].take();
    assert_eq!(
        (&used["input_tokens"], &used["cache_read_tokens"]),
        (&json!(2100), &json!(600))
    );
    assert!(used["cost_usd"].as_f64().unwrap() > 0.001, "{used}");

    let model_name = text(&model.request_with("Mend the kettle").await.body["model"]);
    for (by, name) in [
        ("agent", "coder"),
        ("project", "default"),
        ("task", &key),
        ("model", &model_name),
    ] {
        let report = belay
            .get(&format!(
                "/usage?by={by}&interval=day&utc_offset_minutes=345"
            ))
            .await;
        assert_eq!(
            (&report["total"], &report["groups"][0]["usage"]),
            (&used, &used),
            "{report:#}"
        );
        assert!(
            text(&report["groups"][0]["name"]).starts_with(name),
            "{report:#}"
        );
        assert!(
            text(&report["series"][0]["at"]).contains("T18:15:00"),
            "{report:#}"
        );
    }
    let runs = belay.get("/usage?by=run&limit=1").await["groups"].take();
    assert_eq!(text(&runs[0]["name"]).len(), 36);
    assert_eq!(
        (&runs[1]["name"], &runs[1]["usage"]["input_tokens"]),
        (&Value::Null, &json!(700)),
        "{runs:#}"
    );
    assert_eq!(
        belay.get("/usage?to=2020-01-01T00:00:00Z").await["total"]["input_tokens"],
        0
    );
    assert!(
        belay
            .cli(&["usage", "--by", "task"])
            .await
            .ok()
            .contains("2100")
    );
}

#[tokio::test]
async fn an_agent_that_has_used_its_run_budget_waits_for_the_next_day() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "echo done").await;
    belay
        .cli(&["budget", "set", "2", "wakes", "--each-agent"])
        .await
        .ok();
    for title in ["First", "Second"] {
        belay
            .wait_for_task_state(&belay.create_task(title, "coder").await, "completed")
            .await;
    }
    let key = belay.create_task("Third", "coder").await;
    let waiting = wait_until_suspended(&belay, &key, "over_budget").await["waiting"].take();
    assert!(
        waiting["on"] == "coder" && text(&waiting["until"]).contains("T00:00:00"),
        "{waiting}"
    );
    assert_eq!(belay.inbox_items("budget_spent").await[0]["agent"], "coder");

    // A day passes while the server is down.
    belay.kill();
    let database = rusqlite::Connection::open(belay.data_dir.join("belay.db")).unwrap();
    database
        .execute_batch(
            "UPDATE ledger SET day = day - 1; UPDATE timers SET due_at = due_at - 86400000",
        )
        .unwrap();
    drop(database);
    belay.restart().await;
    belay.wait_for_task_state(&key, "completed").await;
    assert!(belay.inbox_items("budget_spent").await.is_empty());
}

#[tokio::test]
async fn pausing_the_organization_stops_all_work_and_uses_no_attempt() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "gate working").await;
    let gate = belay.gate("working");
    let running = belay.create_task("Running", "coder").await;
    let process = gate.reached_pid().await;

    belay.cli(&["pause", "--reason", "The bill"]).await.ok();
    assert_eq!(
        wait_until_suspended(&belay, &running, "paused").await["waiting"]["detail"],
        "owner has paused all agents: The bill"
    );
    assert!(!is_alive(process));
    belay.restart().await;
    belay.wait_for_worker_status("coder-worker", "online").await;
    let queued = belay.create_task("Queued", "coder").await;
    wait_until_suspended(&belay, &queued, "paused").await;
    assert_eq!(belay.inbox_items("paused").await.len(), 1);

    belay.cli(&["resume"]).await.ok();
    gate.reached().await;
    belay.post("/pause", json!({"let_finish": true})).await;
    gate.open_for(2);
    assert_eq!(
        belay.wait_for_task_state(&running, "completed").await["attempts"],
        1
    );
    wait_until_suspended(&belay, &queued, "paused").await;
    assert_eq!(belay.post("/resume", json!({})).await["paused"], false);
    belay.wait_for_task_state(&queued, "completed").await;
    assert!(belay.inbox_items("paused").await.is_empty());
}

#[tokio::test]
async fn an_invalid_budget_is_refused_with_the_cause() {
    let belay = Belay::start().await;
    for (budget, code, cause) in [
        (
            json!({"scope": "organization", "unit": "usd", "limit": 0}),
            "invalid_input",
            "above 0",
        ),
        (
            json!({"scope": "organization", "unit": "tokens", "limit": 1.5}),
            "invalid_input",
            "whole number",
        ),
        (
            json!({"scope": "organization", "unit": "tokens", "limit": 1e300}),
            "invalid_input",
            "at most",
        ),
        (
            json!({"scope": "organization", "name": "x", "unit": "usd", "limit": 1}),
            "invalid_input",
            "`name`",
        ),
        (
            json!({"scope": "task", "name": "T9", "unit": "usd", "limit": 1}),
            "not_found",
            "T9",
        ),
    ] {
        let detail = belay
            .call("PUT", "/budgets", budget)
            .await
            .expect_error(code);
        assert!(detail.contains(cause), "{detail}");
    }
    assert!(belay.list("/budgets").await.is_empty());
}
