//! Which agents a message wakes, in what order, and what the sender sees meanwhile.

use crate::support::*;

/// Works on a task until its gate opens. In a conversation, replies with the new messages in its
/// prompt.
const ECHO: &str = r#"
    prompt=$(cat)
    [[ $prompt = *'is assigned to you'* ]] && { echo "$prompt"; gate "$BELAY_TASK"; exit; }
    echo "got $(echo "$prompt" | sed -n '/^## New for you/,$p' | grep '^say' | xargs)"
"#;

#[tokio::test]
async fn messages_to_a_busy_agent_merge_into_one_item_that_goes_ahead_of_tasks() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", ECHO).await;
    let first = belay.create_task("First", "coder").await;
    let second = belay.create_task("Second", "coder").await;
    belay.gate(&first).reached().await;

    belay.post("/dms", json!({ "with": "coder" })).await;
    let preview = belay
        .post("/conversations/@coder/preview", json!({ "body": "hi" }))
        .await;
    assert_eq!(
        (
            &preview["wakes"][0]["effect"],
            &preview["wakes"][0]["waiting"]["on"]
        ),
        (&json!("queues"), &json!(first))
    );
    let message = send_message(&belay, "@coder", "say1").await;
    send_message(&belay, "@coder", "say2").await;
    let waiting = &message["deliveries"][0]["waiting"];
    assert_eq!(
        (&waiting["reason"], &waiting["on"]),
        (&json!("behind"), &json!(first))
    );
    let queue: Vec<_> = belay
        .list("/agents/coder/work")
        .await
        .iter()
        .map(|item| text(&item["title"]))
        .collect();
    assert_eq!(queue, ["First", "@owner", "Second"]);

    belay.gate(&first).open();
    belay.gate(&second).reached().await;
    assert_eq!(
        belay.list(&messages_path("@coder")).await.last().unwrap()["body"],
        "got say1 say2"
    );
    wait_for_delivery(&belay, &message, "delivered").await;
}

#[tokio::test]
async fn a_command_agent_gets_messages_sent_during_a_run_in_its_next_run() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", ECHO).await;
    let task = belay.create_task("Do it", "coder").await;
    belay.gate(&task).reached().await;
    send_message(&belay, &task, "say1").await;
    belay.gate(&task).open();

    wait_for_message(&belay, &task, "coder", "got say1").await;
    assert_eq!(
        belay.get(&format!("/tasks/{task}")).await["state"],
        "completed"
    );
}

#[tokio::test]
async fn a_message_to_a_stopped_agent_gets_a_notice_and_waits() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", ECHO).await;
    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;

    let message = send_message(&belay, "@coder", "say1").await;
    assert_eq!(
        message["deliveries"][0]["waiting"]["reason"],
        "agent_stopped"
    );
    assert_eq!(
        wait_for_message(&belay, "@coder", "belay", "coder is stopped").await["kind"],
        "notice"
    );
    belay.post("/agents/coder/start", json!({})).await;
    wait_for_message(&belay, "@coder", "coder", "got say1").await;
}

#[tokio::test]
async fn channel_messages_without_a_mention_and_its_own_messages_do_not_wake_an_agent() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", "echo run >> $SCRATCH/runs; echo 'I am @coder'")
        .await;
    belay
        .post(
            "/channels",
            json!({ "name": "general", "members": ["coder"] }),
        )
        .await;

    assert_eq!(
        send_message(&belay, "#general", "Nice weather").await["deliveries"],
        json!([])
    );
    send_message(&belay, "#general", "Who are you, @coder?").await;
    assert_eq!(
        wait_for_message(&belay, "#general", "coder", "I am").await["deliveries"],
        json!([])
    );
    wait_until_idle(&belay, "coder").await;
    assert_eq!(belay.scratch.read("runs"), "run\n");
}

#[tokio::test]
async fn a_message_in_a_completed_task_resumes_it_in_its_folder_without_using_an_attempt() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "grep '^also' >> notes; echo x >> notes; xargs < notes",
        )
        .await;
    let task = belay.create_task("Do it", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;

    send_message(&belay, &task, "also this").await;
    let done = belay
        .wait_until(&format!("/tasks/{task}"), |task| {
            task["summary"] == "x also this x"
        })
        .await;
    assert_eq!(
        (&done["state"], &done["attempts"]),
        (&json!("completed"), &json!(1))
    );
}

#[tokio::test]
async fn an_agent_that_cannot_answer_says_so_once() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "echo run >> $SCRATCH/runs; echo broken >&2; exit 3",
        )
        .await;
    send_message(&belay, "@coder", "hello").await;

    assert!(
        text(&wait_for_message(&belay, "@coder", "belay", "could not answer").await["body"])
            .contains("broken")
    );
    wait_until_idle(&belay, "coder").await;
    assert_eq!(belay.scratch.read("runs"), "run\n");
}
