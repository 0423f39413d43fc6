//! How a revision lands: its strategy, its message, its base and its branch.

use super::*;

const TWO_COMMITS: &str =
    "for n in 1 2; do echo $n > $BELAY_TASK-$n; git add .; git commit -qm \"Step $n\"; done";

#[tokio::test]
async fn each_strategy_lands_the_change_with_trailers_for_the_task_and_agent() {
    let shop = ShopFixture::with_project(json!({})).await;
    let edited = "#12 Add the steps\n\nBecause they were missing.";
    // The subjects and parent counts of the base branch's new commits, newest first.
    let cases = [
        ("merge", None, "2 Merge belay/T1: Fix the total"),
        ("squash", None, "1 T2: Fix the total"),
        ("rebase", None, "1 Step 2\n1 Step 1"),
        ("merge", Some(edited), "2 #12 Add the steps"),
        ("squash", Some(edited), "1 #12 Add the steps"),
    ];
    for (strategy, message, expected) in cases {
        shop.cli(&["project", "edit", "shop", "--merge-strategy", strategy])
            .await
            .ok();
        let key = shop.complete_task(json!({}), &[TWO_COMMITS]).await;
        shop.push_to_trunk(&format!("touch before-{key}"));
        let before = shop.git("rev-parse trunk");
        let mut merge = vec!["task", "merge", &key, "--wait"];
        merge.extend(message.iter().flat_map(|message| ["--message", message]));
        shop.cli(&merge).await.ok();

        let log = format!("log --first-parent {before}..trunk");
        let count_parents = "awk -F: '{ print split($1, ids, \" \"), substr($0, length($1) + 2) }'";
        assert_eq!(
            shop.git(&format!("{log} --format=%p:%s | {count_parents}")),
            expected
        );
        let trailers = "%(trailers:key=Belay-Task,key=Belay-Agent,separator=%x2C)";
        assert_eq!(
            shop.git(&format!("{log} --format='{trailers}' | sort -u")),
            format!("Belay-Task: {key},Belay-Agent: coder")
        );
        assert_eq!(
            shop.git(&format!("diff --name-only {before} trunk")),
            format!("{key}-1\n{key}-2")
        );
        let task = shop.get(&format!("/tasks/{key}")).await;
        assert_eq!(task["merge_commit"], shop.git("rev-parse trunk"));
    }
    assert_contains(&shop.git("log -1 --format=%B trunk"), edited);
}

#[tokio::test]
async fn a_merge_that_is_repeated_after_a_crash_lands_once() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    shop.create_project(json!({})).await;
    let hook = shop
        .scratch
        .script("hook", "if grep -q refs/heads/trunk; then gate pushed; fi");
    std::fs::copy(hook, shop.origin.join("hooks/post-receive")).unwrap();
    for strategy in ["squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        let key = shop
            .complete_task(json!({}), &["echo $BELAY_TASK >> notes.txt"])
            .await;
        shop.task_action(&key, "merge").await;
        shop.gate("pushed").reached().await;
        let pushed = shop.git("rev-parse trunk");
        // Someone undoes the change before the worker is back, which a second landing would redo.
        shop.sh(
            &shop.origin,
            "git update-ref refs/heads/trunk $(git commit-tree -p trunk -m Undo trunk~^{tree})",
        );
        crash(&worker).await;
        assert_eq!(shop.landed(&key).await["merge_commit"], pushed);
        shop.assert_in_clone("trunk", "has notes.txt first");
    }
}

#[tokio::test]
async fn a_commit_that_was_removed_from_the_base_does_not_come_back() {
    let shop = ShopFixture::with_project(json!({})).await;
    let remove = "git reset -q --hard HEAD~; git push -qf";
    for strategy in ["merge", "squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        shop.push_to_trunk(&format!("echo leaked-{strategy} > key.txt"));
        let key = shop.complete_task(json!({}), &["touch $BELAY_TASK"]).await;
        shop.sh(&shop.clone, remove);
        shop.land(&key).await;
    }
    // Removed while the agent works, it does not reach the task's branch either.
    shop.push_to_trunk("echo leaked-early > key.txt");
    let key = shop
        .start_task(json!({}), &["touch $BELAY_TASK; gate working"])
        .await;
    shop.gate("working").reached().await;
    shop.sh(&shop.clone, remove);
    shop.gate("working").open();
    shop.completed(&key).await;
    shop.assert_in_clone("belay/T4", "changed T4; never_had leaked");
    shop.land(&key).await;

    // Nor does one that only the agent has fetched.
    let work =
        "gate started; git fetch -q; git merge -q origin/trunk; touch $BELAY_TASK; gate working";
    let key = shop.start_task(json!({}), &[work]).await;
    shop.gate("started").reached().await;
    shop.push_to_trunk("echo leaked-briefly > key.txt");
    shop.gate("started").open();
    shop.gate("working").reached().await;
    shop.sh(&shop.clone, remove);
    shop.gate("working").open();
    shop.completed(&key).await;
    shop.land(&key).await;
    shop.assert_in_clone("trunk", "ls T1 T2 T3 T4 T5; never_had leaked");
}

