//! A conflict is never settled by an agent's not noticing it.

use super::*;

#[tokio::test]
async fn a_conflict_in_a_binary_or_a_deleted_file_goes_back_until_the_agent_chooses() {
    let shop = ShopFixture::with_project(json!({})).await;
    shop.push_to_trunk(r"printf 'old\0' > logo");
    let steps = [
        r"printf 'ours\0' > logo; echo ours > notes.txt",
        "true",
        "git checkout --theirs logo; git add logo; git rm -q notes.txt; touch done",
    ];
    let key = shop.complete_task(json!({}), &steps).await;
    shop.push_to_trunk(r"printf 'theirs\0' > logo; rm notes.txt");
    shop.task_action(&key, "merge").await;
    shop.completed(&key).await;
    for part in ["markers cannot show", "logo", "notes.txt"] {
        assert_contains(&shop.prompt("coder", &key, 3), part);
    }
    shop.land(&key).await;
    shop.assert_in_clone("trunk", "grep -qa theirs logo; not test -e notes.txt");
}

#[tokio::test]
async fn work_that_an_agent_discards_with_the_conflicts_of_a_rebase_is_not_an_empty_result() {
    let shop = ShopFixture::with_project(json!({})).await;
    let first = shop
        .complete_task(json!({}), &["echo canceled > notes.txt"])
        .await;
    let steps = [
        "echo mine > notes.txt",
        "git reset -q --hard",
        "echo mine > notes.txt",
    ];
    let second = shop
        .complete_task(json!({ "depends_on": [first] }), &steps)
        .await;
    shop.task_action(&first, "cancel").await;
    shop.task_action(&second, "merge").await;
    assert_eq!(shop.completed(&second).await["diff"]["files"], 1);
    assert_contains(&shop.prompt("coder", &second, 3), "have been discarded");
}
