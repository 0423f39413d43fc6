//! The whole workflow with real agent CLIs: a failed check, a review by another vendor's CLI, and
//! the merge.

use super::*;

#[tokio::test]
async fn claude_writes_the_code_codex_reviews_it_and_the_branch_is_merged() {
    let shop = ShopFixture::start().await;
    let model = Model::start().await;
    shop.push_to_trunk(
        "echo 'Prices are in cents.' > CLAUDE.md; mkdir -p web .claude/rules
         echo 'Pages use no script.' > web/CLAUDE.md; echo 'Indent by two.' > .claude/rules/style.md",
    );
    shop.cli_agent("coder", Cli::Claude, &model).await;
    shop.cli_agent("critic", Cli::Codex, &model).await;
    let attempt = |command: &str, summary: &str| {
        [
            Step::shell(command),
            Step::complete(summary),
            Step::say("Done."),
        ]
    };
    let attempts = [
        attempt("echo 'echo 7' > total.sh", "Surely fixed"),
        attempt(FIX_THE_BUG, "Now it adds"),
        attempt("echo '# Adds two prices.' >> total.sh", "Documented"),
    ];
    model.script("agent:coder", attempts.into_iter().flatten());
    let show_diff = || Step::shell("git diff origin/trunk...HEAD");
    let reject = Step::belay("reject_task", json!({ "reason": "Say what it does." }));
    let verify = Step::belay("verify_task", json!({}));
    model.script(
        "agent:critic",
        [
            show_diff(),
            reject,
            Step::say("No."),
            show_diff(),
            verify,
            Step::say("Yes."),
        ],
    );
    shop.create_project(json!({ "check": "sh test.sh", "reviewer": "critic", "auto_merge": true }))
        .await;

    let task = shop
        .wait_for_merge_state(&shop.create_coder_task(json!({})).await, "merged")
        .await;
    assert_eq!(
        (&task["attempts"], &task["verified_by"]),
        (&json!(3), &json!("critic"))
    );
    assert_eq!(
        shop.git("show trunk:total.sh"),
        "echo $(($1 + $2))\n# Adds two prices."
    );
    let first_request_with = |agent: &str, part: &str| {
        let found = model
            .requests()
            .into_iter()
            .find(|request| request.text.contains(agent) && request.text.contains(part));
        found
            .unwrap_or_else(|| panic!("{agent} was never told `{part}`"))
            .text
            .clone()
    };
    assert_contains(
        &first_request_with("agent:coder", "expected 5, got 7"),
        "Surely fixed",
    );
    first_request_with("agent:coder", "Say what it does.");
    first_request_with("agent:critic", "+# Adds two prices.");
    for instruction in [
        "Prices are in cents.",
        "Pages use no script.",
        "Indent by two.",
    ] {
        assert_contains(
            &first_request_with("agent:coder", "Fix the total"),
            instruction,
        );
    }
    assert_contains(
        &first_request_with("agent:critic", "Fix the total"),
        "Prices are in cents.",
    );
}

#[tokio::test]
async fn the_setup_command_the_check_and_a_commit_need_no_approval() {
    // A worktree's commits go to the mirror, so Codex must ask to leave its sandbox for one.
    let outside_sandbox: fn(&str) -> Step = |command| {
        let input = json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "To work" });
        Step::tool("exec_command", input)
    };
    let agents = [
        (
            Cli::Claude,
            json!({ "permission": "ask" }),
            Step::shell as fn(&str) -> Step,
        ),
        (
            Cli::Codex,
            json!({ "permission": "edits", "model": "gpt-5.5" }),
            outside_sandbox,
        ),
    ];
    for (cli, agent, shell) in agents {
        let shop = ShopFixture::start().await;
        let model = Model::start().await;
        shop.push_to_trunk(FIX_THE_BUG);
        let worker = shop.cli_agent_with("coder", cli, &model, agent).await;
        let commands = [
            "touch prepared",
            "sh test.sh",
            "git add -A && git commit --allow-empty -m Prepared",
            "sh total.sh 1 1",
        ];
        model.script("agent:coder", commands.map(shell));
        shop.create_project(json!({ "setup": commands[0], "check": commands[1] }))
            .await;
        let key = shop.create_coder_task(json!({})).await;
        assert_contains(
            &shop
                .wait_for_item("/approvals?state=pending", |_| true)
                .await
                .to_string(),
            commands[3],
        );
        assert_eq!(
            shop.sh(
                &task_folder(&worker, &key).unwrap(),
                "git log -1 --format=%an:%s"
            ),
            "coder:Prepared"
        );
    }
}
