//! What an agent downloads from Belay stays out of its task's commit.

use super::*;

#[tokio::test]
async fn a_downloaded_attachment_is_left_out_of_the_commit_and_a_copy_of_it_is_not() {
    let shop = ShopFixture::start().await;
    let source = shop.scratch.path("design [1].png");
    std::fs::write(&source, "pixels").unwrap();
    let uploaded = shop
        .cli(&["file", "upload", source.to_str().unwrap(), "--json"])
        .await
        .ok();
    let id = serde_json::from_str::<Value>(&uploaded).unwrap()["id"].clone();
    let script = format!(
        "belay file download {}; cp design* logo.png; git add -A; git commit -qm Logo; touch left",
        text(&id)
    );
    shop.add_agent("coder", &script).await;
    shop.create_project(json!({})).await;

    let key = shop.create_coder_task(json!({ "attachments": [id] })).await;
    shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        shop.git("diff --name-only trunk belay/T1"),
        "left\nlogo.png"
    );
    let revisions = shop.get("/tasks/T1/revisions").await;
    assert_contains(&text(&revisions["items"][0]["notes"][0]), "design [1].png");
}
