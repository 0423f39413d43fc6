//! Cleanup deletes finished worktrees, but never unsaved work.

use super::*;

#[tokio::test]
async fn cleanup_frees_space_keeps_unsaved_work_and_follows_no_symlink() {
    let shop = ShopFixture::start().await;
    shop.sh(
        &shop.scratch.path(""),
        "mkdir outside; echo precious > outside/file",
    );
    let script =
        "touch $BELAY_TASK; mkdir -p build/cache; head -c 2000000 /dev/zero > build/cache/big; chmod 555 build/cache
        [ $BELAY_TASK != T3 ] || { ln -s $SCRATCH/outside tracked; ln -s $SCRATCH/outside build/ignored; }";
    let worker = shop.add_agent("coder", script).await;
    shop.create_project(json!({})).await;
    let mut keys = Vec::new();
    for _ in 0..50 {
        keys.push(shop.create_coder_task(json!({})).await);
    }
    // This one still waits for its review.
    keys.push(shop.create_coder_task(json!({ "reviewer": "owner" })).await);
    for key in &keys {
        shop.wait_for_task_state(key, "completed").await;
    }
    let [dirty, unpushed, nested, unfinished] =
        ["T1", "T2", "T4", "T51"].map(|key| task_folder(&worker, key).unwrap());
    shop.sh(&dirty, "echo draft > draft.txt");
    shop.sh(
        &nested,
        "git init -q inner; git -C inner commit -q --allow-empty -m Inner",
    );
    shop.sh(&unpushed, "git commit -q --allow-empty -m Unpushed");
    assert_eq!(
        work_folders(&worker).len(),
        51,
        "finished worktrees are kept until they expire"
    );

    shop.cli(&["project", "clean", "shop"]).await.ok();
    for (key, reason) in [
        ("T1", "not committed"),
        ("T2", "not pushed"),
        ("T4", "repository of its own"),
    ] {
        shop.wait_for_item(&format!("/conversations/{key}/messages"), |message| {
            text(&message["body"]).contains(reason)
        })
        .await;
    }
    eventually("the rest to be deleted", || {
        work_folders(&worker).len() <= 4 && worker.supervisors().len() == 1
    })
    .await;
    assert_eq!(
        work_folders(&worker),
        [dirty.clone(), unpushed.clone(), nested, unfinished]
    );
    assert_eq!(shop.sh(&dirty, "cat draft.txt"), "draft");
    assert_eq!(shop.sh(&unpushed, "git log -1 --format=%s"), "Unpushed");
    assert_eq!(shop.scratch.read("outside/file"), "precious\n");
    shop.sh(&worker.data_dir, "chmod -R u+w work");
}

#[tokio::test]
async fn an_expired_worktree_is_deleted_and_recreated_when_it_is_needed() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", "echo $n >> runs.txt").await;
    shop.create_project(json!({ "keep_worktrees_seconds": 1 }))
        .await;
    let key = shop.complete_new_task().await;
    eventually("the worktree to be deleted", || {
        work_folders(&worker).is_empty()
    })
    .await;

    shop.post("/tasks/T1/messages", json!({ "body": "Once more." }))
        .await;
    shop.wait_until("/tasks/T1", |task| task["follow_up_pending"] == false)
        .await;
    assert_eq!(
        shop.wait_for_task_state(&key, "completed").await["branch"],
        "belay/T1"
    );
    shop.task_action(&key, "merge").await;
    shop.wait_for_merge_state(&key, "merged").await;
    assert_eq!(shop.git("show trunk:runs.txt"), "1\n2");
    eventually("its folder and the merge's to be deleted", || {
        work_folders(&worker).is_empty()
    })
    .await;
}
