//! Cards, rules and who may decide. The suite of runtimes shows that each CLI asks and hears the answer.

use crate::support::*;

async fn asking_agent() -> (Belay, Model, Worker) {
    let (belay, model) = (Belay::start().await, Model::start().await);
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

fn script(code: &str) -> Step {
    Step::shell(&format!("bash -c '{code}'"))
}

async fn pending(belay: &Belay) -> Value {
    belay.wait_for_inbox_item("approval").await["approval"].clone()
}

fn decide(approval: &Value) -> String {
    format!("/approvals/{}/decide", text(&approval["id"]))
}

#[tokio::test]
async fn an_approval_is_a_card_that_outlasts_a_server_kill_and_only_a_person_decides() {
    let (belay, model, _worker) = asking_agent().await;
    let _other = belay
        .scripted_agent("other", "gate other $BELAY_TOKEN")
        .await;
    belay.create_task("Stand by", "other").await;
    model.script("", [script("echo $((6*7000))"), Step::complete("Done")]);
    let task = belay.create_task("Compute", "coder").await;

    let approval = pending(&belay).await;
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
        .call("POST", &decide(&approval), json!({ "allow": true }))
        .await
        .expect_error("wrong_caller");

    belay.cli(&["approval", "allow", &task]).await.ok();
    model.request_with("42000").await;
    belay
        .call("POST", &decide(&approval), json!({ "allow": false }))
        .await
        .expect_error("illegal_transition");
    belay.wait_for_task_state(&task, "completed").await;
}

#[tokio::test]
async fn an_allowance_reaches_as_far_as_it_was_given_and_its_rule_can_be_edited() {
    let (belay, model, _worker) = asking_agent().await;
    let run = async |steps: Vec<Step>| {
        model.script("", steps.into_iter().chain([Step::complete("Done")]));
        belay.create_task("Compute", "coder").await
    };

    let task = run(vec![script("1"), script("1")]).await;
    belay
        .post(
            &decide(&pending(&belay).await),
            json!({ "allow": true, "scope": "task" }),
        )
        .await;
    belay.wait_for_task_state(&task, "completed").await;

    let task = run(vec![
        script("1"),
        script("2"),
        Step::shell("bash -c 3 && sh -c 4"),
    ])
    .await;
    belay.cli(&["approval", "list"]).await.ok();
    belay
        .post(
            &decide(&pending(&belay).await),
            json!({ "allow": true, "scope": "project", "pattern": "bash -c *" }),
        )
        .await;
    let stowaway = pending(&belay).await;
    assert_eq!(stowaway["argument"], "bash -c 3 && sh -c 4");
    belay
        .post(
            &decide(&stowaway),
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
    let task = run(vec![script("5"), script("6")]).await;
    assert_eq!(pending(&belay).await["argument"], "bash -c '6'");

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
async fn the_clis_own_question_is_a_card_and_its_answer_reaches_the_model() {
    let (belay, model, _worker) = asking_agent().await;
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

    let card = pending(&belay).await;
    assert_eq!(
        (&card["choices"], &card["scopes"]),
        (&json!(["Red", "Blue"]), &json!(["once"]))
    );
    belay
        .call("POST", &decide(&card), json!({ "allow": true }))
        .await
        .expect_error("invalid_input");
    belay
        .post(
            &decide(&card),
            json!({ "allow": true, "answer": "Chartreuse" }),
        )
        .await;
    model.request_with("Chartreuse").await;
    belay.wait_for_task_state(&task, "completed").await;
}
