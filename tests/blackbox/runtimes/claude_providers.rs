//! Claude Code's provider, account and policy: what Belay does when one of them refuses.

use super::{Fixture, count_runs};
use crate::support::*;

/// Starts the agent `coder` on Claude Code, after `adjust` has changed its runtime.
async fn start(adjust: impl FnOnce(&Scratch, &mut Value)) -> Fixture {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let mut runtime = Cli::Claude.runtime(&belay.scratch, &model);
    adjust(&belay.scratch, &mut runtime);
    let worker = belay.worker("w").runtime("cli", runtime).start().await;
    belay.create_agent("coder", "w", "cli").await;
    Fixture {
        cli: Cli::Claude,
        belay,
        model,
        worker,
    }
}

#[tokio::test]
async fn a_refusal_of_the_account_with_status_400_pauses_the_work() {
    for (message, reason) in [
        (
            "You have reached your specified API usage limits.",
            "account_limited",
        ),
        ("This organization has been disabled.", "login_required"),
    ] {
        let fixture = Fixture::start(Cli::Claude).await;
        let refusal = Step::fail_with(400, "invalid_request_error", message);
        let key = fixture.start_task([refusal.forever()]).await;
        let task = fixture.belay.wait_for_waiting_reason(&key, reason).await;
        assert_eq!(task["attempts"], 1, "{message}");
    }
}

#[tokio::test]
async fn a_cloud_login_comes_from_the_workers_variables_and_pauses_the_work_when_it_fails() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let login = belay
        .scratch
        .script("login", r#"env > "$SCRATCH/asked"; exit 1"#);
    let config = belay.scratch.path("aws-config");
    let profile = format!("[default]\ncredential_process = {}\n", login.display());
    std::fs::write(&config, profile).unwrap();
    let mut runtime = Cli::Claude.runtime(&belay.scratch, &model);
    runtime["env"]["CLAUDE_CODE_USE_BEDROCK"] = json!("1");
    runtime["env"]["ANTHROPIC_BEDROCK_BASE_URL"] = json!(model.url);
    runtime["env"]["AWS_EC2_METADATA_DISABLED"] = json!("true");
    let variables = [
        ("AWS_CONFIG_FILE", config.to_str().unwrap()),
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        ("API_TIMEOUT_MS", "60000"),
        ("AZURE_TENANT_ID", "tenant"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/nowhere/account.json"),
    ];
    let mut builder = belay.worker("w").env("AZURE_CLIENT_SECRET", "dummy");
    for (name, value) in variables {
        builder = builder.env(name, value);
    }
    let _worker = builder.runtime("cli", runtime).start().await;
    belay.create_agent("coder", "w", "cli").await;

    let key = belay.create_task("Mend the kettle", "coder").await;
    let task = belay.wait_for_waiting_reason(&key, "login_required").await;
    assert_eq!(task["attempts"], 1);
    let pause = &belay.list("/provider-pauses").await[0];
    assert!(text(&pause["message"]).contains("`pass_env`"), "{pause}");
    let seen = belay.scratch.read("asked");
    for (name, value) in variables {
        assert!(seen.contains(&format!("{name}={value}\n")), "{name}");
    }
    assert!(!seen.contains("AZURE_CLIENT_SECRET"));
}

#[tokio::test]
async fn a_limit_on_one_model_pauses_only_the_agents_that_use_it() {
    let fixture = start(|_, runtime| {
        let env = runtime["env"].as_object_mut().unwrap();
        let key = env.remove("ANTHROPIC_API_KEY").unwrap();
        env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), key);
    })
    .await;
    let Fixture { belay, model, .. } = &fixture;
    let reset = jiff::Timestamp::now().as_second() + 5 * 24 * 3600;
    let limited = Step::fail(429)
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header(
            "anthropic-ratelimit-unified-representative-claim",
            "seven_day_opus",
        )
        .header("anthropic-ratelimit-unified-reset", &reset.to_string());
    model.script("Mend the kettle", [limited.forever()]);
    model.script("Oil the hinge", [Step::complete("Oiled")]);
    let other = json!({"name": "other", "worker": "w", "runtime": "cli", "model": "sonnet"});
    belay.post("/agents", other).await;

    let held = belay.create_task("Mend the kettle", "coder").await;
    let task = belay
        .wait_for_waiting_reason(&held, "account_limited")
        .await;
    assert!(text(&task["waiting"]["detail"]).contains("for its default model"));
    let served = belay.create_task("Oil the hinge", "other").await;
    belay.wait_for_task_state(&served, "completed").await;
    let pause = &belay.list("/provider-pauses").await[0];
    assert_eq!(
        (&pause["model"], &pause["agents"], &pause["phase"]),
        (&json!("default"), &json!(["coder"]), &json!("paused"))
    );

    // A task with a model of its own passes the one that waits.
    model.script("Sweep", [Step::complete("Swept")]);
    let own_model = json!({"title": "Sweep", "assignee": "coder", "model": "sonnet"});
    let passing = text(&belay.post("/tasks", own_model).await["key"]);
    belay.wait_for_task_state(&passing, "completed").await;

    model.script("Mend the kettle", [Step::complete("Mended")]);
    belay
        .patch("/agents/coder", json!({"model": "sonnet"}))
        .await;
    belay.wait_for_task_state(&held, "completed").await;
}

#[tokio::test]
async fn a_lost_session_is_replaced_when_the_cli_gives_only_a_message() {
    let fixture = start(|scratch, runtime| {
        let older_version = format!(
            r#"{} "$@" | while IFS= read -r line; do
                 printf '%s\n' "${{line//startup_failure_reason/unknown_field}}"
               done"#,
            runtime["command"][0]
        );
        runtime["command"] = json!([scratch.script("older-claude", &older_version)]);
    })
    .await;
    let block = Step::belay("block_task", json!({"reason": "No washer"}));
    let key = fixture.start_task([block]).await;
    fixture.belay.wait_for_task_state(&key, "blocked").await;
    std::fs::remove_dir_all(fixture.sessions_folder()).unwrap();

    fixture.model.script("", [Step::complete("Began again")]);
    fixture.post(&key, "There is one in the drawer.").await;
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 1);
}

#[tokio::test]
async fn a_policy_that_blocks_belays_server_fails_the_task_once_with_that_reason() {
    let fixture = start(|scratch, _| {
        scratch.bash(
            r#"mkdir -p home/.claude
               echo '{"allowedMcpServers": [{"serverName": "other"}]}' > home/.claude/settings.json"#,
        );
    })
    .await;
    let key = fixture.start_task([]).await;

    let task = fixture.belay.wait_for_task_state(&key, "blocked").await;
    let reason = text(&task["reason"]);
    assert!(
        reason.contains("Belay's MCP server did not start"),
        "{reason}"
    );
    assert!(reason.contains("allowedMcpServers"), "{reason}");
    assert_eq!(count_runs(&fixture.belay.activity(&key).await), 1);
}

#[tokio::test]
async fn a_rule_that_denies_belays_tools_fails_the_task_once_with_that_reason() {
    let fixture = start(|scratch, _| {
        scratch.bash(
            r#"mkdir -p home/.claude
               echo '{"permissions": {"deny": ["mcp__*"]}}' > home/.claude/settings.json"#,
        );
    })
    .await;
    let key = fixture.start_task([]).await;

    let task = fixture.belay.wait_for_task_state(&key, "blocked").await;
    assert_contains(&text(&task["reason"]), "`permissions.deny`");
    assert_eq!(count_runs(&fixture.belay.activity(&key).await), 1);
}
