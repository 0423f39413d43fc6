//! Work that is parked until an answer arrives or other tasks finish.

use crate::support::*;

const ASKING_SCRIPT: &str = r#"
    answer=$(sed -n '/^## New for you/,$p' | grep -v '^[<#W]' | xargs)
    [ -n "$answer" ] && exec echo "chose $answer"
    belay api request_input question='Which one?' choices=red choices=blue
"#;

async fn wait_for_question(belay: &Belay) -> Value {
    belay.wait_for_inbox_item("question").await
}

#[tokio::test]
async fn a_plain_reply_in_the_thread_answers_the_question() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", ASKING_SCRIPT).await;
    let task = belay.create_task("Paint it", "coder").await;
    belay
        .wait_for_waiting_reason(&task, "awaiting_answer")
        .await;
    let item = wait_for_question(&belay).await;
    assert_eq!(
        (&item["task"], &item["question"]["choices"]),
        (&json!(task), &json!(["red", "blue"]))
    );

    send_message(&belay, &task, "green").await;
    let done = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(
        (&done["summary"], &done["attempts"]),
        (&json!("chose green"), &json!(1))
    );
    let question = &belay
        .get(&format!("/messages/{}", text(&item["message"])))
        .await["question"];
    assert_eq!(
        (&question["answer"], &question["answered_by"]),
        (&json!("green"), &json!("owner"))
    );
    let answer_path = format!("/questions/{}/answer", text(&question["id"]));
    belay
        .call("POST", &answer_path, json!({ "answer": "red" }))
        .await
        .expect_error("conflict");
}

#[tokio::test]
async fn an_answer_that_comes_before_the_run_has_exited_is_not_lost() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", &format!("{ASKING_SCRIPT}\ngate asked"))
        .await;
    let task = belay.create_task("Paint it", "coder").await;
    belay.gate("asked").reached().await;

    let question = text(&wait_for_question(&belay).await["question"]["id"]);
    belay
        .post(
            &format!("/questions/{question}/answer"),
            json!({ "answer": "blue" }),
        )
        .await;
    belay.gate("asked").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["summary"],
        "chose blue"
    );
}

#[tokio::test]
async fn canceling_a_task_withdraws_its_question() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", ASKING_SCRIPT).await;
    let task = belay.create_task("Paint it", "coder").await;
    belay
        .wait_for_waiting_reason(&task, "awaiting_answer")
        .await;
    let message = text(&wait_for_question(&belay).await["message"]);

    belay
        .post(&format!("/tasks/{task}/cancel"), json!({}))
        .await;
    assert_eq!(belay.list("/attention").await.len(), 0);
    assert_eq!(
        belay.get(&format!("/messages/{message}")).await["question"]["state"],
        "withdrawn"
    );
}

/// A lead that delegates and reports the result, and a coder, on a worker with one slot.
async fn start_lead_and_coder(belay: &Belay, coder: &str) -> Worker {
    let lead = r#"
        result=$(grep -A2 '^### T' | xargs)
        [ -n "$result" ] && exec echo "report: $result"
        key=$(belay task create Errand --assignee coder --json | sed -n 's/.*"key": *"\([^"]*\)".*/\1/p')
        belay api wait_for_tasks tasks="$key" > /dev/null
    "#;
    let worker = belay
        .worker("small")
        .set("slots", 1)
        .script("lead", lead)
        .script("coder", coder)
        .start()
        .await;
    for name in ["lead", "coder"] {
        belay.create_agent(name, &worker.name, name).await;
    }
    worker
}

#[tokio::test]
async fn an_agent_that_delegates_from_a_dm_reports_back_there_even_with_one_slot() {
    let belay = Belay::start().await;
    let _worker = start_lead_and_coder(&belay, "echo forty-two").await;
    send_message(&belay, "@lead", "Find it out").await;
    wait_for_message(
        &belay,
        "@lead",
        "lead",
        "report: ### T1 is completed: Errand forty-two",
    )
    .await;
}

#[tokio::test]
async fn an_agent_that_delegates_from_a_task_is_woken_when_the_delegated_task_is_blocked() {
    let belay = Belay::start().await;
    let _worker = start_lead_and_coder(
        &belay,
        "gate errand; belay api block_task reason='No network'",
    )
    .await;
    let task = belay.create_task("Find it out", "lead").await;
    assert_eq!(
        belay.wait_for_waiting_reason(&task, "awaiting_tasks").await["waiting"]["on"],
        "T2"
    );

    belay.gate("errand").open();
    let done = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(
        done["summary"],
        "report: ### T2 is blocked: Errand No network"
    );
}

#[tokio::test]
async fn two_tasks_cannot_wait_for_each_other() {
    let belay = Belay::start().await;
    let _worker =
        start_lead_and_coder(&belay, "belay api wait_for_tasks tasks=T1 2>&1 | head -1").await;
    let task = belay.create_task("Find it out", "lead").await;
    assert!(
        text(&belay.wait_for_task_state(&task, "completed").await["summary"])
            .contains("neither could end")
    );
}

#[tokio::test]
async fn a_question_between_two_agents_reaches_their_owner_and_nobody_else() {
    let belay = Belay::start().await;
    let _ann = belay
        .scripted_agent(
            "ann",
            r#"[ -z "$BELAY_TASK" ] || belay api post_message conversation=@bob body=yours"#,
        )
        .await;
    let _bob = belay
        .scripted_agent(
            "bob",
            "belay api request_input question='Which one?' > /dev/null",
        )
        .await;
    let alice = belay.add_member("alice").await;
    belay.create_task("Ask bob", "ann").await;

    let item = wait_for_question(&belay).await;
    assert_eq!(item["agent"], "bob");
    assert!(alice.list("/attention?kind=question").await.is_empty());
    belay
        .post(
            &format!("/questions/{}/answer", text(&item["question"]["id"])),
            json!({ "answer": "red" }),
        )
        .await;
}
