//! Conversations with the real Claude Code.

use crate::support::*;

/// A shell step whose tool call lasts until the test opens the gate.
fn gated_shell_step(belay: &Belay, gate: &str) -> Step {
    Step::shell(
        belay
            .scratch
            .script(gate, &format!("gate {gate}"))
            .to_str()
            .unwrap(),
    )
}

#[tokio::test]
async fn a_dm_gets_an_answer_and_the_next_one_continues_the_session() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    model.script(
        "",
        [
            Step::shell("echo looking"),
            Step::say("It is 42."),
            Step::say("Quite sure."),
        ],
    );
    let mut events = belay.events().await;

    send_message(&belay, "@coder", "What is the answer?").await;
    wait_for_message(&belay, "@coder", "coder", "It is 42.").await;
    assert_eq!(
        events.next_of("agent.step_changed").await["step"]["agent"],
        "coder"
    );
    wait_until_idle(&belay, "coder").await;
    send_message(&belay, "@coder", "Are you sure?").await;
    wait_for_message(&belay, "@coder", "coder", "Quite sure.").await;

    let second = model.request_with("Are you sure?").await;
    assert_eq!(
        (
            second.count("What is the answer?"),
            second.count("It is 42.")
        ),
        (1, 1)
    );
    assert_eq!(
        belay.list(&messages_path("@coder")).await.len(),
        4,
        "working output stays out of the conversation"
    );
}

#[tokio::test]
async fn a_correction_in_the_middle_of_a_task_reaches_the_next_request() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    model.script(
        "",
        [
            gated_shell_step(&belay, "busy"),
            Step::complete("Used tabs"),
        ],
    );
    let task = belay.create_task("Indent it", "coder").await;
    belay.gate("busy").reached().await;

    let preview = belay
        .post(
            &format!("/conversations/{task}/preview"),
            json!({ "body": "x" }),
        )
        .await;
    assert_eq!(preview["wakes"][0]["effect"], "joins_turn");
    let message = send_message(&belay, &task, "Use tabs, not spaces").await;
    assert_eq!(message["deliveries"][0]["state"], "queued");
    wait_for_acks(&belay).await;
    belay.gate("busy").open();

    assert_eq!(model.request(1).await.count("Use tabs, not spaces"), 1);
    wait_for_delivery(&belay, &message, "delivered").await;
    belay.wait_for_task_state(&task, "completed").await;
}

/// Waits until the worker has acknowledged every command. The API does not expose this.
async fn wait_for_acks(belay: &Belay) {
    let database = rusqlite::Connection::open(belay.data_dir.join("belay.db")).unwrap();
    let pending = || {
        database
            .query_row("SELECT count(*) FROM commands", [], |row| {
                row.get::<_, i64>(0)
            })
            .unwrap()
    };
    eventually("the worker to acknowledge its commands", || pending() == 0).await;
}

#[tokio::test]
async fn messages_during_a_call_at_the_end_of_a_turn_and_during_an_outage_each_arrive_once_in_order()
 {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let ending = ResponseGate::new();
    let outage = ResponseGate::new();
    let steps = [
        gated_shell_step(&belay, "busy"),
        Step::say("First reply").delayed_until(&ending),
        Step::say("Second").delayed_until(&outage),
    ];
    model.script("", steps);

    send_message(&belay, "@coder", "Start").await;
    belay.gate("busy").reached().await;
    for n in 1..=5 {
        send_message(&belay, "@coder", &format!("note-{n}")).await;
    }
    wait_for_acks(&belay).await;
    belay.gate("busy").open();
    ending.reached().await;
    send_message(&belay, "@coder", "note-6").await;
    ending.release();
    outage.reached().await;
    worker.kill();
    let last = send_message(&belay, "@coder", "note-7").await;
    outage.release();
    worker.restart().await;

    wait_for_delivery(&belay, &last, "delivered").await;
    wait_until_idle(&belay, "coder").await;
    let request = model.requests().pop().unwrap();
    let occurrences: Vec<_> = (1..=7)
        .map(|n| format!("note-{n}"))
        .map(|note| (request.count(&note), request.text.find(&note)))
        .collect();
    assert!(
        occurrences.iter().all(|(count, _)| *count == 1) && occurrences.is_sorted(),
        "{occurrences:?}"
    );
}

#[tokio::test]
async fn a_person_can_deliver_a_queued_dm_into_the_running_turn() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    model.script(
        "",
        [gated_shell_step(&belay, "busy"), Step::complete("Done")],
    );
    let task = belay.create_task("Long work", "coder").await;
    belay.gate("busy").reached().await;

    let message = send_message(&belay, "@coder", "Urgent question").await;
    assert_eq!(message["deliveries"][0]["can_deliver_now"], true);
    belay
        .post(
            &format!("/messages/{}/deliver", text(&message["id"])),
            json!({}),
        )
        .await;
    wait_for_acks(&belay).await;
    belay.gate("busy").open();

    let request = model.request(1).await;
    assert_eq!(
        (
            request.count("Urgent question"),
            request.count(&text(&message["conversation"]))
        ),
        (1, 1)
    );
    belay.wait_for_task_state(&task, "completed").await;
    wait_until_idle(&belay, "coder").await;
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request.count("Long work") > 0),
        "the DM needed no run of its own"
    );
}

#[tokio::test]
async fn a_question_frees_the_agent_and_its_answer_resumes_the_same_session() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let ask = Step::belay(
        "request_input",
        json!({ "question": "Which colour?", "choices": ["red", "blue"] }),
    );
    model.script(
        "Paint the shed",
        [
            Step::shell("echo remembered-$((6*7))"),
            ask,
            Step::say("Asked"),
            Step::complete("Blue"),
        ],
    );
    model.script("Mow the lawn", [Step::complete("Mown")]);

    let first = belay.create_task("Paint the shed", "coder").await;
    let second = belay.create_task("Mow the lawn", "coder").await;
    belay.wait_for_task_state(&second, "completed").await;
    belay
        .wait_for_waiting_reason(&first, "awaiting_answer")
        .await;
    let item = belay.wait_for_inbox_item("question").await;
    belay
        .post(
            &format!("/questions/{}/answer", text(&item["question"]["id"])),
            json!({ "answer": "Navy, please" }),
        )
        .await;

    assert_eq!(
        belay.wait_for_task_state(&first, "completed").await["attempts"],
        1
    );
    let resumed = model.request_with("Navy, please").await;
    assert!(resumed.count("remembered-42") > 0 && resumed.count("Mow the lawn") == 0);
}
