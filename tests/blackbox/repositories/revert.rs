//! A merged task is undone by a task of its own.

use super::*;

#[tokio::test]
async fn a_revert_undoes_one_task_and_needs_no_agent() {
    let shop = ShopFixture::with_project(json!({ "check": "true" })).await;
    for strategy in ["merge", "squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        let work = "echo wrong > notes.txt; git commit -qam Edit; rm total.sh; touch added";
        let key = shop.complete_task(json!({}), &[work]).await;
        let path = format!("/tasks/{key}/revert");
        assert_eq!(shop.call("POST", &path, json!({})).await.status, 409);
        shop.land(&key).await;
        shop.push_to_trunk(&format!("touch after-{key}"));

        let revert = shop.cli(&["task", "revert", &key, "--json"]).await.json();
        assert_eq!(revert["reverts"], key);
        assert_eq!(
            shop.post(&path, json!({})).await["key"],
            revert["key"],
            "a repeat makes no second task"
        );
        let revert = text(&revert["key"]);
        shop.completed(&revert).await;
        shop.land(&revert).await;
        assert_eq!(shop.prompt("coder", &revert, 1), "");
        shop.assert_in_clone(
            "trunk",
            &format!("has notes.txt first; ls total.sh after-{key}; not test -e added"),
        );
    }
}

#[tokio::test]
async fn a_revert_that_conflicts_goes_to_the_agent() {
    let shop = ShopFixture::with_project(json!({})).await;
    let key = shop
        .complete_task(json!({}), &["echo wrong > notes.txt; touch added"])
        .await;
    shop.land(&key).await;
    shop.push_to_trunk("echo later > notes.txt");
    let resolve = "grep -q '^<<<<<<<' notes.txt; echo resolved > notes.txt";
    let revert = shop.plan_next_task(&[resolve]).await;
    shop.task_action(&key, "revert").await;
    shop.completed(&revert).await;
    assert_contains(&shop.prompt("coder", &revert, 1), "notes.txt");
    shop.land(&revert).await;
    shop.assert_in_clone("trunk", "has notes.txt resolved; not test -e added");
}
