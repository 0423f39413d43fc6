//! What a person pushes to a task's branch becomes a new revision, which needs its own review.

use super::*;

fn push_by_hand(shop: &ShopFixture, key: &str, change: &str) {
    let script = format!(
        "git fetch -q; git checkout -q origin/belay/{key}; {change}; git push -qf origin HEAD:belay/{key}"
    );
    shop.sh(&shop.clone, &script);
}

#[tokio::test]
async fn commits_pushed_after_the_review_are_checked_and_reviewed_before_they_land() {
    let shop = ShopFixture::with_project(json!({ "check": "true" })).await;
    let cases = [
        ("echo fixed > T1; git commit -qam Fix", "has T1 fixed"),
        (
            "echo fixed > T2; git commit -qa --amend -m Fix",
            "has T2 fixed; never_had typo-T2",
        ),
    ];
    for (change, expect) in cases {
        let key = shop
            .complete_task(json!({}), &["echo typo-$BELAY_TASK > $BELAY_TASK"])
            .await;
        push_by_hand(&shop, &key, change);
        let trunk = shop.git("rev-parse trunk");
        shop.task_action(&key, "merge").await;
        let task = shop.completed(&key).await;
        assert_eq!(task["commit"], shop.sh(&shop.clone, "git rev-parse HEAD"));
        assert_eq!(shop.git("rev-parse trunk"), trunk);
        let revisions = shop.revisions(&key).await;
        assert_eq!(revisions[1]["check"]["passed"], true);
        assert_contains(&revisions[1]["notes"].to_string(), "someone else pushed");
        shop.land(&key).await;
        shop.assert_in_clone("trunk", expect);
    }
}

#[tokio::test]
async fn commits_pushed_while_the_agent_works_are_combined_with_its_own() {
    let shop = ShopFixture::with_project(json!({})).await;
    let add = "touch theirs; git add .; git commit -qm Theirs";
    let remove = "git rm -q token; touch theirs; git add .; git commit -q --amend -m Clean";
    let agent_removes = "git rm -q token; git commit -q --amend -m Clean";
    let cases = [
        ("", add, "ls token"),
        ("", remove, "never_had token-123"),
        (agent_removes, add, "never_had token-123"),
    ];
    for (work, change, expect) in cases {
        let steps = [
            "echo token-123 > token; touch first",
            &format!("{work}\ntouch second; gate working"),
        ];
        let key = shop.complete_task(json!({}), &steps).await;
        shop.post(
            &format!("/tasks/{key}/reject"),
            json!({ "reason": "More." }),
        )
        .await;
        shop.gate("working").reached().await;
        push_by_hand(&shop, &key, change);
        shop.gate("working").open();
        shop.completed(&key).await;
        shop.assert_in_clone(
            &format!("belay/{key}"),
            &format!("ls first second theirs; {expect}"),
        );
    }
}

#[tokio::test]
async fn a_pushed_commit_that_fails_the_check_goes_to_the_agent() {
    let shop = ShopFixture::with_project(json!({ "check": "sh test.sh" })).await;
    let key = shop
        .complete_task(json!({}), &[FIX_THE_BUG, FIX_THE_BUG])
        .await;
    push_by_hand(
        &shop,
        &key,
        "echo 'echo 7' > total.sh; git commit -qam Break",
    );
    shop.task_action(&key, "merge").await;
    shop.completed(&key).await;
    assert_contains(&shop.prompt("coder", &key, 2), "expected 5, got 7");
}

#[tokio::test]
async fn a_commit_pushed_during_the_check_is_checked_too_and_never_overwritten() {
    let shop = ShopFixture::with_project(json!({})).await;
    let check = shop.script_command(
        "check",
        "if [ -e second ]; then gate check \"$(ls | xargs)\"; fi",
    );
    let key = shop
        .complete_task(json!({ "check": check }), &["touch first", "touch second"])
        .await;
    shop.post("/tasks/T1/reject", json!({ "reason": "More." }))
        .await;
    shop.gate("check").reached().await;
    push_by_hand(
        &shop,
        &key,
        "touch theirs; git add .; git commit -qm Theirs",
    );
    shop.gate("check").open_for(2);
    shop.completed(&key).await;
    assert_contains(&shop.gate("check").reached().await, "theirs");
    shop.assert_in_clone("belay/T1", "changed 'first second theirs'");
}

#[tokio::test]
async fn a_branch_that_a_person_has_rewound_is_not_pushed_forward_again() {
    let shop = ShopFixture::with_project(json!({})).await;
    let key = shop
        .complete_task(json!({}), &["touch wanted", "touch unwanted"])
        .await;
    shop.redo(&key).await;
    push_by_hand(&shop, &key, "git reset -q --hard HEAD~");
    shop.task_action(&key, "merge").await;
    shop.completed(&key).await;
    shop.land(&key).await;
    shop.assert_in_clone("trunk", "ls wanted; never_had unwanted");
}
