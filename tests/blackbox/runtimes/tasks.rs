//! Tasks that succeed, with every CLI.

use super::{Fixture, count_runs, tool_calls};
use crate::support::*;

test_with_every_cli!(
    a_task_is_done_with_the_clis_tools_and_belays,
    a_message_joins_the_running_turn_as_plain_text,
    the_same_process_finishes_though_server_and_worker_are_killed,
);

async fn a_task_is_done_with_the_clis_tools_and_belays(cli: Cli) {
    let (configured, requested) = match cli {
        Cli::Claude => ("claude-opus-5-6", "claude-opus-5-6"),
        Cli::Codex => ("gpt-5.5", "gpt-5.5"),
        Cli::Opencode => ("scripted/glm-4.6", "glm-4.6"),
    };
    let fixture = Fixture::start_with(cli, json!({"model": configured})).await;
    assert!(
        fixture.model.requests().is_empty(),
        "starting an agent makes no model call"
    );
    let mut events = fixture.belay.events().await;
    let writing = ResponseGate::new();
    let steps = [
        Step::write("spout.txt", "no more drips\n"),
        Step::shell("tr a-z A-Z < spout.txt"),
        Step::shell("exit 3"),
        Step::belay("post_task_message", json!({"body": "It was the washer."})),
        Step::complete("Mended"),
        Step::say("All done.").paused_until(&writing),
    ];
    fixture.model.script("", steps);
    let image = fixture.belay.upload_image().await;
    let task = json!({"title": "Mend the kettle", "assignee": "coder", "attachments": [image]});
    let key = text(&fixture.belay.post("/tasks", task).await["key"]);
    let partial = events.next_of("agent.partial_reply").await;
    assert_eq!(text(&partial["text"]).trim(), "All");
    writing.release();
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(
        (&task["summary"], &task["attempts"]),
        (&json!("Mended"), &json!(1))
    );
    assert!(
        fixture
            .agent_messages(&key)
            .await
            .contains(&"It was the washer.".to_owned())
    );
    fixture.assert_usage(&task, 6);

    let requests = fixture.model.requests();
    assert_eq!(requests.len(), 6);
    assert_eq!(requests[0].body["model"], requested);
    assert_eq!(
        (
            requests[0].count("agent:coder"),
            requests[0].count("Mend the kettle")
        ),
        (1, 1)
    );
    for tool in [
        "complete_task",
        "block_task",
        "post_task_message",
        "request_input",
        "create_task",
    ] {
        assert!(
            requests[0].tools().contains(&cli.tool_name("belay", tool)),
            "{tool} in {:?}",
            requests[0].tools()
        );
    }
    let max_tool_bytes = if cli == Cli::Opencode { 16_000 } else { 8000 };
    let tool_bytes = requests[0].belay_tool_bytes();
    assert!((1000..max_tool_bytes).contains(&tool_bytes), "{tool_bytes}");
    assert_eq!(requests[0].count_images(), 1);
    assert_eq!(requests[2].count("NO MORE DRIPS"), 1);

    let activity = fixture.belay.activity(&key).await;
    let write = if cli == Cli::Claude {
        "Write: spout.txt"
    } else {
        "Edit: spout.txt"
    };
    let expected = [
        (write, true),
        ("Bash: tr a-z A-Z < spout.txt", true),
        ("Bash: exit 3", false),
        ("post_task_message: It was the washer.", true),
        ("complete_task: Mended", true),
    ];
    assert_eq!(
        tool_calls(&activity),
        expected.map(|(call, ok)| (call.to_owned(), ok))
    );
    let edit = activity
        .iter()
        .find(|entry| entry["detail_language"] == "diff")
        .unwrap();
    assert!(
        text(&edit["detail"]).ends_with("\n+no more drips\n"),
        "{edit}"
    );
    let last = activity
        .iter()
        .rfind(|entry| entry["kind"] != "status")
        .unwrap();
    assert_eq!(
        (&last["kind"], &last["text"]),
        (&json!("text"), &json!("All done."))
    );
    assert_eq!(fixture.cli_pids(), [0; 0], "the CLI exits with its work");
}

async fn a_message_joins_the_running_turn_as_plain_text(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let private = fixture.belay.scratch.path("private.txt");
    std::fs::write(&private, "the private words").unwrap();
    let correction = format!("/clear and see @{} instead", private.display());
    fixture.model.script(
        &correction,
        [Step::complete("Corrected"), Step::say("Done.").forever()],
    );
    // Until the message has arrived, the model keeps its turn going.
    let key = fixture
        .start_task([
            fixture.gated_shell_step("midway"),
            Step::shell("sleep 0.2").forever(),
        ])
        .await;
    fixture.belay.gate("midway").reached().await;
    let message = fixture.post(&key, &correction).await;
    fixture.belay.gate("midway").open();
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(
        (
            &task["summary"],
            count_runs(&fixture.belay.activity(&key).await)
        ),
        (&json!("Corrected"), 1)
    );
    let message = fixture
        .belay
        .get(&format!("/messages/{}", text(&message["id"])))
        .await;
    assert_eq!(message["deliveries"][0]["state"], "delivered");
    let last = fixture.model.requests().pop().unwrap();
    assert_eq!(
        (last.count(&correction), last.count("the private words")),
        (1, 0)
    );
    assert!(
        last.count("This task is assigned to you") == 1,
        "the session was not cleared"
    );
}

