//! An approval that keeps its agent from other work parks its task, and the decision resumes it.

use super::*;

const TEN_MINUTES: usize = 600;

/// Starts a task that asks to run a command, and returns its key and its approval.
async fn start_waiting_task(model: &Model) -> (FakeClockServer, String, Value) {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let fields = json!({ "permission": "edits" });
    belay
        .cli_agent_with("coder", Cli::Claude, model, fields)
        .await;
    model.script("Tidy up", [Step::complete("Tidied")]);
    model.script("Compute", [bash_step("echo $((6*7000))")]);
    let task = belay.create_task("Compute", "coder").await;
    let approval = wait_for_approval(&belay).await;
    (belay, task, approval)
}

async fn is_parked(belay: &Belay) -> bool {
    belay.list("/approvals").await[0]["parked"] == true
}

#[tokio::test]
async fn after_ten_minutes_the_agent_does_other_work_and_an_allowed_call_is_asked_only_once() {
    let model = Model::start().await;
    let (belay, task, approval) = start_waiting_task(&model).await;
    let other = belay.create_task("Tidy up", "coder").await;
    belay.advance_to(TEN_MINUTES - 1).await;
    assert!(!is_parked(&belay).await);

    belay.advance_to(TEN_MINUTES).await;
    belay.wait_for_task_state(&other, "completed").await;
    belay.restart().await;
    belay
        .wait_for_waiting_reason(&task, "awaiting_approval")
        .await;
    let card = wait_for_approval(&belay).await;
    assert_eq!(
        (&card["id"], &card["parked"]),
        (&approval["id"], &json!(true))
    );

    let call = || bash_step("echo $((6*7000))");
    model.script("Compute", [call(), call(), Step::complete("Done")]);
    belay.cli(&["approval", "allow", &task]).await.ok();
    model.request_with("Make exactly the same call again").await;
    model.request_with("42000").await;

    // The decision was for one call.
    let second = wait_for_approval(&belay).await;
    assert_ne!(second["id"], approval["id"]);
    belay.cli(&["approval", "deny", &task]).await.ok();
    let completed = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(completed["attempts"], 1);
    let runs = belay.cli(&["task", "runs", &task]).await.ok();
    assert_contains(&runs, "The work was parked to wait for an approval.");
    assert_contains(&runs, "The agent reported its result.");
}

#[tokio::test]
async fn an_approval_is_parked_only_once_other_work_waits_and_a_denial_reaches_the_model() {
    let model = Model::start().await;
    let (belay, task, approval) = start_waiting_task(&model).await;
    belay.advance_to(HOUR).await;
    assert!(!is_parked(&belay).await);

    let other = belay.create_task("Tidy up", "coder").await;
    belay.advance_to(HOUR + 60).await;
    belay.wait_for_task_state(&other, "completed").await;
    assert!(is_parked(&belay).await);

    model.script("Compute", [Step::complete("Done")]);
    let denial = json!({ "allow": false, "reason": "Work it out by hand" });
    belay.post(&decide_path(&approval), denial).await;
    model.request_with("Work it out by hand").await;
    let completed = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(completed["attempts"], 1);
}

#[tokio::test]
async fn a_parked_task_that_asks_again_keeps_its_card_until_it_is_canceled() {
    let model = Model::start().await;
    let (belay, task, _) = start_waiting_task(&model).await;
    let other = belay.create_task("Tidy up", "coder").await;
    belay.advance_to(TEN_MINUTES).await;
    belay.wait_for_task_state(&other, "completed").await;

    model.script("Compute", [bash_step("echo $((6*7000))")]);
    belay
        .cli(&["task", "comment", &task, "Any news?"])
        .await
        .ok();
    belay
        .wait_for_item("/approvals", |card| card["parked"] == false)
        .await;
    assert_eq!(belay.list("/approvals").await.len(), 1);

    belay.create_task("Tidy up again", "coder").await;
    belay.advance_to(2 * TEN_MINUTES).await;
    belay
        .wait_until(&format!("/tasks/{task}/runs"), |runs| {
            runs["items"][1]["outcome"] == "waiting_input"
        })
        .await;
    belay.cli(&["task", "cancel", &task]).await.ok();
    assert_eq!(belay.list("/approvals").await[0]["state"], "withdrawn");
    assert!(belay.inbox_items("approval").await.is_empty());
}
