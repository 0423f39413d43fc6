//! Approvals, questions and interrupts, which work the same with every CLI.

use super::{Fixture, tool_calls};
use crate::support::*;

test_with_every_cli!(
    approvals_are_allowed_and_denied_and_outlive_the_worker,
    an_interrupt_stops_the_turn_and_its_command,
    an_interrupt_withdraws_an_approval_and_a_queued_message_starts_the_next_turn,
);

async fn approvals_are_allowed_and_denied_and_outlive_the_worker(cli: Cli) {
    let fixture = Fixture::start_with(cli, json!({"permission": "ask"})).await;
    let refused = fixture.belay.scratch.path("refused");
    let copy = fixture.belay.scratch.path("copy");
    let script = |name, body: String| {
        fixture
            .belay
            .scratch
            .script(name, &body)
            .display()
            .to_string()
    };
    let refused_command = script("refused", format!("touch {}", refused.display()));
    let allowed_command = script("allowed", format!("cat spout.txt >> {}", copy.display()));
    let steps = [
        Step::write("spout.txt", "dry\n"),
        Step::shell(&refused_command),
        Step::shell(&allowed_command),
        Step::complete("Mended"),
        Step::say("Done — 完了"),
    ];
    let key = fixture.start_task(steps).await;

    let edit = fixture.pending_approval().await;
    assert_eq!(
        (&edit["argument"], &edit["detail_language"]),
        (&json!("spout.txt"), &json!("diff"))
    );
    assert!(text(&edit["detail"]).contains("\n+dry\n"), "{edit}");
    let before = fixture.cli_pids();
    fixture.worker.kill();
    fixture.decide(&edit, json!({"allow": true})).await;
    fixture.worker.restart().await;

    let command = fixture.pending_approval().await;
    assert_eq!(
        (&command["tool"], &command["argument"]),
        (&json!("Bash"), &json!(refused_command))
    );
    fixture
        .decide(
            &command,
            json!({"allow": false, "reason": "Leave the lid alone"}),
        )
        .await;

    let command = fixture.pending_approval().await;
    fixture.worker.restart().await;
    assert_eq!(fixture.cli_pids(), before);
    fixture.decide(&command, json!({"allow": true})).await;
    fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(
        (
            refused.exists(),
            fixture.belay.scratch.read("copy").as_str()
        ),
        (false, "dry\n")
    );
    assert_eq!(
        fixture
            .model
            .requests()
            .pop()
            .unwrap()
            .count("Leave the lid alone"),
        1
    );
    assert_eq!(
        fixture.belay.list("/approvals").await.len(),
        3,
        "Belay's own tools need no approval"
    );
    let succeeded: Vec<_> = tool_calls(&fixture.belay.activity(&key).await)
        .into_iter()
        .map(|(_, ok)| ok)
        .collect();
    assert_eq!(succeeded, [true, false, true, true]);
    super::recording::save_if_requested(&fixture);
}

async fn an_interrupt_stops_the_turn_and_its_command(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let key = fixture
        .start_task([
            fixture.gated_shell_step("endless"),
            Step::complete("Went on"),
        ])
        .await;
    let command = fixture.belay.gate("endless").reached_pid().await;
    fixture
        .belay
        .wait_for_item(&format!("/tasks/{key}/activity"), |entry| {
            entry["kind"] == "tool_call"
        })
        .await;
    fixture
        .belay
        .post("/agents/coder/interrupt", json!({}))
        .await;

    let task = fixture
        .belay
        .wait_until(&format!("/tasks/{key}"), |task| task["step"].is_null())
        .await;
    assert!(!is_alive(command));
    assert_eq!(
        (&task["attempts"], fixture.model.requests().len()),
        (&json!(1), 1)
    );
    assert!(!tool_calls(&fixture.belay.activity(&key).await)[0].1);

    fixture.post(&key, "Skip that and finish.").await;
    assert_eq!(
        fixture.belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
    assert_eq!(
        fixture
            .model
            .request(1)
            .await
            .count("This task is assigned to you"),
        1,
        "it is the same session"
    );
}

async fn an_interrupt_withdraws_an_approval_and_a_queued_message_starts_the_next_turn(cli: Cli) {
    let fixture = Fixture::start_with(cli, json!({"permission": "ask"})).await;
    let key = fixture
        .start_task([Step::write("spout.txt", "dry\n"), Step::complete("Left it")])
        .await;
    fixture.pending_approval().await;
    fixture.post(&key, "Leave it as it is.").await;
    fixture
        .belay
        .post("/agents/coder/interrupt", json!({}))
        .await;

    assert_eq!(
        fixture.belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
    assert_eq!(
        fixture.belay.list("/approvals").await[0]["state"],
        "withdrawn"
    );
    assert!(fixture.model.request(1).await.count("Leave it as it is.") > 0);
}

#[tokio::test]
async fn questions_from_a_clis_own_tool_come_one_by_one_even_with_the_permission_all() {
    let fixture = Fixture::start(Cli::Claude).await;
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": label}));
    let questions = ["Which washer?", "Which lid?"]
        .map(|question| json!({"question": question, "header": "Colour", "multiSelect": false, "options": options}));
    let key = fixture
        .start_task([
            Step::tool("AskUserQuestion", json!({"questions": questions})),
            Step::complete("Chosen"),
        ])
        .await;

    for (question, answer) in [("Which washer?", "Red"), ("Which lid?", "The dented one")] {
        let asked = fixture.pending_approval().await;
        assert_eq!(
            (&asked["question"], &asked["choices"]),
            (&json!(question), &json!(["Red", "Blue"]))
        );
        fixture
            .decide(&asked, json!({"allow": true, "answer": answer}))
            .await;
    }
    fixture.belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        fixture
            .model
            .request(1)
            .await
            .count(r#""Which washer?"="Red", "Which lid?"="The dented one""#),
        1
    );
}
