//! A task that builds on another shows only its own change, and lands only accepted work with it.

use super::*;

/// Completes a task, and a second that builds on it. Each writes a file named for its key.
async fn complete_stack(shop: &ShopFixture, redo_first: &str) -> (String, String) {
    let work = "echo from-$BELAY_TASK > $BELAY_TASK";
    let first = shop.complete_task(json!({}), &[work, redo_first]).await;
    let steps = [&format!("test -e {first}; {work}"), "true"];
    let second = shop
        .complete_task(json!({ "depends_on": [first] }), &steps)
        .await;
    (first, second)
}

#[tokio::test]
async fn a_stacked_task_shows_its_own_change_and_lands_with_its_dependency() {
    let shop = ShopFixture::with_project(
        json!({ "merge_strategy": "squash", "delete_merged_branches": true }),
    )
    .await;
    let (first, second) = complete_stack(&shop, "").await;
    let diff = shop.diff(&second).await;
    assert_contains(&diff, "+from-T2");
    assert_not_contains(&diff, "from-T1");
    assert_eq!(
        shop.revisions(&second).await[0]["builds_on"],
        json!([{ "task": first, "revision": 1, "commit": shop.git("rev-parse belay/T1") }])
    );

    shop.land(&second).await;
    assert_eq!(shop.get("/tasks/T1").await["landing"], "merged");
    shop.assert_in_clone("trunk", "ls T1 T2; git log -1 | grep -q 'Belay-Task: T1'");
    assert_eq!(shop.git("branch --list 'belay/*'"), "");
}

#[tokio::test]
async fn a_task_with_two_dependencies_shows_neither_of_their_changes() {
    let shop = ShopFixture::with_project(json!({})).await;
    let left = shop.complete_task(json!({}), &["echo left > left"]).await;
    let right = shop.complete_task(json!({}), &["echo right > right"]).await;
    let both = shop
        .complete_task(
            json!({ "depends_on": [left, right] }),
            &["cat left right > both"],
        )
        .await;
    assert_eq!(shop.get("/tasks/T3").await["diff"]["files"], 1);
    shop.task_action(&left, "cancel").await;
    shop.land(&both).await;
    shop.assert_in_clone("trunk", "ls both right; never_had b/left");
}

#[tokio::test]
async fn a_squashed_dependency_does_not_land_again() {
    let shop = ShopFixture::with_project(
        json!({ "merge_strategy": "squash", "delete_merged_branches": true }),
    )
    .await;
    let first = shop
        .complete_task(json!({}), &["echo one >> notes.txt; touch gone"])
        .await;
    let second = shop
        .complete_task(json!({ "depends_on": [first] }), &["echo two >> notes.txt"])
        .await;
    shop.land(&first).await;
    shop.push_to_trunk("rm gone");
    shop.land(&second).await;
    shop.assert_in_clone(
        "trunk",
        r"has notes.txt $'first\none\ntwo'; not test -e gone",
    );
}

#[tokio::test]
async fn a_merged_dependency_that_a_force_push_removed_does_not_come_back() {
    let shop = ShopFixture::with_project(json!({})).await;
    let first = shop
        .complete_task(json!({}), &["echo leaked >> notes.txt"])
        .await;
    let before = shop.git("rev-parse trunk");
    shop.land(&first).await;
    shop.git(&format!("update-ref refs/heads/trunk {before}"));
    shop.push_to_trunk("echo clean >> notes.txt");

    let second = shop
        .complete_task(json!({ "depends_on": [first] }), &["echo two >> notes.txt"])
        .await;
    let expected = r"has notes.txt $'first\nclean\ntwo'; never_had leaked";
    shop.assert_in_clone("belay/T2", expected);
    shop.land(&second).await;
    shop.assert_in_clone("trunk", expected);
}

#[tokio::test]
async fn a_canceled_dependency_never_lands() {
    let shop = ShopFixture::with_project(json!({})).await;
    for strategy in ["merge", "squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        let (first, second) = complete_stack(&shop, "").await;
        shop.task_action(&first, "cancel").await;
        shop.land(&second).await;
        shop.assert_in_clone("trunk", &format!("ls {second}; never_had from-{first}"));
        assert_eq!(
            shop.get(&format!("/tasks/{first}")).await["state"],
            "canceled"
        );
    }
}

#[tokio::test]
async fn a_rejected_revision_of_a_dependency_never_lands() {
    let shop = ShopFixture::with_project(json!({})).await;
    let rewrite = "echo better > $BELAY_TASK; git commit -qa --amend -m Better";
    let (first, second) = complete_stack(&shop, rewrite).await;
    shop.redo(&first).await;
    shop.land(&second).await;
    shop.assert_in_clone("trunk", "ls T2; never_had from-T1");
    shop.land(&first).await;

    // A dependent that is worked on again gets the new revision.
    let (first, second) = complete_stack(&shop, rewrite).await;
    shop.redo(&first).await;
    shop.redo(&second).await;
    assert_not_contains(&shop.diff(&second).await, "better");
    shop.land(&second).await;
    shop.assert_in_clone(
        "trunk",
        "has T1 better; has T3 better; ls T4; never_had from-T3",
    );
}

#[tokio::test]
async fn a_task_that_edits_a_canceled_dependencys_file_goes_back_without_that_work() {
    let shop = ShopFixture::with_project(json!({})).await;
    let first = shop
        .complete_task(
            json!({}),
            &["echo canceled > notes.txt; echo canceled > other"],
        )
        .await;
    let steps = [
        "echo mine > notes.txt",
        "test ! -e other; echo mine > notes.txt",
    ];
    let second = shop
        .complete_task(json!({ "depends_on": [first] }), &steps)
        .await;
    shop.task_action(&first, "cancel").await;
    shop.task_action(&second, "merge").await;
    shop.completed(&second).await;
    shop.land(&second).await;
    shop.assert_in_clone("trunk", "has notes.txt mine; never_had canceled");
}

#[tokio::test]
async fn a_dependency_that_was_sent_back_lands_whole_with_its_dependents() {
    let shop = ShopFixture::with_project(json!({})).await;
    let first = shop
        .complete_task(json!({}), &["touch early", "touch late"])
        .await;
    let on_early = shop
        .complete_task(json!({ "depends_on": [first] }), &["touch second"])
        .await;
    shop.redo(&first).await;
    let on_both = shop
        .complete_task(json!({ "depends_on": [first, on_early] }), &["touch third"])
        .await;
    shop.land(&on_both).await;
    shop.assert_in_clone("trunk", "ls early late second third");
    for key in [first, on_early] {
        assert_eq!(
            shop.get(&format!("/tasks/{key}")).await["landing"],
            "merged"
        );
    }
}
