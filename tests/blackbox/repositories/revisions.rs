//! Each submission is a revision that never changes, and a review names the one that it is about.

use super::*;

#[tokio::test]
async fn each_submission_is_listed_with_its_own_diff_and_the_step_that_failed() {
    let shop = ShopFixture::with_project(json!({ "check": "sh test.sh" })).await;
    let steps = [
        "echo '<<<<<<< ours' > total.sh",
        "echo 'echo 7' > total.sh",
        FIX_THE_BUG,
    ];
    let key = shop.complete_task(json!({}), &steps).await;

    let revisions = shop.revisions(&key).await;
    let outcome = |r: &Value| {
        json!([
            r["number"],
            r["failed_step"],
            r["published"],
            r["check"]["passed"]
        ])
    };
    assert_eq!(
        revisions.iter().map(outcome).collect::<Value>(),
        json!([
            [1, "inspect", false, null],
            [2, "check", false, false],
            [3, null, true, true]
        ])
    );
    assert_contains(&text(&revisions[1]["reason"]), "expected 5, got 7");
    assert_eq!(revisions[2]["commit"], shop.git("rev-parse belay/T1"));
    assert_eq!(revisions[2]["base_commit"], shop.git("rev-parse trunk"));
    assert_contains(
        &shop
            .cli(&["task", "diff", &key, "--revision", "2"])
            .await
            .ok(),
        "+echo 7",
    );
    assert_not_contains(&shop.diff(&key).await, "echo 7");
    let missing = shop
        .call("GET", "/tasks/T1/diff?revision=4", Value::Null)
        .await;
    missing.expect_error("not_found");

    let table = shop.cli(&["task", "revisions", &key]).await.ok();
    for part in ["failed at inspect", "failed at check", "pushed to belay/T1"] {
        assert_contains(&table, part);
    }
    shop.land(&key).await;
    assert_eq!(shop.revisions(&key).await, revisions);
}

#[tokio::test]
async fn verify_and_merge_refuse_a_commit_that_is_no_longer_the_tasks() {
    let shop = ShopFixture::with_project(json!({})).await;
    let key = shop
        .complete_task(json!({}), &["echo 1 > a", "echo 2 > a"])
        .await;
    let reviewed = shop.git("rev-parse belay/T1");
    let current = text(&shop.redo(&key).await["commit"]);

    for action in ["verify", "merge"] {
        let path = format!("/tasks/{key}/{action}");
        let stale = shop
            .call("POST", &path, json!({ "commit": reviewed }))
            .await;
        assert_eq!(stale.status, 409);
        assert_contains(&stale.expect_error("conflict"), &current[..12]);
        for malformed in [&current[..6], "belay/T1", ""] {
            let reply = shop
                .call("POST", &path, json!({ "commit": malformed }))
                .await;
            assert_eq!(reply.status, 400, "{malformed}");
        }
    }
    assert_eq!(shop.get("/tasks/T1").await["state"], "completed");
    shop.cli(&["task", "verify", &key, "--commit", &current[..7]])
        .await
        .ok();
    shop.cli(&["task", "merge", &key, "--commit", &current, "--wait"])
        .await
        .ok();
    shop.assert_in_clone("trunk", "has a 2");
}

#[tokio::test]
async fn a_reviewer_is_told_that_a_result_changes_nothing() {
    let shop = ShopFixture::with_project(json!({})).await;
    shop.add_agent("critic", "").await;
    let undone = "touch a; git add .; git commit -qm Add; git rm -q a; git commit -qm Remove";
    for work in ["echo Done", undone] {
        let key = shop
            .start_task(json!({ "reviewer": "critic" }), &[work])
            .await;
        let task = shop.wait_for_task_state(&key, "verified").await;
        assert!(task["landing"].is_null());
        assert_contains(&shop.prompt("critic", &key, 1), "changes no file");
    }
}

#[tokio::test]
async fn history_that_the_agent_removed_leaves_its_branch_and_never_lands() {
    let shop = ShopFixture::with_project(json!({})).await;
    let steps = [
        "echo token-123 > token.txt; echo a > a; git add .; git commit -qm Work",
        "git rm -q token.txt; git commit -q --amend -m Work",
    ];
    let key = shop.complete_task(json!({}), &steps).await;
    assert_eq!(shop.redo(&key).await["branch"], "belay/T1");
    shop.assert_in_clone("belay/T1", "never_had token-123");
    shop.land(&key).await;
    shop.assert_in_clone("trunk", "has a a; never_had token-123");
}

#[tokio::test]
async fn what_a_check_changes_is_discarded_also_after_a_crash() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    let check = "grep -q first notes.txt || exit; echo mutant > notes.txt; touch report.xml
        git add .; git -c user.name=Check -c user.email=check@example.com commit -qm Check; gate check";
    shop.create_project(json!({ "check": shop.script_command("check", check) }))
        .await;
    let key = shop.start_task(json!({}), &["echo a > a"]).await;
    shop.gate("check").reached().await;
    crash(&worker).await;
    shop.gate("check").open();
    assert_eq!(shop.completed(&key).await["attempts"], 1);
    shop.assert_in_clone("belay/T1", "changed a; never_had mutant");
}