#[tokio::test]
async fn a_task_lands_on_its_own_base() {
    let shop = ShopFixture::with_project(json!({})).await;
    shop.git("branch release trunk");
    shop.push_to_trunk("echo unreleased > feature.txt");
    let trunk = shop.git("rev-parse trunk");
    let key = shop
        .complete_task(
            json!({ "base": "release" }),
            &["test ! -e feature.txt; touch fix"],
        )
        .await;
    assert_eq!(shop.land(&key).await["base"], "release");
    assert_eq!(shop.git("rev-parse trunk"), trunk);

    // A task that is moved to another base takes only its own change there.
    let moved = shop
        .start_task(json!({}), &["touch moved; gate working"])
        .await;
    shop.gate("working").reached().await;
    shop.cli(&["task", "edit", &moved, "--base", "release"])
        .await
        .ok();
    shop.gate("working").open();
    shop.completed(&moved).await;
    shop.land(&moved).await;
    shop.assert_in_clone("release", "ls fix moved; never_had unreleased");

    let lost = shop.start_task(json!({ "base": "gone" }), &[""]).await;
    assert_contains(&shop.wait_for_block_reason(&lost).await, "no branch `gone`");
}

#[tokio::test]
async fn a_task_continues_an_existing_branch_and_keeps_its_commits() {
    let shop = ShopFixture::with_project(json!({})).await;
    shop.sh(&shop.clone, "git switch -qc draft; echo half > a; git add .; git commit -qm Half; git push -q origin draft");
    let theirs = shop.git("rev-parse draft");
    let steps = [
        "echo whole >> a; git commit -qa --amend -m Whole",
        "git reset -q --soft origin/draft",
    ];
    let key = shop
        .complete_task(json!({ "from_branch": "draft" }), &steps)
        .await;
    assert_contains(&shop.prompt("coder", &key, 2), "does not rewrite");
    assert_eq!(shop.git("rev-parse draft~"), theirs);
    assert_contains(&shop.diff(&key).await, "+half\n+whole");
    assert_eq!(shop.land(&key).await["branch"], "draft");
    shop.assert_in_clone("trunk", r"has a $'half\nwhole'");

    // Continuing the base branch would publish on it without a review.
    for (branch, reason) in [("trunk", "cannot be trunk"), ("gone", "no branch `gone`")] {
        let key = shop
            .start_task(json!({ "from_branch": branch }), &["touch b"])
            .await;
        assert_contains(&shop.wait_for_block_reason(&key).await, reason);
    }
}

#[tokio::test]
async fn a_merged_branch_is_deleted_only_if_the_project_asks() {
    let shop = ShopFixture::with_project(json!({ "merge_strategy": "squash" })).await;
    shop.land(&shop.complete_task(json!({}), &["touch a"]).await)
        .await;
    shop.cli(&["project", "edit", "shop", "--delete-merged-branches"])
        .await
        .ok();
    let key = shop.complete_task(json!({}), &["touch b"]).await;
    shop.land(&key).await;
    assert_eq!(shop.git("branch --list 'belay/*'"), "belay/T1");
}

#[tokio::test]
async fn a_resolved_conflict_lands_and_can_be_reverted_under_each_strategy() {
    let shop = ShopFixture::with_project(json!({})).await;
    for strategy in ["merge", "squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        let steps = [
            "echo mine > notes.txt; touch $BELAY_TASK",
            "echo both > notes.txt",
        ];
        let key = shop.complete_task(json!({}), &steps).await;
        shop.push_to_trunk(&format!("echo {strategy} | tee notes.txt > {strategy}"));
        shop.task_action(&key, "merge").await;
        assert_eq!(shop.completed(&key).await["diff"]["files"], 2);
        shop.land(&key).await;
        shop.assert_in_clone("trunk", &format!("has notes.txt both; ls {key} {strategy}"));

        let revert = text(&shop.task_action(&key, "revert").await["key"]);
        shop.completed(&revert).await;
        shop.land(&revert).await;
        let is_undone = format!("has notes.txt {strategy}; ls {strategy}; not test -e {key}");
        shop.assert_in_clone("trunk", &is_undone);
    }
}

#[tokio::test]
async fn a_commit_that_is_removed_during_the_merges_check_stays_removed() {
    let shop = ShopFixture::with_project(json!({})).await;
    let check = shop.script_command("check", "if [ -e key.txt ]; then gate check; fi");
    let key = shop
        .complete_task(json!({ "check": check }), &["touch a"])
        .await;
    shop.push_to_trunk("echo leaked > key.txt");
    shop.task_action(&key, "merge").await;
    shop.gate("check").reached().await;
    shop.sh(&shop.clone, "git reset -q --hard HEAD~; git push -qf");
    shop.gate("check").open();
    shop.landed(&key).await;
    shop.assert_in_clone("trunk", "ls a; never_had leaked");
}

#[tokio::test]
async fn a_merge_that_is_reported_after_a_newer_revision_does_not_count_for_that_revision() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    shop.add_agent("other", "touch second").await;
    shop.create_project(json!({})).await;
    let key = shop.complete_task(json!({}), &["touch first"]).await;
    let check = shop.script_command("check", "[ -e second ] || gate merging");
    shop.patch("/projects/shop", json!({ "check": check }))
        .await;
    shop.task_action(&key, "merge").await;
    shop.gate("merging").reached().await;
    worker.kill();
    shop.gate("merging").open();
    eventually("the push", || {
        shop.git("ls-tree --name-only trunk").contains("first")
    })
    .await;

    shop.task_action(&key, "reopen").await;
    shop.post("/tasks/T1/assign", json!({ "assignee": "other" }))
        .await;
    shop.completed(&key).await;
    worker.restart().await;
    shop.wait_for_item("/conversations/T1/messages", |message| {
        text(&message["body"]).contains("earlier commit")
    })
    .await;
    assert_eq!(shop.get("/tasks/T1").await["landing"], "unmerged");
    shop.land(&key).await;
    shop.assert_in_clone("trunk", "ls first second");
}
