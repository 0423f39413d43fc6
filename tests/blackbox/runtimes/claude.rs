//! How turns and runs end, shown with Claude Code.

use super::{Fixture, count_runs, tool_calls};
use crate::support::*;

#[tokio::test]
async fn a_quota_error_is_a_failure_although_the_cli_exits_with_zero() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let mut runtime = Cli::Claude.runtime(&belay.scratch, &model);
    let always_zero = format!("trap '' TERM; {} \"$@\"; exit 0", runtime["command"][0]);
    runtime["command"] = json!([belay.scratch.script("claude", &always_zero)]);
    let _worker = belay.worker("w").runtime("claude", runtime).start().await;
    belay.create_agent("coder", "w", "claude").await;
    let out_of_credit = "Your credit balance is too low to access the Anthropic API.";
    model.script(
        "",
        [Step::fail_with(400, "invalid_request_error", out_of_credit).forever()],
    );

    let key = belay.create_task("Mend the kettle", "coder").await;
    let task = belay
        .wait_until(&format!("/tasks/{key}"), |task| {
            task["waiting"]["reason"] == "account_limited" && task["step"].is_null()
        })
        .await;
    assert!(
        task["state"] != "completed" && task["summary"].is_null(),
        "{task}"
    );
    let activity = belay.activity(&key).await;
    let errors = activity
        .iter()
        .filter(|entry| entry["kind"] == "error" && text(&entry["text"]).contains("balance"));
    assert_eq!(errors.count(), 1, "{activity:#?}");
}

#[tokio::test]
async fn a_run_continues_after_a_turn_ends_while_its_background_job_runs() {
    let fixture = Fixture::start(Cli::Claude).await;
    let job = fixture.belay.scratch.script("job", "gate job");
    let steps = [
        Step::tool("Bash", json!({"command": job, "run_in_background": true})),
        Step::say("The build is running."),
        Step::say("Still waiting for it."),
        Step::complete("Built"),
    ];
    let key = fixture.start_task(steps).await;
    fixture.belay.gate("job").reached().await;
    // Without the background job, two turns that do not finish the task would fail the attempt.
    fixture
        .belay
        .wait_for_output(&key, "The build is running.")
        .await;
    fixture.post(&key, "Any news?").await;
    fixture
        .belay
        .wait_for_output(&key, "Still waiting for it.")
        .await;
    assert_eq!(
        fixture.belay.get(&format!("/tasks/{key}")).await["state"],
        "running"
    );

    fixture.belay.gate("job").open();
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        (
            &task["attempts"],
            count_runs(&fixture.belay.activity(&key).await)
        ),
        (&json!(1), 1)
    );
    assert_eq!(
        fixture.model.request(3).await.count("Your turn ended"),
        0,
        "it needed no reminder"
    );
}

#[tokio::test]
async fn an_answer_in_plain_text_reaches_the_thread_and_gets_one_reminder() {
    let fixture = Fixture::start(Cli::Claude).await;
    fixture.model.script(
        "",
        [Step::say("It is the washer."), Step::say("As I said.")],
    );
    let task = json!({"title": "Why does it drip?", "assignee": "coder", "max_attempts": 1});
    let key = text(&fixture.belay.post("/tasks", task).await["key"]);
    fixture.belay.wait_for_task_state(&key, "blocked").await;

    assert_eq!(
        fixture.agent_messages(&key).await,
        ["It is the washer.", "As I said."]
    );
    let requests = fixture.model.requests();
    assert_eq!(
        requests
            .iter()
            .map(|request| request.count("Your turn ended"))
            .collect::<Vec<_>>(),
        [0, 1]
    );
}

