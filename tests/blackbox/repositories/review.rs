//! A reviewer gets the commit that was checked.

use super::*;

#[tokio::test]
async fn the_projects_reviewer_gets_the_commit_on_another_worker() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "echo $n > version.txt").await;
    let review = r#"git rev-parse HEAD >> $SCRATCH/seen; test ! -e scribble; touch scribble
        grep -q 2 version.txt || belay api reject_task reason='Too old.' \
            comments:='[{"path": "version.txt", "line": 1, "body": "Make it 2."}]'"#;
    shop.add_agent("critic", review).await;
    shop.create_project(json!({ "reviewer": "critic" })).await;

    let key = shop.create_coder_task(json!({})).await;
    let task = shop.wait_for_task_state(&key, "verified").await;
    assert_eq!(
        (&task["verified_by"], &task["attempts"]),
        (&json!("critic"), &json!(2))
    );
    assert_eq!(
        shop.scratch.read("seen").trim(),
        shop.git("rev-parse belay/T1^ belay/T1")
    );
    assert_contains(
        &shop.prompt("critic", &key, 1),
        "git diff origin/trunk...HEAD",
    );
    assert_contains(
        &shop.prompt("coder", &key, 2),
        "Too old.\n\n`version.txt:1`: Make it 2.",
    );
    assert_eq!(shop.git("diff --name-only trunk belay/T1"), "version.txt");

    let own = shop
        .create_coder_task(json!({ "assignee": "critic", "check": "true" }))
        .await;
    let task = shop
        .wait_until(&format!("/tasks/{own}"), |task| {
            task["completed_by"] == "critic" || task["attempts"] == 2
        })
        .await;
    assert!(task["reviewer"].is_null(), "nobody reviews their own work");
}

#[tokio::test]
async fn line_comments_reach_the_agent_and_its_changes_are_checked_again() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "echo $n > version.txt").await;
    shop.create_project(json!({ "check": "cat version.txt" }))
        .await;
    let key = shop.complete_new_task().await;
    let comments = json!([{ "path": "version.txt", "line": 1, "body": "Count on." }]);
    shop.post("/tasks/T1/comments", json!({ "comments": comments }))
        .await;

    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_contains(&shop.prompt("coder", &key, 2), "`version.txt:1`: Count on.");
    assert_eq!(
        (shop.output(&key).await, &task["attempts"]),
        (vec!["1".into(), "2".into()], &json!(1))
    );
    let comment = &shop.list("/tasks/T1/comments").await[0];
    assert_eq!(
        (&comment["author"], &comment["side"], &comment["outdated"]),
        (&json!("owner"), &json!("new"), &json!(true))
    );

    shop.task_action(&key, "verify").await;
    shop.call(
        "POST",
        "/tasks/T1/comments",
        json!({ "comments": comments }),
    )
    .await
    .expect_error("conflict");
}
