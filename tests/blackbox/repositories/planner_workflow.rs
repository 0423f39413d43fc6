//! The manual's walk-through, with real agent CLIs: from an issue to merged code and a report.

use super::*;

#[tokio::test]
async fn a_planner_splits_an_issue_coders_do_it_a_reviewer_verifies_and_the_planner_reports() {
    let shop = ShopFixture::start().await;
    let model = Model::start().await;
    let [claude, codex] = [Cli::Claude, Cli::Codex].map(|cli| cli.runtime(&shop.scratch, &model));
    shop.worker("w")
        .runtime("claude", claude)
        .runtime("codex", codex)
        .start()
        .await;
    shop.push_to_trunk(r#"echo '[ ! -e bill.sh ] || [ "$(sh bill.sh)" = 12 ]' > test.sh"#);

    // The marker of a coder's script is its task's description.
    let work = [
        ("price", "Print the price.", "echo 10\n", json!([])),
        ("tax", "Print the tax.", "echo 2\n", json!([])),
        (
            "bill",
            "Add the two up.",
            "echo $(($(sh price.sh) + $(sh tax.sh)))\n",
            json!(["price", "tax"]),
        ),
    ];
    let planned = work.iter().map(|(id, what, _, needs)| {
        json!({ "id": id, "title": format!("Write {id}.sh"), "description": what, "depends_on": needs })
    });
    let plan = json!({ "issue": "I1", "assignee": "coders", "tasks": Vec::from_iter(planned) });
    let planning = [
        Step::belay("list_agents", json!({})),
        Step::belay("create_plan", plan),
        Step::belay("wait_for_tasks", json!({ "tasks": ["T1", "T2", "T3"] })),
        Step::say("Three tasks are under way."),
        Step::say("Bills show the tax now."),
    ];
    model.script("You turn an issue into work for others", planning);
    let review = || [Step::belay("verify_task", json!({})), Step::say("Good.")];
    model.script(
        "You review the work of others",
        [review(), review(), review()].concat(),
    );
    for (id, what, code, _) in &work {
        let file = format!("{id}.sh");
        model.script(
            what,
            [
                Step::write(&file, code),
                Step::complete(&format!("{file} is ready")),
                Step::say("Done."),
            ],
        );
    }

    let origin = shop.origin.to_str().unwrap();
    let commands: [&[&str]; 8] = [
        &[
            "agent",
            "create",
            "pia",
            "--role",
            "planner",
            "--runtime",
            "claude",
        ],
        &[
            "agent",
            "create",
            "ada",
            "--role",
            "coder",
            "--runtime",
            "claude",
        ],
        &[
            "agent",
            "create",
            "bo",
            "--role",
            "coder",
            "--runtime",
            "claude",
        ],
        &[
            "agent",
            "create",
            "rex",
            "--role",
            "reviewer",
            "--runtime",
            "codex",
        ],
        &["team", "create", "coders", "ada", "bo"],
        &[
            "project",
            "create",
            "shop",
            "--repo",
            origin,
            "--check",
            "sh test.sh",
            "--reviewer",
            "rex",
            "--auto-merge",
        ],
        &[
            "issue",
            "create",
            "Show the tax on bills",
            "--project",
            "shop",
        ],
        &[
            "issue",
            "comment",
            "I1",
            "@pia plan this, and tell me when it is done.",
        ],
    ];
    for command in commands {
        shop.cli(command).await.ok();
    }
    let report = shop
        .wait_for_item("/conversations/I1/messages", |message| {
            message["body"] == "Bills show the tax now."
        })
        .await;

    assert_eq!(
        (&report["author"], &shop.get("/issues/I1").await["state"]),
        (&json!("pia"), &json!("resolved"))
    );
    for key in ["T1", "T2", "T3"] {
        let task = shop.get(&format!("/tasks/{key}")).await;
        let facts = ["creator", "verified_by", "landing", "attempts"].map(|field| &task[field]);
        assert_eq!(json!(facts), json!(["pia", "rex", "merged", 1]), "{key}");
        assert!(task["completed_by"] == "ada" || task["completed_by"] == "bo");
    }
    assert_eq!(shop.sh(&shop.clone, "git pull -q; sh bill.sh"), "12");

    let (planner, others): (Vec<_>, Vec<_>) = model
        .requests()
        .into_iter()
        .partition(|request| request.text.contains("You are pia"));
    assert_eq!(planner.len(), 5, "it makes no request while it waits");
    assert_contains(&planner[0].text, "Show the tax on bills");
    assert_contains(&planner[1].text, r#""role":"reviewer""#);
    for id in ["price", "tax", "bill"] {
        assert_contains(&planner[4].text, &format!("{id}.sh is ready"));
    }
    let bill = others
        .iter()
        .find(|request| request.text.contains("Add the two up."))
        .unwrap();
    assert_contains(&bill.text, "You write code");
    assert_contains(&bill.text, "tax.sh is ready");
}
