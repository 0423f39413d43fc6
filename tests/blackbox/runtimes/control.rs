//! People steer every CLI alike: they approve, deny, answer and interrupt.

use super::{Rig, calls};
use crate::support::*;

with_every_cli!(
    approvals_are_allowed_and_denied_and_outlive_the_worker,
    an_interrupt_stops_the_turn_and_its_command,
    an_interrupt_withdraws_an_approval_and_a_queued_message_starts_the_next_turn,
);

async fn approvals_are_allowed_and_denied_and_outlive_the_worker(cli: Cli) {
    let rig = Rig::with(cli, json!({"permission": "ask"})).await;
    let (refused, copy) = (
        rig.belay.scratch.path("refused"),
        rig.belay.scratch.path("copy"),
    );
    let script = |name, body: String| rig.belay.scratch.script(name, &body).display().to_string();
    let refused_command = script("refused", format!("touch {}", refused.display()));
    let allowed_command = script("allowed", format!("cat spout.txt >> {}", copy.display()));
    let steps = [
        Step::write("spout.txt", "dry\n"),
        Step::shell(&refused_command),
        Step::shell(&allowed_command),
        Step::complete("Mended"),
        Step::say("Done — 完了"),
    ];
    let key = rig.task(steps).await;

    let edit = rig.pending_approval().await;
    assert_eq!(
        (&edit["argument"], &edit["detail_language"]),
        (&json!("spout.txt"), &json!("diff"))
    );
    assert!(text(&edit["detail"]).contains("\n+dry\n"), "{edit}");
    let before = rig.clis();
    rig.worker.kill();
    rig.decide(&edit, json!({"allow": true})).await;
    rig.worker.restart().await;

    let command = rig.pending_approval().await;
    assert_eq!(
        (&command["tool"], &command["argument"]),
        (&json!("Bash"), &json!(refused_command))
    );
    rig.decide(
        &command,
        json!({"allow": false, "reason": "Leave the lid alone"}),
    )
    .await;

    let command = rig.pending_approval().await;
    rig.worker.restart().await;
    assert_eq!(rig.clis(), before);
    rig.decide(&command, json!({"allow": true})).await;
    rig.belay.task_in_state(&key, "completed").await;

    assert_eq!(
        (refused.exists(), rig.belay.scratch.read("copy").as_str()),
        (false, "dry\n")
    );
    assert_eq!(
        rig.model
            .requests()
            .pop()
            .unwrap()
            .count("Leave the lid alone"),
        1
    );
    assert_eq!(
        rig.belay.list("/approvals").await.len(),
        3,
        "our own tools need none"
    );
    let succeeded: Vec<_> = calls(&rig.belay.activity(&key).await)
        .into_iter()
        .map(|(_, ok)| ok)
        .collect();
    assert_eq!(succeeded, [true, false, true, true]);
    super::recording::save_if_asked(&rig);
}

async fn an_interrupt_stops_the_turn_and_its_command(cli: Cli) {
    let rig = Rig::start(cli).await;
    let key = rig
        .task([rig.gated("endless"), Step::complete("Went on")])
        .await;
    let command = rig.belay.gate("endless").reached_by().await;
    rig.belay
        .until_item(&format!("/tasks/{key}/activity"), |entry| {
            entry["kind"] == "tool_call"
        })
        .await;
    rig.belay.post("/agents/coder/interrupt", json!({})).await;

    let task = rig
        .belay
        .until(&format!("/tasks/{key}"), |task| task["step"].is_null())
        .await;
    assert!(!is_alive(command));
    assert_eq!(
        (&task["attempts"], rig.model.requests().len()),
        (&json!(1), 1)
    );
    assert!(!calls(&rig.belay.activity(&key).await)[0].1);

    rig.post(&key, "Skip that and finish.").await;
    assert_eq!(
        rig.belay.task_in_state(&key, "completed").await["attempts"],
        1
    );
    assert_eq!(
        rig.model
            .request(1)
            .await
            .count("This task is assigned to you"),
        1,
        "it is the same session"
    );
}

async fn an_interrupt_withdraws_an_approval_and_a_queued_message_starts_the_next_turn(cli: Cli) {
    let rig = Rig::with(cli, json!({"permission": "ask"})).await;
    let key = rig
        .task([Step::write("spout.txt", "dry\n"), Step::complete("Left it")])
        .await;
    rig.pending_approval().await;
    rig.post(&key, "Leave it as it is.").await;
    rig.belay.post("/agents/coder/interrupt", json!({})).await;

    assert_eq!(
        rig.belay.task_in_state(&key, "completed").await["attempts"],
        1
    );
    assert_eq!(rig.belay.list("/approvals").await[0]["state"], "withdrawn");
    assert!(rig.model.request(1).await.count("Leave it as it is.") > 0);
}

#[tokio::test]
async fn the_questions_of_a_clis_own_tool_come_one_by_one_even_with_every_permission() {
    let rig = Rig::start(Cli::Claude).await;
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": label}));
    let questions = ["Which washer?", "Which lid?"]
        .map(|question| json!({"question": question, "header": "Colour", "multiSelect": false, "options": options}));
    let key = rig
        .task([
            Step::tool("AskUserQuestion", json!({"questions": questions})),
            Step::complete("Chosen"),
        ])
        .await;

    for (question, answer) in [("Which washer?", "Red"), ("Which lid?", "The dented one")] {
        let asked = rig.pending_approval().await;
        assert_eq!(
            (&asked["question"], &asked["choices"]),
            (&json!(question), &json!(["Red", "Blue"]))
        );
        rig.decide(&asked, json!({"allow": true, "answer": answer}))
            .await;
    }
    rig.belay.task_in_state(&key, "completed").await;
    assert_eq!(
        rig.model
            .request(1)
            .await
            .count(r#""Which washer?"="Red", "Which lid?"="The dented one""#),
        1
    );
}
