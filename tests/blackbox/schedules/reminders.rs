//! Reminders, with which an agent wakes itself.

use super::*;

#[tokio::test]
async fn a_reminder_fires_once_across_a_server_restart_and_resumes_the_session() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let remind = Step::belay(
        "set_reminder",
        json!({ "text": "Look at the build", "in_seconds": 1800 }),
    );
    model.script(
        "",
        [
            remind,
            Step::say("I will look later."),
            Step::complete("It is green"),
        ],
    );
    let task = belay.create_task("Watch the build", "coder").await;
    belay
        .wait_for_waiting_reason(&task, "awaiting_reminder")
        .await;
    assert_contains(
        &belay.cli(&["reminder", "list"]).await.ok(),
        "Look at the build",
    );

    restart_with_overdue_timers(&belay, "reminder", 1).await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    belay.restart().await;
    wait_until_idle(&belay, "coder").await;

    let last = model.requests().pop().unwrap();
    assert_eq!(
        (
            last.count("The reminder that you set is due"),
            last.count("I will look later.")
        ),
        (1, 1)
    );
    let thread = belay.list(&messages_path(&task)).await;
    assert_eq!(
        thread
            .iter()
            .filter(|message| text(&message["body"]).contains("is due"))
            .count(),
        1
    );
    assert!(belay.list("/reminders").await.is_empty());
}

#[tokio::test]
async fn reminders_use_the_wake_budget_and_a_canceled_one_leaves_no_task_waiting() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    let task = belay.create_task("Wait a while", "coder").await;
    let (run, _) = belay.next_paused_run().await;
    let later = json!({ "text": "Later", "in_seconds": 1800 });
    for wrong in [
        json!({ "text": "x" }),
        json!({ "text": "x", "at": "2020-01-01T00:00:00Z" }),
    ] {
        run.call("POST", "/reminders", wrong)
            .await
            .expect_error("invalid_input");
    }
    for _ in 0..24 {
        run.delete(&format!(
            "/reminders/{}",
            text(&run.post("/reminders", later.clone()).await["id"])
        ))
        .await;
    }
    let last = text(&run.post("/reminders", later.clone()).await["id"]);
    assert_contains(
        &run.call("POST", "/reminders", later.clone())
            .await
            .expect_error("conflict"),
        "request_input",
    );
    belay.gate("paused").open();
    belay
        .wait_for_waiting_reason(&task, "awaiting_reminder")
        .await;

    belay
        .add_member("alice")
        .await
        .call("DELETE", &format!("/reminders/{last}"), Value::Null)
        .await
        .expect_error("forbidden");
    belay.cli(&["reminder", "cancel", &last]).await.ok();
    let (run, prompt) = belay.next_paused_run().await;
    assert_contains(&prompt, "was canceled");

    send_message(&belay, &task, "Go on waiting").await;
    run.post("/reminders", later).await;
    belay
        .post(&format!("/tasks/{task}/cancel"), json!({}))
        .await;
    belay
        .wait_until("/reminders", |page| page["items"] == json!([]))
        .await;
}
