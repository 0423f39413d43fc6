//! What happens to the work when a CLI, its session or its provider fails.

use super::{Fixture, count_runs};
use crate::support::*;

test_with_every_cli!(
    a_killed_cli_resumes_its_session_and_nothing_is_counted_twice,
    a_lost_session_is_replaced_by_one_that_gets_the_prompt_and_the_thread,
    a_rejected_key_is_reported_as_a_required_login_at_once,
    a_rate_limit_pauses_the_task_and_uses_no_attempt,
    a_task_is_retried_after_a_provider_outage,
);

/// There are three runs: one that parks, one that is killed, and one that finishes.
async fn a_killed_cli_resumes_its_session_and_nothing_is_counted_twice(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let never = ResponseGate::new();
    let steps = [
        Step::belay("request_input", json!({"question": "Which washer?"})),
        Step::say("Asked."),
        Step::shell("echo before the | tr a-z A-Z"),
        Step::say("unsaid").delayed_until(&never),
        Step::complete("Resumed"),
        Step::say("Done."),
    ];
    let key = fixture.start_task(steps).await;
    let question = fixture.belay.wait_for_inbox_item("question").await;
    fixture
        .belay
        .wait_until(&format!("/tasks/{key}"), |task| task["step"].is_null())
        .await;
    fixture
        .belay
        .post(
            &format!("/questions/{}/answer", text(&question["question"]["id"])),
            json!({"answer": "Red"}),
        )
        .await;
    never.reached().await;
    fixture.wait_for_session_to_contain("BEFORE THE").await;
    signal(fixture.cli_pids()[0], Signal::SIGKILL);
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(
        (
            &task["attempts"],
            count_runs(&fixture.belay.activity(&key).await)
        ),
        (&json!(1), 3)
    );
    let resumed = fixture.model.request(4).await;
    assert_eq!(
        (
            resumed.count("BEFORE THE"),
            resumed.count("This task is assigned to you")
        ),
        (1, 1)
    );
    assert!(
        resumed
            .tools()
            .contains(&cli.tool_name("belay", "complete_task"))
    );
    fixture.assert_usage(&task, 5);
}

async fn a_lost_session_is_replaced_by_one_that_gets_the_prompt_and_the_thread(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let key = fixture
        .start_task([
            Step::belay("block_task", json!({"reason": "No washer"})),
            Step::say("Only in the session"),
        ])
        .await;
    fixture.belay.wait_for_task_state(&key, "blocked").await;
    std::fs::remove_dir_all(fixture.sessions_folder()).unwrap();

    fixture.model.script("", [Step::complete("Began again")]);
    fixture.post(&key, "There is one in the drawer.").await;
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(task["attempts"], 1);
    let fresh = fixture.model.request(2).await;
    assert_eq!(
        ["Mend the kettle", "in the drawer", "Only in the session"].map(|words| fresh.count(words)),
        [1, 1, 0]
    );
    assert!(fresh.count("No washer") > 0);
}

async fn a_rejected_key_is_reported_as_a_required_login_at_once(cli: Cli) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let mut runtime = cli.runtime(&belay.scratch, &model);
    runtime["env"]["CLAUDE_CODE_MAX_RETRIES"] = json!("10");
    let _worker = belay.worker("w").runtime("cli", runtime).start().await;
    belay.create_agent("coder", "w", "cli").await;
    model.script("", [Step::fail(401).forever()]);
    let key = belay.create_task("Mend the kettle", "coder").await;

    assert_eq!(
        belay.wait_for_waiting_reason(&key, "login_required").await["attempts"],
        1
    );
    assert!(
        model.requests().len() < 10,
        "Belay does not wait for all of the CLI's retries"
    );
}

async fn a_rate_limit_pauses_the_task_and_uses_no_attempt(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let key = fixture.start_task([Step::fail(429).forever()]).await;
    assert_eq!(
        fixture
            .belay
            .wait_for_waiting_reason(&key, "account_limited")
            .await["attempts"],
        1
    );
}

async fn a_task_is_retried_after_a_provider_outage(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let key = fixture.start_task([Step::fail(500).forever()]).await;
    fixture.belay.wait_for_waiting_reason(&key, "retry").await;
    fixture.model.script("", [Step::complete("At last")]);

    let task = fixture.belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 1);
    assert!(
        fixture
            .belay
            .activity(&key)
            .await
            .iter()
            .any(|entry| entry["kind"] == "error")
    );
}
