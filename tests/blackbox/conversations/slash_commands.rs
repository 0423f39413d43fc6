//! Slash commands, which the server answers itself.

use crate::support::*;

async fn run_command(caller: &Api, conversation: &str, command: &str) -> String {
    let answer = send_message(caller, conversation, command).await;
    assert_eq!(
        (&answer["kind"], &answer["author"]),
        (&json!("command"), &json!("belay"))
    );
    text(&answer["body"])
}

async fn run_failing_command(
    caller: &Api,
    conversation: &str,
    command: &str,
    code: &str,
) -> String {
    caller
        .call(
            "POST",
            &messages_path(conversation),
            json!({ "body": command }),
        )
        .await
        .expect_error(code)
}

#[tokio::test]
async fn slash_commands_control_a_task_from_its_thread_and_reach_no_agent() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    let alice = belay.add_member("alice").await;
    belay.post("/tasks", json!({ "title": "Mend it" })).await;
    let help = belay.cli(&["message", "send", "T1", "/help"]).await.ok();
    let offered = belay.get("/conversations/T1/commands").await["items"].clone();
    assert_eq!(
        offered
            .as_array()
            .unwrap()
            .iter()
            .filter(|command| help.contains(&format!("`/{}", text(&command["name"]))))
            .count(),
        8
    );
    assert_contains(
        &run_command(&alice, "T1", "/status").await,
        "T1 is open, and assigned to nobody",
    );

    run_failing_command(&belay, "T1", "/assign", "invalid_input").await;
    run_failing_command(&belay, "T1", "/stop", "conflict").await;
    run_failing_command(&alice, "T1", "/assign @coder", "forbidden").await;
    assert_eq!(
        belay.list(&messages_path("T1")).await.len(),
        4,
        "a failed command posts nothing"
    );
    run_command(&belay, "T1", "/assign @coder").await;
    let (run, prompt) = belay.next_paused_run().await;
    assert_not_contains(&prompt, "/status");
    assert_contains(
        &run_command(&belay, "T1", "/status").await,
        "coder is working here",
    );
    assert_eq!(send_message(&run, "T1", "/stop").await["kind"], "text");
    for command in ["/stop", "/new", "/compact", "/retry", "/reflect"] {
        run_failing_command(&alice, "T1", command, "forbidden").await;
    }

    assert_eq!(run_command(&belay, "T1", "/stop").await, "Stopped coder.");
    belay.wait_for_waiting_reason("T1", "awaiting_answer").await;
    assert_contains(
        &run_command(&belay, "T1", "/status").await,
        "the answer to a question",
    );
    belay
        .post("/tasks/T1/block", json!({ "reason": "No parts" }))
        .await;
    assert_contains(&run_command(&belay, "T1", "/retry").await, "tried again");
    assert_contains(
        &belay.next_paused_run().await.1,
        "a person has unblocked it",
    );
}

#[tokio::test]
async fn unknown_commands_stay_text_and_a_message_can_be_stopped_and_retried() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    send_message(&belay, "@coder", "/deploy now").await;
    assert_contains(&belay.next_paused_run().await.1, "/deploy now");
    for plain in ["/status of the build is what?", " /status", "/statusline"] {
        assert_eq!(send_message(&belay, "@coder", plain).await["kind"], "text");
    }
    assert_eq!(
        belay
            .post(
                "/conversations/@coder/preview",
                json!({ "body": "/status" })
            )
            .await["wakes"],
        json!([])
    );

    belay.post("/channels", json!({ "name": "dev" })).await;
    assert_contains(
        &run_failing_command(&belay, "#dev", "/new", "conflict").await,
        "Name one",
    );
    let queued = send_message(&belay, "#dev", "@coder Count the spoons").await;
    assert_contains(
        &run_command(&belay, "#dev", "/status").await,
        "behind other work",
    );
    run_command(&belay, "#dev", "/stop").await;
    assert_eq!(
        belay
            .get(&format!("/messages/{}", text(&queued["id"])))
            .await["deliveries"][0]["state"],
        "dropped"
    );
    assert_contains(
        &run_command(&belay, "#dev", "/retry").await,
        "last message again",
    );
    belay.gate("paused").open();
    assert_contains(
        &belay.next_paused_run().await.1,
        "New for you\n\n<message from=\"owner\">\n@coder Count the spoons",
    );
}