/// Between the kills, the model calls one of Belay's tools while the server is down.
async fn the_same_process_finishes_though_server_and_worker_are_killed(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let belay = &fixture.belay;
    let worker = &fixture.worker;
    let mut steps = Vec::new();
    let orders =
        ["server first", "worker first", "together"].map(|order| (order, ResponseGate::new()));
    for (order, response_gate) in &orders {
        steps.push(
            Step::belay("post_task_message", json!({"body": order})).delayed_until(response_gate),
        );
    }
    let key = fixture
        .start_task(
            steps
                .into_iter()
                .chain([Step::complete("Survived"), Step::say("Phew.")]),
        )
        .await;

    let mut seen = Vec::new();
    for (order, response_gate) in &orders {
        response_gate.reached().await;
        seen.push(fixture.cli_pids());
        if *order == "worker first" {
            worker.kill();
            belay.wait_for_worker_status(&worker.name, "offline").await;
        }
        belay.kill();
        if *order == "together" {
            worker.kill();
        }
        response_gate.release();
        eventually("the tool call to be journalled", || {
            any_file_contains(&worker.data_dir.join("lanes"), order)
        })
        .await;
        if *order != "together" {
            worker.respawn();
        }
        belay.restart().await;
        if *order != "worker first" {
            worker.respawn();
        }
    }
    let task = belay.wait_for_task_state(&key, "completed").await;

    assert!(
        seen[0].len() == 1 && seen.iter().all(|clis| *clis == seen[0]),
        "{seen:?}"
    );
    assert_eq!(task["attempts"], 1);
    assert_eq!(
        fixture.agent_messages(&key).await[..3],
        ["server first", "worker first", "together"]
    );
    let activity = belay.activity(&key).await;
    // Four calls with their results, the final reply, and the context usage.
    assert_eq!(
        (count_runs(&activity), activity.len()),
        (1, 10),
        "{activity:#?}"
    );
    assert!(
        tool_calls(&activity).iter().all(|(_, ok)| *ok),
        "the model never sees the outage"
    );
    assert_eq!(fixture.model.requests().len(), 5);
    assert_eq!(
        fixture
            .model
            .request(4)
            .await
            .count("This task is assigned to you"),
        1
    );
    fixture.assert_usage(&task, 5);
}

/// Under another name, opencode gets only the features that ACP guarantees.
#[tokio::test]
async fn any_acp_agent_gets_its_instructions_first_and_a_message_after_its_turn() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let response_gate = ResponseGate::new();
    let mut runtime = Cli::Opencode.runtime(&belay.scratch, &model);
    let renamed = format!(
        r#"{} acp --pure | sed -u 's/"name":"OpenCode"/"name":"Other"/'"#,
        runtime["command"][0]
    );
    runtime["command"] = json!([belay.scratch.script("other", &renamed)]);
    let _worker = belay.worker("w").runtime("other", runtime).start().await;
    belay.create_agent("coder", "w", "other").await;
    belay
        .create_skill("descaling", "For furred kettles", "Use vinegar.")
        .await;
    belay
        .patch("/agents/coder", json!({"skills": ["descaling"]}))
        .await;
    model.script("Use the red one", [Step::complete("Red it is")]);
    model.script(
        "",
        [
            Step::belay("get_my_work", json!({})).delayed_until(&response_gate),
            Step::say("A blue washer, then.").delayed_until(&response_gate),
        ],
    );

    let key = belay.create_task("Mend the kettle", "coder").await;
    response_gate.reached().await;
    belay
        .post(
            &format!("/tasks/{key}/messages"),
            json!({"body": "Use the red one"}),
        )
        .await;
    response_gate.release();
    assert_eq!(
        belay.wait_for_task_state(&key, "completed").await["summary"],
        "Red it is"
    );

    let messages = model.request(0).await.body["messages"].clone();
    let prompt = messages.as_array().unwrap().last().unwrap().to_string();
    assert!(
        prompt.contains("You are coder")
            && prompt.contains("/descaling/SKILL.md: For furred kettles"),
        "{prompt}"
    );
    assert_eq!(
        model
            .request_with("Use the red one")
            .await
            .count("A blue washer"),
        1
    );
}
