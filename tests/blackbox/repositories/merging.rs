//! Merges are checked again, and never force-push. `merge_queue` tests batches.

use super::*;

#[tokio::test]
async fn a_merge_puts_the_checked_commit_on_top_of_the_latest_base() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(json!({ "check": "sh test.sh && ls *.txt" }))
        .await;
    let key = shop.complete_new_task().await;
    shop.push_to_trunk("echo later > later.txt");
    shop.sh(
        &task_folder(&worker, &key).unwrap(),
        "echo unchecked > unchecked.txt; git add .; git commit -qm Unchecked",
    );

    assert!(
        shop.get("/tasks/T1").await["actions"]
            .as_array()
            .unwrap()
            .contains(&json!("merge"))
    );
    assert_eq!(
        shop.task_action(&key, "merge").await["verified_by"],
        "owner"
    );
    let task = shop.wait_for_merge_state(&key, "merged").await;
    assert_eq!(task["merge_commit"], shop.git("rev-parse trunk"));
    assert_eq!(task["commit"], shop.git("rev-parse trunk^2"));
    assert_eq!(
        shop.output(&key).await,
        ["notes.txt", "later.txt", "notes.txt"]
    );

    assert_eq!(shop.task_action(&key, "merge").await["landing"], "merged");
    for action in ["cancel", "reopen"] {
        assert_contains(
            &shop
                .call("POST", &format!("/tasks/T1/{action}"), json!({}))
                .await
                .expect_error("illegal_transition"),
            "merged",
        );
    }
}

#[tokio::test]
async fn two_conflicting_tasks_are_both_merged() {
    let shop = ShopFixture::start().await;
    // The second run leaves the markers in, and the third resolves them.
    let script = "case $n in 1) echo $BELAY_TASK > notes.txt;; 2) grep -q '<<<<<<<' notes.txt;;
                  *) grep '^T' notes.txt | sort > both; mv both notes.txt;; esac";
    shop.add_agent("coder", script).await;
    shop.add_agent("critic", "").await;
    shop.create_project(json!({ "auto_merge": true })).await;
    let keys = [
        shop.complete_new_task().await,
        shop.complete_new_task().await,
    ];
    assert_eq!(
        shop.wait_for_waiting_reason(&keys[0], "awaiting_review")
            .await["landing"],
        "pending"
    );
    for key in &keys {
        shop.patch(&format!("/tasks/{key}"), json!({ "reviewer": "critic" }))
            .await;
        shop.wait_for_merge_state(key, "merged").await;
    }
    assert_eq!(shop.git("show trunk:notes.txt"), "T1\nT2");
    assert_contains(
        &shop.prompt("coder", "T2", 2),
        "It conflicts with trunk, in:\n\n```\nnotes.txt",
    );
    assert_contains(&shop.prompt("coder", "T2", 3), "Conflict markers are left");
    assert!(
        !shop.prompt("critic", "T2", 2).is_empty(),
        "the resolution was reviewed too"
    );
}

#[tokio::test]
async fn a_check_that_fails_only_once_merged_goes_back_to_the_agent() {
    let shop = ShopFixture::start().await;
    shop.add_agent(
        "coder",
        "if [ $n = 1 ]; then touch left; else test -e right; mv left middle; fi",
    )
    .await;
    shop.create_project(json!({ "check": "! ls left right" }))
        .await;
    let key = shop.complete_new_task().await;
    shop.push_to_trunk("touch right");
    let trunk = shop.git("rev-parse trunk");
    shop.task_action(&key, "merge").await;
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_contains(
        &shop.prompt("coder", &key, 2),
        "Once merged with trunk: The check exited with code 1",
    );
    assert_eq!(
        (&task["landing"], shop.git("rev-parse trunk")),
        (&json!("unmerged"), trunk)
    );
    assert_eq!(task["diff"]["files"], 1);
}

#[tokio::test]
async fn merges_run_one_at_a_time_and_survive_a_worker_restart() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", "touch $BELAY_TASK").await;
    shop.add_agent("other", "touch $BELAY_TASK").await;
    shop.create_project(json!({})).await;
    let keys = [
        shop.complete_new_task().await,
        shop.create_coder_task(json!({ "assignee": "other" })).await,
    ];
    shop.wait_for_task_state(&keys[1], "completed").await;
    shop.patch(
        "/projects/shop",
        json!({ "check": shop.script_command("check", "echo checking; gate check") }),
    )
    .await;
    for key in &keys {
        shop.task_action(key, "merge").await;
    }
    let check = shop.gate("check").reached_pid().await;
    let behind = shop.wait_for_waiting_reason(&keys[1], "merge_queue").await;
    assert_eq!(
        (&behind["landing"], &behind["waiting"]["on"]),
        (&json!("queued"), &json!("T1"))
    );

    worker.restart().await;
    assert!(is_alive(check));
    // The base moves during the check, so what was checked cannot be pushed, and is checked again.
    shop.push_to_trunk("touch theirs");
    worker.kill();
    shop.gate("check").open_for(2);
    eventually("the push", || {
        shop.git("ls-tree --name-only trunk T1") == "T1"
    })
    .await;
    assert_eq!(shop.get("/tasks/T2").await["landing"], "queued");
    worker.restart().await;
    shop.wait_for_merge_state(&keys[0], "merged").await;
    assert_eq!(shop.output(&keys[0]).await, ["checking", "checking"]);

    shop.gate("check").open();
    shop.wait_for_merge_state(&keys[1], "merged").await;
    assert_eq!(
        shop.git("ls-tree --name-only trunk T1 T2 theirs"),
        "T1\nT2\ntheirs"
    );
}

