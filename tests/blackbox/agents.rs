//! An agent's lifecycle and availability.

use crate::support::*;

#[tokio::test]
async fn an_agent_is_unavailable_while_its_worker_is_offline_and_its_run_continues() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "gate working").await;
    let task = belay.create_task("Do it", "coder").await;
    belay.gate("working").reached().await;
    assert_eq!(belay.get("/agents/coder").await["availability"], "busy");

    worker.kill();
    let agent = belay
        .wait_until("/agents/coder", |agent| {
            agent["availability"] == "unavailable"
        })
        .await;
    assert_eq!(agent["lifecycle"], "running");
    assert_eq!(
        belay.wait_for_waiting_reason(&task, "worker_offline").await["state"],
        "running"
    );
    worker.restart().await;
    belay.gate("working").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
}

#[tokio::test]
async fn an_agent_must_stop_before_it_is_archived_and_its_tasks_are_then_unassigned() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "gate working").await;
    let task = belay.create_task("Do it", "coder").await;
    belay.gate("working").reached().await;
    belay
        .call("POST", "/agents/coder/archive", json!({}))
        .await
        .expect_error("must_stop_first");
    belay
        .call("DELETE", "/agents/coder", Value::Null)
        .await
        .expect_error("must_stop_first");

    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;
    assert_eq!(
        belay.post("/agents/coder/archive", json!({})).await["worker"],
        Value::Null
    );
    assert_eq!(
        belay.wait_for_waiting_reason(&task, "no_assignee").await["state"],
        "open"
    );
    belay
        .call("POST", "/agents/coder/start", json!({}))
        .await
        .expect_error("illegal_transition");
    let again = json!({ "name": "Coder", "worker": worker.name, "runtime": "coder" });
    belay
        .call("POST", "/agents", again.clone())
        .await
        .expect_error("name_taken");

    belay.delete("/agents/coder").await;
    belay.post("/agents", again).await;
    assert_eq!(belay.list("/agents?archived=true").await.len(), 1);
}

#[tokio::test]
async fn an_agent_that_cannot_start_fails_with_the_cause_until_it_is_moved() {
    let belay = Belay::start().await;
    let missing_runtime = json!({ "kind": "claude", "command": ["/nowhere/claude"] });
    let _worker = belay
        .worker("w")
        .runtime("gone", missing_runtime)
        .script("script", "echo fine")
        .start()
        .await;
    let wrong = json!({ "name": "coder", "worker": "w", "runtime": "other" });
    assert!(
        belay
            .call("POST", "/agents", wrong)
            .await
            .expect_error("invalid_input")
            .contains("gone, script")
    );

    belay
        .post(
            "/agents",
            json!({ "name": "coder", "worker": "w", "runtime": "gone" }),
        )
        .await;
    assert!(
        text(&belay.wait_for_agent_state("coder", "failed").await["failure"])
            .contains("/nowhere/claude")
    );
    assert_eq!(belay.list("/attention").await[0]["kind"], "failed_agent");
    let task = belay.create_task("Do it", "coder").await;
    belay.wait_for_waiting_reason(&task, "agent_failed").await;

    belay
        .patch("/agents/coder", json!({ "runtime": "script" }))
        .await;
    belay.post("/agents/coder/start", json!({})).await;
    assert!(
        belay
            .list("/attention")
            .await
            .iter()
            .all(|item| item["kind"] != "failed_agent")
    );
    belay.wait_for_task_state(&task, "completed").await;
}

#[tokio::test]
async fn interrupting_a_program_stops_it_and_its_task_waits_for_instructions() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", "grep 'Go on' || gate working")
        .await;
    belay
        .call("POST", "/agents/coder/interrupt", json!({}))
        .await
        .expect_error("conflict");
    let task = belay.create_task("Do it", "coder").await;
    let program = belay.gate("working").reached_pid().await;

    belay.cli(&["agent", "interrupt", "coder"]).await.ok();
    belay
        .wait_for_waiting_reason(&task, "awaiting_answer")
        .await;
    assert!(!is_alive(program));
    belay
        .cli(&["question", "answer", &task, "Go on"])
        .await
        .ok();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
}
