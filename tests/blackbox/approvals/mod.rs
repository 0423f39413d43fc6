//! Approvals, approval rules, and who may decide. The tests in `runtimes` show that each CLI
//! requests an approval and receives the decision.

#[cfg(target_os = "linux")]
mod parking;
mod rules;

use crate::support::*;

async fn start_agent_that_needs_approvals() -> (Belay, Model, Worker) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let worker = belay
        .cli_agent_with(
            "coder",
            Cli::Claude,
            &model,
            json!({ "permission": "edits" }),
        )
        .await;
    (belay, model, worker)
}

fn bash_step(code: &str) -> Step {
    Step::shell(&format!("bash -c '{code}'"))
}

async fn wait_for_approval(belay: &Belay) -> Value {
    belay.wait_for_inbox_item("approval").await["approval"].clone()
}

fn decide_path(approval: &Value) -> String {
    format!("/approvals/{}/decide", text(&approval["id"]))
}

#[tokio::test]
async fn an_approval_survives_a_server_kill_and_only_a_person_decides_it() {
    let (belay, model, _worker) = start_agent_that_needs_approvals().await;
    let _other = belay
        .scripted_agent("other", "gate other $BELAY_TOKEN")
        .await;
    belay.create_task("Stand by", "other").await;
    model.script("", [bash_step("echo $((6*7000))"), Step::complete("Done")]);
    let task = belay.create_task("Compute", "coder").await;

    let approval = wait_for_approval(&belay).await;
    belay.restart().await;
    belay
        .wait_for_waiting_reason(&task, "awaiting_approval")
        .await;
    let card = belay
        .list(&format!("/conversations/{task}/messages"))
        .await
        .pop()
        .unwrap();
    assert_eq!(
        (&card["approval"], &approval["argument"]),
        (&approval, &json!("bash -c 'echo $((6*7000))'"))
    );
    let agent = belay.with_token(&belay.gate("other").reached().await);
    agent
        .call("POST", &decide_path(&approval), json!({ "allow": true }))
        .await
        .expect_error("wrong_caller");

    belay.cli(&["approval", "allow", &task]).await.ok();
    model.request_with("42000").await;
    belay
        .call("POST", &decide_path(&approval), json!({ "allow": false }))
        .await
        .expect_error("illegal_transition");
    belay.wait_for_task_state(&task, "completed").await;
}

#[tokio::test]
async fn an_approval_applies_to_its_scope_and_its_rule_can_be_edited() {
    let (belay, model, _worker) = start_agent_that_needs_approvals().await;
    let run = async |steps: Vec<Step>| {
        model.script("", steps.into_iter().chain([Step::complete("Done")]));
        belay.create_task("Compute", "coder").await
    };

    let task = run(vec![bash_step("1"), bash_step("1")]).await;
    belay
        .post(
            &decide_path(&wait_for_approval(&belay).await),
            json!({ "allow": true, "scope": "task" }),
        )
        .await;
    belay.wait_for_task_state(&task, "completed").await;

    let task = run(vec![
        bash_step("1"),
        bash_step("2"),
        Step::shell("bash -c 3 && sh -c 4"),
    ])
    .await;
    belay.cli(&["approval", "list"]).await.ok();
    belay
        .post(
            &decide_path(&wait_for_approval(&belay).await),
            json!({ "allow": true, "scope": "project", "pattern": "bash -c *" }),
        )
        .await;
    let chained_command = wait_for_approval(&belay).await;
    assert_eq!(chained_command["argument"], "bash -c 3 && sh -c 4");
    belay
        .post(
            &decide_path(&chained_command),
            json!({ "allow": false, "reason": "No other shells" }),
        )
        .await;
    model.request_with("No other shells").await;
    belay.wait_for_task_state(&task, "completed").await;

    let rule = belay.list("/projects/default/rules").await.pop().unwrap();
    belay
        .cli(&["rule", "edit", &text(&rule["id"]), "bash -c '5'"])
        .await
        .ok();
    let task = run(vec![bash_step("5"), bash_step("6")]).await;
    assert_eq!(wait_for_approval(&belay).await["argument"], "bash -c '6'");

    belay
        .post(&format!("/tasks/{task}/cancel"), json!({}))
        .await;
    assert_eq!(belay.list("/approvals").await[0]["state"], "withdrawn");
    assert!(
        belay
            .list("/attention")
            .await
            .iter()
            .all(|item| item["kind"] != "approval")
    );
}

#[tokio::test]
async fn a_question_from_the_clis_own_tool_is_answered_like_any_other() {
    let (belay, model, _worker) = start_agent_that_needs_approvals().await;
    let options = ["Red", "Blue"].map(|label| json!({ "label": label, "description": label }));
    let questions = ["Walls?", "Doors?", "Roof?"].map(|question| {
        json!({ "question": question, "header": "Colour", "options": options, "multiSelect": false })
    });
    model.script(
        "",
        [
            Step::tool("AskUserQuestion", json!({ "questions": questions })),
            Step::complete("Done"),
            Step::say("It is painted."),
            Step::say("Because you chose them."),
        ],
    );
    let task = belay.create_task("Paint", "coder").await;
    let wait_for_question = async |question: &str| {
        let is_asked = |item: &Value| item["approval"]["question"] == question;
        let item = belay.wait_for_item("/attention", is_asked).await;
        assert_eq!(item["kind"], "question");
        assert_eq!(item["question"]["choices"], json!(["Red", "Blue"]));
        assert_eq!(belay.list("/attention").await.len(), 1);
        item["approval"].clone()
    };

    wait_for_question("Walls?").await;
    belay
        .cli(&["question", "answer", &task, "Ochre"])
        .await
        .ok();
    wait_for_question("Doors?").await;
    send_message(&belay, &task, "Vermilion").await;
    let path = decide_path(&wait_for_question("Roof?").await);
    belay
        .call("POST", &path, json!({ "allow": true }))
        .await
        .expect_error("invalid_input");
    belay
        .post(&path, json!({ "allow": true, "answer": "Chartreuse" }))
        .await;

    let request = model.request_with("Chartreuse").await;
    assert_eq!((request.count("Ochre"), request.count("Vermilion")), (1, 1));
    belay.wait_for_task_state(&task, "completed").await;
    let asked = wait_for_message(&belay, &task, "coder", "Roof?").await;
    assert_eq!(asked["question"]["answer"], "Chartreuse");

    // The same session answers a question in turn, and needs no tool to leave the task completed.
    wait_until_idle(&belay, "coder").await;
    send_message(&belay, &task, "Why those colours?").await;
    wait_for_message(&belay, &task, "coder", "Because you chose them.").await;
    assert!(
        model
            .request_with("Why those colours?")
            .await
            .count("AskUserQuestion")
            > 0
    );
    let is_answered = |task: &Value| task["follow_up_pending"] == false;
    let task = belay
        .wait_until(&format!("/tasks/{task}"), is_answered)
        .await;
    assert_eq!(
        (&task["state"], &task["summary"]),
        (&json!("completed"), &json!("Done"))
    );
}