#[tokio::test]
async fn work_resumes_in_the_same_session_when_the_supervisor_is_killed() {
    let fixture = Fixture::start(Cli::Claude).await;
    let key = fixture
        .start_task([fixture.gated_shell_step("midway")])
        .await;
    let command = fixture.belay.gate("midway").reached_pid().await;
    fixture.wait_for_session_to_contain("scripts/midway").await;
    let first = fixture.cli_pids();
    let response_gate = ResponseGate::new();
    fixture.model.script(
        "",
        [Step::complete("Resumed").delayed_until(&response_gate)],
    );
    signal(fixture.worker.supervisors()[0].pid, Signal::SIGKILL);

    response_gate.reached().await;
    assert!(
        !is_alive(first[0]) && !is_alive(command),
        "no second CLI shares the folder"
    );
    response_gate.release();
    assert_eq!(
        fixture.belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
    let [before, after] = [
        fixture.model.request(0).await,
        fixture.model.request(1).await,
    ];
    assert_eq!(
        before.headers["x-claude-code-session-id"],
        after.headers["x-claude-code-session-id"]
    );
    assert!(after.count("scripts/midway") > 0);
    assert!(
        !tool_calls(&fixture.belay.activity(&key).await)[0].1,
        "the command that was interrupted has a result"
    );
}

#[tokio::test]
async fn a_cli_killed_before_its_first_reply_starts_a_new_session() {
    let fixture = Fixture::start(Cli::Claude).await;
    let never = ResponseGate::new();
    let key = fixture
        .start_task([
            Step::say("unsaid").delayed_until(&never),
            Step::complete("Second time"),
        ])
        .await;
    never.reached().await;
    signal(fixture.cli_pids()[0], Signal::SIGKILL);

    assert_eq!(
        fixture.belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
    assert_eq!(fixture.model.request(1).await.count("Mend the kettle"), 1);
}

#[tokio::test]
async fn usage_shows_during_the_turn_and_a_subagents_is_added_once() {
    let fixture = Fixture::start(Cli::Claude).await;
    let response_gate = ResponseGate::new();
    let subagent_input = json!({"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose", "run_in_background": false});
    let key = fixture
        .start_task([
            Step::shell("true"),
            Step::tool("Agent", subagent_input).delayed_until(&response_gate),
            Step::say("Nothing here."),
            Step::complete("Looked"),
        ])
        .await;
    let early = fixture
        .belay
        .wait_until(&format!("/tasks/{key}"), |task| {
            task["usage"]["cost_usd"].as_f64() > Some(0.0)
        })
        .await;
    fixture.assert_usage(&early, 1);

    response_gate.release();
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;
    fixture.assert_usage(&task, fixture.model.requests().len() as u64);
}

#[tokio::test]
async fn idle_agents_run_no_cli_and_make_no_model_request() {
    let fixture = Fixture::start(Cli::Claude).await;
    for number in 1..50 {
        let agent = json!({"name": format!("idle-{number}"), "worker": fixture.worker.name, "runtime": "claude"});
        fixture.belay.post("/agents", agent).await;
    }
    let all_run = |page: &Value| {
        page["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|agent| agent["lifecycle"] == "running")
    };
    fixture.belay.wait_until("/agents?limit=100", all_run).await;
    // Neither a restart nor another agent's work starts their CLIs.
    fixture.belay.restart().await;
    fixture.worker.restart().await;
    let key = fixture.start_task([Step::complete("Done")]).await;
    fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(
        (
            fixture.cli_pids().len(),
            fixture.worker.supervisors().len(),
            fixture.model.requests().len()
        ),
        (0, 50, 2)
    );
}

#[tokio::test]
async fn the_users_own_settings_and_login_apply() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let mut runtime = Cli::Claude.runtime(&belay.scratch, &model);
    runtime["env"]
        .as_object_mut()
        .unwrap()
        .remove("ANTHROPIC_API_KEY");
    let _worker = belay.worker("w").runtime("claude", runtime).start().await;
    belay.create_agent("coder", "w", "claude").await;
    let key = belay.create_task("Mend the kettle", "coder").await;
    belay.wait_for_waiting_reason(&key, "login_required").await;

    model.script("", [Step::complete("Mended")]);
    let settings = json!({"apiKeyHelper": "echo dummy-from-helper", "model": "sonnet"});
    std::fs::write(
        belay.scratch.path("home/.claude/settings.json"),
        settings.to_string(),
    )
    .unwrap();
    assert_eq!(
        belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
    let request = model.request(0).await;
    assert_eq!(request.headers["x-api-key"], "dummy-from-helper");
    assert!(text(&request.body["model"]).contains("sonnet"));
}

#[tokio::test]
async fn a_subscriptions_tokens_are_counted_and_its_limit_reports_the_reset_time() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let mut runtime = Cli::Claude.runtime(&belay.scratch, &model);
    runtime["env"]["CLAUDE_CODE_OAUTH_TOKEN"] = runtime["env"]
        .as_object_mut()
        .unwrap()
        .remove("ANTHROPIC_API_KEY")
        .unwrap();
    let _worker = belay.worker("w").runtime("claude", runtime).start().await;
    belay.create_agent("coder", "w", "claude").await;
    let reset = jiff::Timestamp::now().as_second() + 3600;
    let limited = Step::fail(429)
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header(
            "anthropic-ratelimit-unified-representative-claim",
            "five_hour",
        )
        .header("anthropic-ratelimit-unified-reset", &reset.to_string());
    model.script("", [Step::shell("true"), limited.forever()]);

    let key = belay.create_task("Mend the kettle", "coder").await;
    let task = belay.wait_for_waiting_reason(&key, "account_limited").await;
    assert_eq!(
        text(&task["waiting"]["until"])
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second(),
        reset
    );
    assert_eq!(task["usage"]["output_tokens"], Step::TOKENS.output);
}
