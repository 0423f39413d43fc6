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
async fn a_question_from_the_clis_own_tool_is_an_approval_and_its_answer_reaches_the_model() {
    let (belay, model, _worker) = start_agent_that_needs_approvals().await;
    let options = ["Red", "Blue"].map(|label| json!({ "label": label, "description": label }));
    let question = json!({ "question": "Which colour?", "header": "Colour", "options": options, "multiSelect": false });
    model.script(
        "",
        [
            Step::tool("AskUserQuestion", json!({ "questions": [question] })),
            Step::complete("Done"),
        ],
    );
    let task = belay.create_task("Paint", "coder").await;

    let card = wait_for_approval(&belay).await;
    assert_eq!(
        (&card["choices"], &card["scopes"]),
        (&json!(["Red", "Blue"]), &json!(["once"]))
    );
    belay
        .call("POST", &decide_path(&card), json!({ "allow": true }))
        .await
        .expect_error("invalid_input");
    belay
        .post(
            &decide_path(&card),
            json!({ "allow": true, "answer": "Chartreuse" }),
        )
        .await;
    model.request_with("Chartreuse").await;
    belay.wait_for_task_state(&task, "completed").await;
}
