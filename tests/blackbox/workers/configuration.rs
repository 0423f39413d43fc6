//! A worker's configuration: `worker.toml`, the CLIs on its PATH, and a run's environment.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::*;

fn runtime<'a>(worker: &'a Value, name: &str) -> Option<&'a Value> {
    worker["runtimes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|runtime| runtime["name"] == name)
}

#[tokio::test]
async fn an_invalid_configuration_is_refused_with_its_line() {
    let belay = Belay::start().await;
    let worker = belay.worker("w").start().await;
    worker.kill();
    let cases = [
        ("slots = 2\nlabels = [\"a\"\ndetect = true", "line 3", "`,`"),
        ("detect = true\nslot = 2", "line 2", "unknown field `slot`"),
        ("\n\nslots = 0", "line 3", "at least 1"),
        (
            "max_permission = \"root\"",
            "line 1",
            "`ask`, `edits`, `auto`, `all`",
        ),
        (
            "\n[runtimes.x]\nkind = \"cobol\"",
            "line 3",
            "unknown variant `cobol`",
        ),
        (
            "\n[runtimes.x]\nkind = \"command\"",
            "line 2",
            "needs a `command`",
        ),
        (
            "[runtimes.x]\nkind = \"command\"\ncommand = \"./run.sh\"",
            "line 3",
            "sequence",
        ),
    ];
    for (config, line, cause) in cases {
        std::fs::write(worker.data_dir.join("worker.toml"), config).unwrap();
        let message = run(belay.worker("w").command(&["run"])).await.failed();
        assert!(
            message.contains(&format!("worker.toml, {line}:")) && message.contains(cause),
            "{config}\n{message}"
        );
    }
}

#[tokio::test]
async fn a_cli_installed_later_is_offered_without_a_restart() {
    let belay = Belay::start().await;
    belay.worker("open").start().await;
    let closed = belay.worker("closed").set("detect", false).start().await;
    assert_eq!(belay.get("/workers/open").await["runtimes"], json!([]));

    std::fs::rename(
        belay.scratch.script("claude", "exit 1"),
        belay.scratch.path("bin/claude"),
    )
    .unwrap();
    let open = belay
        .wait_until("/workers/open", |worker| {
            runtime(worker, "claude").is_some()
        })
        .await;
    assert_eq!(runtime(&open, "claude").unwrap()["detected"], true);
    closed.restart().await;
    assert_eq!(belay.get("/workers/closed").await["runtimes"], json!([]));
}

