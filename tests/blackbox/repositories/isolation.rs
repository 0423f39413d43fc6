//! What one task does to its repository concerns no other task.

use super::*;

#[tokio::test]
async fn tasks_share_no_stash_branch_setting_or_lock() {
    let shop = ShopFixture::with_project(json!({})).await;
    shop.create_agent("other", "coder-worker", "coder").await;
    let script = "echo $BELAY_TASK > notes.txt; git stash -q; git branch backup
        test -z \"$(git config shop.owner)\"; git config shop.owner $BELAY_TASK
        touch .git/packed-refs.lock; gate $BELAY_TASK; rm .git/packed-refs.lock; git stash pop -q";
    let first = shop.start_task(json!({}), &[script]).await;
    shop.gate(&first).reached().await;
    let second = shop
        .start_task(json!({ "assignee": "other" }), &[script])
        .await;
    shop.gate(&second).reached().await;

    for key in [first, second] {
        shop.gate(&key).open();
        shop.completed(&key).await;
        shop.assert_in_clone(&format!("belay/{key}"), &format!("has notes.txt {key}"));
    }
}

#[tokio::test]
async fn a_task_that_wrecks_its_repository_harms_no_other() {
    let shop = ShopFixture::with_project(json!({})).await;
    let wreck = "git for-each-ref --format='delete %(refname)' refs/remotes | git update-ref --no-deref --stdin
        git remote set-url origin /nowhere; git reflog expire --expire=now --all; git gc -q --prune=now
        echo one > one.txt";
    let waiting = shop
        .complete_task(json!({}), &["echo two > two.txt", "echo 2 > two.txt"])
        .await;
    let wrecker = shop.complete_task(json!({}), &[wreck]).await;
    shop.redo(&waiting).await;
    shop.land(&waiting).await;
    shop.land(&wrecker).await;
    shop.assert_in_clone("trunk", "has one.txt one; has two.txt 2; git fsck --strict");
}
