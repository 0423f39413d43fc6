//! A CLI's plan is approved by a person, and by nothing else.

use crate::support::*;

#[tokio::test]
async fn a_plan_waits_for_a_person_under_any_permission_and_rule() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let runtime = Cli::Claude.runtime(&belay.scratch, &model);
    let builder = belay.worker("w").sandbox(json!({}));
    let _worker = builder.runtime("cli", runtime).start().await;
    belay.scratch.bash(
        r#"mkdir -p home/.claude
           echo '{"permissions": {"allow": ["ExitPlanMode"]}}' > home/.claude/settings.json"#,
    );
    belay.post("/projects", json!({"name": "shop"})).await;
    let rule = json!({"tool": "ExitPlanMode", "pattern": "*"});
    belay.post("/projects/shop/rules", rule).await;

    for permission in ["all", "auto"] {
        let name = format!("with-{permission}");
        let agent =
            json!({"name": name, "worker": "w", "runtime": "cli", "permission": permission});
        belay.post("/agents", agent).await;
        let first_request = model.requests().len();
        let planning = ResponseGate::new();
        model.script(
            "",
            [
                Step::tool("EnterPlanMode", json!({})),
                Step::shell("true").delayed_until(&planning),
            ],
        );
        let task = json!({"title": "Mend", "project": "shop", "assignee": name});
        let key = text(&belay.post("/tasks", task).await["key"]);

        planning.reached().await;
        let request = model.request(first_request + 1).await;
        let mut words = request.text.split_whitespace();
        let plan_file = words.find(|word| word.contains("/plans/") && word.ends_with(".md"));
        model.script(
            "",
            [
                Step::write(plan_file.expect("a plan file"), "Replace the washer."),
                Step::tool("ExitPlanMode", json!({})),
                Step::tool("ExitPlanMode", json!({})),
                Step::complete("Mended"),
            ],
        );
        planning.release();

        for decision in [
            json!({"allow": false, "reason": "Which washer?"}),
            json!({"allow": true}),
        ] {
            let is_pending = |approval: &Value| approval["state"] == "pending";
            let approval = belay.wait_for_item("/approvals", is_pending).await;
            assert_eq!(
                (&approval["tool"], &approval["detail"]),
                (&json!("ExitPlanMode"), &json!("Replace the washer."))
            );
            let path = format!("/approvals/{}/decide", text(&approval["id"]));
            belay.post(&path, decision).await;
        }
        belay.wait_for_task_state(&key, "completed").await;
        let last = model.requests().pop().unwrap();
        assert!(last.count("Which washer?") > 0);
        assert_eq!(last.count("has approved your plan"), 1);
    }
}

#[tokio::test]
async fn in_plan_mode_a_person_still_decides_on_commands() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let fields = json!({"permission": "edits"});
    let _worker = belay
        .cli_agent_with("coder", Cli::Claude, &model, fields)
        .await;
    model.script(
        "",
        [
            Step::tool("EnterPlanMode", json!({})),
            Step::shell("sh -c 'echo measured'"),
            Step::complete("Nothing to mend"),
        ],
    );
    let task = json!({"title": "Mend", "assignee": "coder"});
    let key = text(&belay.post("/tasks", task).await["key"]);

    let is_pending = |approval: &Value| approval["state"] == "pending";
    let approval = belay.wait_for_item("/approvals", is_pending).await;
    assert_eq!(approval["argument"], "sh -c 'echo measured'");
    let path = format!("/approvals/{}/decide", text(&approval["id"]));
    belay.post(&path, json!({"allow": true})).await;

    // Belay's own tool needs no further approval.
    belay.wait_for_task_state(&key, "completed").await;
}