#[tokio::test]
async fn edits_apply_without_a_restart_and_relative_commands_resolve_in_the_data_folder() {
    let belay = Belay::start().await;
    let worker = belay.worker("w").start().await;
    let configure = |text: &str| {
        std::fs::write(worker.data_dir.join("draft"), text).unwrap();
        std::fs::rename(
            worker.data_dir.join("draft"),
            worker.data_dir.join("worker.toml"),
        )
        .unwrap();
    };
    configure(
        r#"slots = 2
        labels = ["gpu"]
        runtimes.direct = { kind = "command", command = ["./report.sh", "--full"] }
        runtimes.interpreted = { kind = "command", command = ["bash", "./report.sh", "--full"] }"#,
    );
    let offered = belay
        .wait_until("/workers/w", |worker| worker["slots"] == 2)
        .await;
    assert_eq!(offered["labels"], json!(["gpu"]));
    assert!(
        text(&runtime(&offered, "direct").unwrap()["problem"]).contains("report.sh does not exist")
    );

    std::fs::rename(
        belay.scratch.script("report", r#"echo "got $1""#),
        worker.data_dir.join("report.sh"),
    )
    .unwrap();
    belay
        .wait_until("/workers/w", |worker| {
            runtime(worker, "direct").unwrap()["problem"].is_null()
        })
        .await;
    configure("slots = ");
    for name in ["direct", "interpreted"] {
        belay.create_agent(name, "w", name).await;
        let task = belay.create_task("Report", name).await;
        belay.wait_for_task_state(&task, "completed").await;
        assert_eq!(belay.output(&task).await, ["got --full"]);
    }
    assert!(worker.log().contains("worker.toml, line 1"));
}

#[tokio::test]
async fn a_run_sees_only_the_listed_variables() {
    let belay = Belay::start().await;
    let runtime =
        json!({ "kind": "command", "command": ["env"], "env": { "FROM_RUNTIME": "yes" } });
    let builder = belay
        .worker("w")
        .runtime("env", runtime)
        .set("pass_env", ["JAVA_HOME"])
        .env("JAVA_HOME", "/opt/java");
    let builder = builder
        .env("AWS_SECRET_ACCESS_KEY", "private")
        .env("ANTHROPIC_API_KEY", "only for claude");
    let worker = builder
        .env("BELAY_TOKEN", &belay.token)
        .env("LC_TIME", "C")
        .start()
        .await;
    belay.create_agent("coder", "w", "env").await;
    let task = belay.create_task("Look around", "coder").await;
    let conversation = text(&belay.wait_for_task_state(&task, "completed").await["conversation"]);

    let output = belay.output(&task).await;
    let env: BTreeMap<_, _> = output
        .iter()
        .filter_map(|line| line.split_once('='))
        .collect();
    let names = "BELAY_AGENT BELAY_CONVERSATION BELAY_FINGERPRINT BELAY_MOVES BELAY_RUN BELAY_TASK BELAY_TOKEN BELAY_URL \
                 FROM_RUNTIME HOME JAVA_HOME LANG LC_TIME PATH USER";
    assert_eq!(
        Vec::from_iter(env.keys().copied()),
        Vec::from_iter(names.split_whitespace())
    );
    let belay_variables = [
        "BELAY_AGENT",
        "BELAY_TASK",
        "BELAY_CONVERSATION",
        "BELAY_URL",
    ]
    .map(|name| env[name]);
    assert_eq!(belay_variables, ["coder", &task, &conversation, &belay.url]);
    let first_on_path = Path::new(env["PATH"].split(':').next().unwrap());
    assert!(first_on_path.starts_with(&worker.data_dir));
    assert_eq!(
        first_on_path.join("belay").canonicalize().unwrap(),
        Path::new(BINARY).canonicalize().unwrap()
    );
}

#[tokio::test]
async fn a_runs_token_is_never_stored_and_is_masked_even_after_a_worker_restart() {
    let belay = Belay::start().await;
    let script = r#"
        gate token "$BELAY_TOKEN"
        head -c 16380 /dev/zero | tr '\0' x; echo "$BELAY_TOKEN"
        echo "it is $BELAY_TOKEN"
    "#;
    let worker = belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Leak", "coder").await;
    let token = belay.gate("token").reached().await;
    assert!(!any_file_contains(&worker.data_dir, &token));
    assert!(
        belay
            .scratch
            .processes()
            .iter()
            .all(|process| !process.command_line.contains(&token))
    );

    worker.kill();
    belay.gate("token").open();
    worker.restart().await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["summary"],
        "it is [masked]"
    );
    assert_eq!(
        belay.output(&task).await,
        [
            format!("{}[mas", "x".repeat(16380)),
            "it is [masked]".into()
        ]
    );
    assert!(
        any_file_contains(&belay.data_dir, "xxx[masked]")
            && !any_file_contains(&belay.data_dir, &token)
    );
}

#[tokio::test]
async fn an_agent_gets_no_more_permission_than_its_worker_allows() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let config = worker.data_dir.join("worker.toml");
    std::fs::write(
        &config,
        format!(
            "max_permission = \"edits\"\n{}",
            std::fs::read_to_string(&config).unwrap()
        ),
    )
    .unwrap();
    worker.restart().await;
    let outside = belay.scratch.path("outside");
    model.script(
        "",
        [
            Step::shell(&format!("perl -e 'mkdir q({})'", outside.display())),
            Step::say("Refused"),
        ],
    );

    let task = belay.create_task("Reach outside", "coder").await;
    // With the agent's own permission, `all`, nobody would be asked.
    let approval = belay
        .wait_for_item("/approvals", |approval| approval["state"] == "pending")
        .await;
    belay
        .post(
            &format!("/approvals/{}/decide", text(&approval["id"])),
            json!({ "allow": false }),
        )
        .await;
    let call = belay
        .wait_for_item(&format!("/tasks/{task}/activity"), |entry| {
            entry["kind"] == "tool_result"
        })
        .await;
    assert_eq!(call["ok"], false);
    assert!(!outside.exists());
}