#[tokio::test]
async fn a_rejected_push_blocks_its_task_with_the_reason_and_delays_no_other_merge() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "touch $BELAY_TASK").await;
    shop.create_project(json!({})).await;
    let keys = [
        shop.complete_new_task().await,
        shop.complete_new_task().await,
    ];
    shop.refuse_pushes_to("refs/heads/trunk");
    shop.task_action(&keys[0], "merge").await;
    assert_contains(
        &shop.wait_for_block_reason(&keys[0]).await,
        "protected by policy",
    );

    shop.accept_pushes();
    shop.task_action(&keys[1], "merge").await;
    shop.wait_for_merge_state(&keys[1], "merged").await;
    shop.task_action(&keys[0], "unblock").await;
    assert_eq!(
        shop.wait_for_merge_state(&keys[0], "merged").await["state"],
        "verified"
    );
    assert_eq!(shop.prompt("coder", &keys[0], 2), "");
}

#[tokio::test]
async fn an_agent_waiting_for_a_task_is_woken_when_it_is_merged() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.add_agent("lead", "[ $n = 2 ] || belay api wait_for_tasks tasks=T1")
        .await;
    shop.create_project(
        json!({ "auto_merge": true, "check": shop.script_command("check", "gate check") }),
    )
    .await;
    shop.gate("check").open();
    let key = shop.complete_new_task().await;
    let parent = shop.create_task("Oversee", "lead").await;
    shop.wait_for_waiting_reason(&parent, "awaiting_tasks")
        .await;

    assert_eq!(shop.task_action(&key, "verify").await["landing"], "merging");
    assert_eq!(
        shop.get("/tasks/T2").await["waiting"]["reason"],
        "awaiting_tasks"
    );
    shop.gate("check").open();
    shop.wait_for_task_state(&parent, "completed").await;
    assert_eq!(shop.get("/tasks/T1").await["landing"], "merged");
}

#[tokio::test]
async fn a_task_gets_the_code_of_its_dependencies_and_with_auto_merge_waits_for_their_merge() {
    let shop = ShopFixture::start().await;
    let script = "touch $BELAY_TASK; ls T* | xargs";
    shop.add_agent("coder", script).await;
    shop.add_agent("other", script).await;
    shop.create_project(json!({})).await;
    let first = shop.create_coder_task(json!({})).await;
    let second = shop
        .create_coder_task(json!({ "assignee": "other", "depends_on": [first] }))
        .await;
    assert_eq!(
        shop.wait_for_task_state(&second, "completed").await["summary"],
        "T1 T2"
    );

    shop.patch("/projects/shop", json!({ "auto_merge": true }))
        .await;
    let third = shop.complete_new_task().await;
    let fourth = shop
        .create_coder_task(json!({ "assignee": "other", "depends_on": [third] }))
        .await;
    assert_eq!(
        shop.get(&format!("/tasks/{fourth}")).await["waiting"]["reason"],
        "needs"
    );
    shop.task_action(&third, "verify").await;
    assert_eq!(
        shop.wait_for_task_state(&fourth, "completed").await["summary"],
        "T3 T4"
    );
    assert_eq!(
        shop.get(&format!("/tasks/{third}")).await["landing"],
        "merged"
    );
}

#[tokio::test]
async fn only_a_person_merges_work_from_an_untrusted_trigger() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.add_agent("critic", "").await;
    shop.create_project(json!({ "auto_merge": true, "reviewer": "critic" }))
        .await;
    let template = json!({ "title": "Fix the total", "project": "shop", "assignee": "coder" });
    let trigger = shop
        .post("/triggers", json!({ "name": "bugs", "task": template }))
        .await;
    let hook = text(&trigger["path"]).replace("/api/v1", "");
    shop.with_token(&text(&trigger["secret"]))
        .post(&hook, json!({}))
        .await;

    assert_eq!(
        shop.wait_for_task_state("T1", "verified").await["landing"],
        "unmerged"
    );
    assert_contains(
        &text(&shop.list("/attention").await[0]["summary"]),
        "T1 is ready for a person to merge",
    );
    shop.task_action("T1", "merge").await;
    shop.wait_for_merge_state("T1", "merged").await;
    assert!(shop.list("/attention").await.is_empty());
}
