//! With `plan_first`, a real CLI can only read until a person approves its implementation plan.

use super::{Fixture, tool_calls};
use crate::support::*;

test_with_every_cli!(an_agent_with_every_permission_can_only_read_until_its_plan_is_approved);

async fn an_agent_with_every_permission_can_only_read_until_its_plan_is_approved(cli: Cli) {
    let fixture = Fixture::start(cli).await;
    let Fixture { belay, model, .. } = &fixture;
    // Neither Belay's rules nor the user's own settings lift the restriction.
    belay.post("/rules", json!({"pattern": "*"})).await;
    belay.scratch.bash(
        r#"mkdir -p home/.claude
           echo '{"permissions": {"allow": ["Bash", "Write"]}}' > home/.claude/settings.json"#,
    );
    let outside = belay.scratch.path("outside");
    let touch_outside = format!("touch {}", outside.display());
    model.script(
        "",
        [
            Step::shell("ls -a"),
            Step::write("early.txt", "Too early"),
            Step::shell(&touch_outside),
            Step::complete("Too early"),
            Step::say("# Mend it\n\n1. Replace the washer."),
        ],
    );
    let task = json!({"title": "Mend", "assignee": "coder", "plan_first": true});
    let key = text(&belay.post("/tasks", task).await["key"]);

    let mut plan = fixture.pending_approval().await;
    assert_eq!(plan["detail"], "# Mend it\n\n1. Replace the washer.");
    let calls = tool_calls(&belay.activity(&key).await);
    let outcomes: Vec<bool> = calls.iter().map(|(_, ok)| *ok).collect();
    assert_eq!(outcomes, [true, false, false, false], "{calls:?}");

    if cli == Cli::Claude {
        model.script(
            "",
            [
                Step::write("early.txt", "Still too early"),
                Step::say("# Mend it\n\n1. Replace the rubber washer."),
            ],
        );
        let rejection = json!({"allow": false, "reason": "Which washer?"});
        fixture.decide(&plan, rejection).await;
        plan = fixture.pending_approval().await;
        assert_contains(&text(&plan["detail"]), "rubber");
        model.request_with("Which washer?").await;
        let (call, ok) = tool_calls(&belay.activity(&key).await).pop().unwrap();
        assert_eq!((call.as_str(), ok), ("Write: early.txt", false));
    }
    assert!(!outside.exists());

    model.script(
        "",
        [
            Step::write("washer.txt", "New"),
            Step::shell(&format!("ls > {}", outside.display())),
            Step::complete("Mended"),
        ],
    );
    fixture.decide(&plan, json!({"allow": true})).await;
    let task = belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 1);
    assert_eq!(belay.scratch.read("outside"), "washer.txt\n");
    // Only the session that made the plan knows of the refused edit.
    let resumed = model
        .request_with("has approved your implementation plan")
        .await;
    assert!(resumed.count("early.txt") > 0);
}

#[tokio::test]
async fn claude_code_and_codex_plan_in_a_sandbox_and_then_work_there() {
    for cli in [Cli::Claude, Cli::Codex] {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let runtime = cli.runtime(&belay.scratch, &model);
        let builder = belay.worker("w").sandbox(json!({}));
        let _worker = builder.runtime("cli", runtime).start().await;
        let agent = json!({"name": "coder", "worker": "w", "runtime": "cli", "permission": "auto"});
        belay.post("/agents", agent).await;
        model.script(
            "",
            [
                Step::shell("ls /usr"),
                Step::shell("touch early.txt"),
                Step::say("# Mend it"),
                Step::shell("test ! -e early.txt && touch late.txt"),
                Step::complete("Mended"),
            ],
        );
        let task = json!({"title": "Mend", "assignee": "coder", "plan_first": true});
        belay.post("/tasks", task).await;
        belay
            .wait_for_waiting_reason("T1", "awaiting_approval")
            .await;
        belay.cli(&["task", "approve-plan", "T1"]).await.ok();
        belay.wait_for_task_state("T1", "completed").await;
        let calls = tool_calls(&belay.activity("T1").await);
        let outcomes: Vec<bool> = calls.iter().map(|(_, ok)| *ok).collect();
        assert_eq!(outcomes, [true, false, true, true], "{cli:?}: {calls:?}");
    }
}
