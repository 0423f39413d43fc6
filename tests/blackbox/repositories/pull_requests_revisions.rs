//! A pull request holds the revision that was reviewed, and nothing else.

use super::pull_requests::URL;
use super::*;

const ADD_OWN_FILE: &str = "touch $BELAY_TASK";

impl ShopFixture {
    /// Waits until the task's pull request is open with a later revision than `number`.
    async fn wait_for_revision_after(&self, key: &str, number: usize) -> Value {
        self.wait_until(&format!("/tasks/{key}/revisions"), |page| {
            page["items"].as_array().unwrap().len() > number
        })
        .await;
        self.wait_for_waiting_reason(key, "pull_request").await
    }

    fn list_added_files(&self, branch: &str) -> String {
        self.git(&format!("diff --name-only trunk...{branch} | xargs"))
    }
}

#[tokio::test]
async fn a_pull_request_whose_branch_is_pushed_to_or_deleted_is_submitted_again() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(ADD_OWN_FILE, json!({})).await;
    let key = shop.open_pull_request(json!({})).await;

    let push = "git fetch -q; git switch -q belay/T1; touch extra; git add .; git commit -qm Extra; git push -q";
    shop.sh(&shop.clone, push);
    let pushed = shop.git("rev-parse belay/T1");
    let task = shop.wait_for_revision_after(&key, 1).await;
    assert_eq!(task["commit"], pushed);
    assert_contains(&shop.diff(&key).await, "extra");

    shop.git("branch -D belay/T1");
    shop.wait_for_revision_after(&key, 2).await;
    assert_eq!(shop.git("rev-parse belay/T1"), pushed);
    assert_eq!(shop.prompt("coder", &key, 2), "", "the agent ran once");
    assert_eq!(shop.count_gh_calls("pr create"), 1);
}

#[tokio::test]
async fn no_pull_request_is_opened_with_a_commit_that_was_removed_from_the_base() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("echo token > leaked.txt");
    shop.set_up_github(ADD_OWN_FILE, json!({ "reviewer": "" }))
        .await;
    let key = shop.complete_new_task().await;
    shop.git("update-ref refs/heads/trunk trunk~");

    shop.task_action(&key, "merge").await;
    shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(shop.count_gh_calls("pr create"), 0);
    assert_eq!(shop.list_added_files("belay/T1"), "T1");
    shop.task_action(&key, "merge").await;
    shop.wait_for_merge_state(&key, "pull_request").await;
}

#[tokio::test]
async fn a_dependency_that_is_canceled_leaves_the_open_pull_request() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(ADD_OWN_FILE, json!({})).await;
    let first = shop.create_coder_task(json!({})).await;
    shop.wait_for_task_state(&first, "verified").await;
    let second = shop
        .open_pull_request(json!({ "depends_on": [first] }))
        .await;
    assert_eq!(shop.list_added_files("belay/T2"), "T1 T2");

    shop.task_action(&first, "cancel").await;
    shop.wait_for_revision_after(&second, 1).await;
    assert_eq!(shop.list_added_files("belay/T2"), "T2");
}

#[tokio::test]
async fn a_merge_of_another_head_counts_only_if_it_contains_the_revision() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(ADD_OWN_FILE, json!({})).await;
    let key = shop.open_pull_request(json!({})).await;
    let merge_at = |start: &str| {
        let commit = format!("git commit-tree -p {start} -m Other {start}^{{tree}}");
        let head = shop.sh(&shop.origin, &commit);
        shop.git(&format!("update-ref refs/pull/7/head {head}"));
        shop.set_github_state("pull", json!({ "state": "MERGED", "headRefOid": head }));
        head
    };

    merge_at("trunk");
    assert_contains(
        &shop.wait_for_block_reason(&key).await,
        "does not contain the reviewed commit",
    );
    shop.task_action(&key, "merge").await;
    shop.wait_for_merge_state(&key, "pull_request").await;
    assert_eq!(shop.count_gh_calls("pr create"), 2);

    let head = merge_at("belay/T1");
    shop.wait_for_merge_state(&key, "merged").await;
    assert_contains(
        &shop.read_thread(&key).await,
        &format!("It was merged at {head:.10}, which has commits that were pushed after"),
    );
}

#[tokio::test]
async fn a_task_that_continues_a_branch_continues_its_pull_request() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(ADD_OWN_FILE, json!({})).await;
    let push = "git switch -qc feature; touch begun; git add .; git commit -qm Begin; git push -q origin feature";
    shop.sh(&shop.clone, push);
    shop.set_github_state("branch", "feature");
    shop.set_github_state("pull", json!({ "state": "OPEN" }));

    let key = shop
        .open_pull_request(json!({ "from_branch": "feature" }))
        .await;
    assert_eq!(shop.get("/tasks/T1").await["pull_request"], URL);
    assert_eq!(shop.list_added_files("feature"), "T1 begun");
    shop.merge_on_github(&key).await;
    assert_eq!(shop.count_gh_calls("pr create"), 0);
}
