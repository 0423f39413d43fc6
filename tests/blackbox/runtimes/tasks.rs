//! What every CLI can do when all goes well.

use super::{Fixture, calls, runs};
use crate::support::*;

with_every_cli!(
    a_task_is_done_with_the_clis_tools_and_ours,
    a_message_joins_the_running_turn_as_plain_text,
    the_same_process_finishes_though_server_and_worker_are_killed,
);

async fn a_task_is_done_with_the_clis_tools_and_ours(cli: Cli) {
    let (asked, requested) = match cli {
        Cli::Claude => ("claude-opus-5-6", "claude-opus-5-6"),
        Cli::Codex => ("gpt-5.5", "gpt-5.5"),
        Cli::Opencode => ("scripted/glm-4.6", "glm-4.6"),
    };
    let fixture = Fixture::start_with(cli, json!({"model": asked})).await;
    assert!(
        fixture.model.requests().is_empty(),
        "starting an agent makes no model call"
    );
    let (mut events, writing) = (fixture.belay.events().await, ResponseGate::new());
    let steps = [
        Step::write("spout.txt", "no more drips\n"),
        Step::shell("tr a-z A-Z < spout.txt"),
        Step::shell("exit 3"),
        Step::belay("post_task_message", json!({"body": "It was the washer."})),
        Step::complete("Mended"),
        Step::say("All done.").paused_until(&writing),
    ];
    let key = fixture.start_task(steps).await;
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
            .said(&key)
            .await
            .contains(&"It was the washer.".to_owned())
    );
    fixture.assert_used(&task, 6);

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
        calls(&activity),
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
    assert_eq!(fixture.clis(), [0; 0], "the CLI exits with its work");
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
        .start_task([fixture.gated("midway"), Step::shell("sleep 0.2").forever()])
        .await;
    fixture.belay.gate("midway").reached().await;
    let message = fixture.post(&key, &correction).await;
    fixture.belay.gate("midway").open();
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(
        (&task["summary"], runs(&fixture.belay.activity(&key).await)),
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

/// Between the kills, the model calls one of our tools while there is no server to answer.
async fn the_same_process_finishes_though_server_and_worker_are_killed(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let (belay, worker) = (&fixture.belay, &fixture.worker);
    let mut steps = Vec::new();
    let orders =
        ["server first", "worker first", "together"].map(|order| (order, ResponseGate::new()));
    for (order, hold) in &orders {
        steps.push(Step::belay("post_task_message", json!({"body": order})).delayed_until(hold));
    }
    let key = fixture
        .start_task(
            steps
                .into_iter()
                .chain([Step::complete("Survived"), Step::say("Phew.")]),
        )
        .await;

    let mut seen = Vec::new();
    for (order, hold) in &orders {
        hold.reached().await;
        seen.push(fixture.clis());
        if *order == "worker first" {
            worker.kill();
            belay.wait_for_worker_status(&worker.name, "offline").await;
        }
        belay.kill();
        if *order == "together" {
            worker.kill();
        }
        hold.release();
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
        fixture.said(&key).await[..3],
        ["server first", "worker first", "together"]
    );
    let activity = belay.activity(&key).await;
    // Four calls with their results, the last words, and how full the context is.
    assert_eq!((runs(&activity), activity.len()), (1, 10), "{activity:#?}");
    assert!(
        calls(&activity).iter().all(|(_, ok)| *ok),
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
    fixture.assert_used(&task, 5);
}

/// opencode under another name gets only what the protocol promises.
#[tokio::test]
async fn any_acp_agent_gets_its_instructions_first_and_a_message_after_its_turn() {
    let (belay, model, hold) = (
        Belay::start().await,
        Model::start().await,
        ResponseGate::new(),
    );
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
            Step::belay("get_my_work", json!({})).delayed_until(&hold),
            Step::say("A blue washer, then.").delayed_until(&hold),
        ],
    );

    let key = belay.create_task("Mend the kettle", "coder").await;
    hold.reached().await;
    belay
        .post(
            &format!("/tasks/{key}/messages"),
            json!({"body": "Use the red one"}),
        )
        .await;
    hold.release();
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
