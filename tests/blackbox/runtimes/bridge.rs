//! Whom a run's MCP bridge acts as, and what happens if the agent never connects to it.

use crate::support::*;

const STAND_IN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/blackbox/runtimes/acp_stand_in.mjs"
);

/// Gives a task to the stand-in, on a machine where the owner is logged in.
async fn start_task(mode: &str) -> (Belay, Worker, String) {
    let belay = Belay::start().await;
    let login = json!({"url": belay.url, "token": belay.token});
    for folder in ["home/.config", "home/Library/Application Support"] {
        let folder = belay.scratch.path(folder).join("belay");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("login.json"), login.to_string()).unwrap();
    }
    run(belay.scratch.belay(&["task", "list"])).await.ok();

    let command = json!(["node", STAND_IN, mode, belay.scratch.path("agent.log")]);
    let runtime = json!({"kind": "acp", "command": command});
    let worker = belay.worker("w").runtime("other", runtime).start().await;
    belay.create_agent("coder", "w", "other").await;
    let key = belay.create_task("Mend the kettle", "coder").await;
    (belay, worker, key)
}

#[tokio::test]
async fn the_bridge_acts_as_the_agent_though_it_inherits_no_variables() {
    let (belay, worker, key) = start_task("clients").await;
    belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(belay.get("/tasks/T2").await["creator"], "coder");
    let turn: Value = serde_json::from_str(&belay.scratch.read("agent.log")).unwrap();
    let tools = turn["tools"].as_array().unwrap();
    assert!(tools.contains(&json!("get_my_work")) && !tools.contains(&json!("merge_task")));

    let token = text(&turn["token"]);
    eventually("the token to be deleted with the run", || {
        !any_file_contains(&worker.data_dir, &token)
    })
    .await;
    assert!(!any_file_contains(&belay.scratch.path("logs"), &token));
}

#[tokio::test]
async fn the_users_own_belay_server_does_not_act_as_the_user_inside_a_run() {
    let (belay, _worker, key) = start_task("users").await;
    belay.wait_for_task_state(&key, "blocked").await;

    assert_eq!(belay.list("/tasks").await.len(), 1);
    eventually("the refusal", || {
        let log = belay.scratch.read("agent.log");
        log.contains("A person's login is never used")
    })
    .await;
}

#[tokio::test]
async fn a_run_whose_bridge_never_connected_fails_once_with_that_reason() {
    let (belay, _worker, key) = start_task("none").await;
    let task = belay.wait_for_task_state(&key, "blocked").await;

    assert!(
        task.to_string()
            .contains("never connected to Belay's MCP server"),
        "{task}"
    );
    assert_eq!(belay.scratch.read("agent.log").lines().count(), 1, "turns");
}

#[tokio::test]
async fn a_bridge_applies_the_runs_network_file_and_needs_its_settings() {
    let belay = Belay::start().await;
    let scratch = belay.scratch.path("run");
    std::fs::create_dir(&scratch).unwrap();
    let bridge = || belay.command(&["mcp", "--run", scratch.to_str().unwrap()]);
    let refusal = run(bridge()).await.stderr;
    assert!(refusal.contains("bridge.json does not exist"), "{refusal}");

    let variables = json!({"BELAY_URL": belay.url, "BELAY_TOKEN": "unused"});
    let settings = json!({"run": "any", "folder": scratch, "variables": variables});
    std::fs::write(scratch.join("bridge.json"), settings.to_string()).unwrap();
    for (network, error) in [
        (json!({"BELAY_URL": "nonsense"}), "`nonsense` is not a URL"),
        (json!({"BELAY_TOKEN": null}), "login is never used"),
    ] {
        std::fs::write(scratch.join("network.json"), network.to_string()).unwrap();
        let refusal = run(bridge()).await.stderr;
        assert!(refusal.contains(error), "{refusal}");
    }
}

#[tokio::test]
async fn a_resume_that_alone_is_refused_for_its_login_starts_a_new_session() {
    let (belay, _worker, key) = start_task("clients").await;
    belay.wait_for_task_state(&key, "completed").await;
    let rejection = json!({"reason": "It still drips"});
    belay.post(&format!("/tasks/{key}/reject"), rejection).await;

    belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(belay.scratch.read("agent.log").lines().count(), 2, "turns");
}
