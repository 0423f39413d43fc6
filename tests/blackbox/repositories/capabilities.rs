//! Work waits, and says why, while its worker lacks `git` or `gh`.

use super::pull_requests::{GH, URL};
use super::*;

/// Asserts that the task and the inbox both name the worker and its missing capability.
async fn assert_waits_for_capability(shop: &ShopFixture, key: &str, explanation: &str) -> Value {
    let task = shop
        .wait_for_waiting_reason(key, "missing_capability")
        .await;
    assert_eq!(task["waiting"]["on"], "coder-worker");
    assert_eq!(task["waiting"]["detail"], explanation);

    let item = shop.wait_for_inbox_item("missing_capability").await;
    assert_contains(&text(&item["summary"]), explanation);
    assert_eq!(shop.inbox_items("missing_capability").await.len(), 1);
    task
}

#[tokio::test]
async fn repository_work_waits_for_git_and_starts_once_git_is_installed() {
    let shop = ShopFixture::start().await;
    shop.scratch.bash("mv bin/git uninstalled-git");
    shop.add_agent("coder", FIX_THE_BUG).await;
    assert_eq!(
        shop.get("/workers/coder-worker").await["capabilities"],
        json!([
            "folder_archives",
            "images",
            "model_settings",
            "tunnels",
            "large_skills",
            "read_only_runs",
            "change_detection"
        ])
    );
    shop.create_project(json!({ "check": "sh test.sh" })).await;

    let key = shop.create_coder_task(json!({})).await;
    let explanation = "The worker coder-worker lacks the capability `repositories`. \
        Install git on that worker's PATH.";
    assert_waits_for_capability(&shop, &key, explanation).await;

    // The agent's later work needs no repository, so it goes ahead.
    let other = shop
        .create_coder_task(json!({ "project": "default" }))
        .await;
    shop.wait_for_task_state(&other, "completed").await;
    let waiting = assert_waits_for_capability(&shop, &key, explanation).await;
    assert_eq!(waiting["state"], "open");
    assert_eq!(waiting["attempts"], 0);
    assert_eq!(shop.prompt("coder", &key, 1), "", "the agent never started");

    shop.scratch.bash("mv uninstalled-git bin/git");
    let completed = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(completed["attempts"], 1);
    assert_eq!(completed["commit"], shop.git("rev-parse belay/T1"));
    shop.wait_for_no_inbox_item("missing_capability").await;
    let worker = shop.get("/workers/coder-worker").await;
    assert_contains(&worker["capabilities"].to_string(), "\"revisions\"");
}

#[tokio::test]
async fn a_pull_request_waits_for_gh_and_is_opened_once_gh_is_installed() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_github_project(json!({})).await;
    let key = shop.complete_new_task().await;
    assert!(shop.inbox_items("missing_capability").await.is_empty());

    shop.task_action(&key, "merge").await;
    let explanation = "The worker coder-worker lacks the capability `pull_requests`. \
        Install git and gh on that worker's PATH.";
    let waiting = assert_waits_for_capability(&shop, &key, explanation).await;
    assert_eq!(waiting["pull_request"], Value::Null);

    install_script(&shop.scratch, "bin/gh", GH);
    let opened = shop.wait_for_merge_state(&key, "pull_request").await;
    assert_eq!(opened["pull_request"], URL);
    assert_eq!(opened["attempts"], 1);
    shop.wait_for_no_inbox_item("missing_capability").await;
}
