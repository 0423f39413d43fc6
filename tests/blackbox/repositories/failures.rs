//! Outages and hangs are retried, and damage is repaired. Neither costs an attempt or loses work
//! in silence.

use super::*;

/// A shop that its worker reaches through `GIT_SSH_COMMAND`. That command serves the local
/// repository, after it has run whatever the file `link` holds.
async fn shop_behind_ssh(settings: Value) -> ShopFixture {
    let shop = ShopFixture::start().await;
    set_link(&shop, "");
    let ssh = r#"[ "$1" != -G ] || exit 1; source $SCRATCH/scripts/link; command="${*: -1}"; eval "git ${command#git-}""#;
    let ssh = shop.scratch.script("remote-shell", ssh);
    shop.add_coder_on(
        shop.coder_worker()
            .env("GIT_SSH_COMMAND", ssh.to_str().unwrap()),
    )
    .await;
    let repo = format!("git@localhost:{}", shop.origin.display());
    shop.create_project(merge_json(json!({ "repo": repo }), settings))
        .await;
    shop.wait_until("/projects/shop", |project| {
        project["access"][0]["state"] == "ok"
    })
    .await;
    shop
}

fn set_link(shop: &ShopFixture, script: &str) {
    shop.scratch.script("link", script);
}

const OUTAGE: &str =
    "echo 'ssh: connect to host localhost port 22: Connection refused' >&2; exit 255";

#[tokio::test]
async fn an_outage_delays_checkouts_submissions_and_merges_and_costs_no_attempt() {
    let shop = shop_behind_ssh(json!({})).await;
    let wait_out_outage = async |key: &str| {
        let task = shop
            .wait_for_waiting_reason(key, "repository_unavailable")
            .await;
        assert_contains(&text(&task["waiting"]["detail"]), "coder-worker");
        assert_eq!(
            shop.list("/attention")
                .await
                .iter()
                .filter(|item| item["kind"] != "review")
                .count(),
            0
        );
        set_link(&shop, "");
    };
    set_link(&shop, OUTAGE);
    let once = json!({ "max_attempts": 1 });
    let key = shop
        .start_task(once.clone(), &["touch a; gate working"])
        .await;
    let queued = shop.start_task(once, &["touch b"]).await;
    wait_out_outage(&key).await;

    shop.gate("working").reached().await;
    set_link(&shop, OUTAGE);
    shop.gate("working").open();
    wait_out_outage(&key).await;
    assert_eq!(shop.completed(&key).await["attempts"], 1);
    assert_eq!(shop.completed(&queued).await["attempts"], 1);

    set_link(&shop, OUTAGE);
    shop.task_action(&key, "merge").await;
    wait_out_outage(&key).await;
    shop.landed(&key).await;
    shop.assert_in_clone("trunk", "ls a");
}

#[tokio::test]
async fn a_repository_that_hangs_is_tried_again_and_a_person_is_told_if_that_lasts() {
    let shop = shop_behind_ssh(json!({ "timeout_seconds": 1 })).await;
    let key = shop
        .start_task(json!({ "max_attempts": 1 }), &["touch a; gate working"])
        .await;
    shop.gate("working").reached().await;
    set_link(&shop, "gate hung");
    shop.gate("working").open();
    let hung = shop.gate("hung").reached_pid().await;
    set_link(&shop, OUTAGE);
    shop.wait_for_waiting_reason(&key, "repository_unavailable")
        .await;
    eventually("the hung connection to be closed", || !is_alive(hung)).await;

    shop.patch("/deadlines", json!({ "offline_seconds": 1 }))
        .await;
    shop.wait_for_inbox_item("repository_unavailable").await;
    set_link(&shop, "");
    shop.completed(&key).await;
    shop.wait_for_no_inbox_item("repository_unavailable").await;
}

#[tokio::test]
async fn a_task_names_the_git_step_that_it_waits_for() {
    let shop = shop_behind_ssh(json!({})).await;
    let key = shop.start_task(json!({}), &["touch a; gate working"]).await;
    shop.gate("working").reached().await;
    set_link(&shop, "gate hung");
    shop.gate("working").open();
    shop.gate("hung").reached().await;

    shop.wait_until(&format!("/tasks/{key}"), |task| {
        let detail = task["waiting"]["detail"].as_str().unwrap_or_default();
        detail.contains("Waiting for `git fetch`")
    })
    .await;
    set_link(&shop, "");
    shop.gate("hung").open();
    shop.completed(&key).await;
}

#[tokio::test]
async fn a_push_whose_reply_is_lost_is_not_taken_for_someone_elses() {
    let shop = shop_behind_ssh(json!({ "merge_strategy": "squash" })).await;
    // The hook drops the connection once for each branch, after the branch has moved.
    let hook = r#"read -r _ _ name; mkdir "$SCRATCH/dropped-${name##*/}" && kill -9 $PPID"#;
    std::fs::copy(
        shop.scratch.script("hook", hook),
        shop.origin.join("hooks/post-receive"),
    )
    .unwrap();
    let key = shop
        .complete_task(json!({}), &["echo second >> notes.txt"])
        .await;
    assert_eq!(shop.land(&key).await["branch"], "belay/T1");
    shop.assert_in_clone(
        "trunk",
        r"has notes.txt $'first\nsecond'; is $(git rev-list --count HEAD) 2",
    );
}

#[tokio::test]
async fn stale_locks_and_broken_objects_are_repaired_and_the_work_is_kept() {
    let shop = ShopFixture::with_project(json!({ "check": "true" })).await;
    let work = r#"mirror=$(dirname "$(cat .git/objects/info/alternates)")
        echo one > committed; git add .; git commit -qm Work; echo two > left
        corrupt() { for file; do rm -f "$file"; echo broken > "$file"; done; }"#;
    let damages = [
        (
            "locks in the folder",
            "cd .git; touch index.lock HEAD.lock config.lock packed-refs.lock shallow.lock refs/heads/belay/$BELAY_TASK.lock",
        ),
        (
            "locks in the mirror",
            "cd $mirror; mkdir -p refs/remotes/origin/belay; touch HEAD.lock config.lock packed-refs.lock refs/remotes/origin/{trunk,belay/$BELAY_TASK}.lock",
        ),
        (
            "a lock in the origin",
            "cd $SCRATCH/shop.git; touch -t 202001010000 refs/heads/belay/$BELAY_TASK.lock",
        ),
        ("a broken index", "corrupt .git/index"),
        ("a broken HEAD", "corrupt .git/HEAD"),
        (
            "an empty branch file",
            ": > .git/refs/heads/belay/$BELAY_TASK",
        ),
        ("broken objects in the folder", "corrupt .git/objects/??/*"),
        (
            "broken objects in the mirror",
            "corrupt $(find $mirror/objects -type f)",
        ),
        (
            "a broken configuration in the mirror",
            "echo '[' > $mirror/config",
        ),
        ("a deleted mirror", "rm -rf $mirror"),
    ];
    let scripts = damages.map(|(name, damage)| (name, format!("{work}\n{damage}")));
    let cases = scripts.each_ref().map(|(name, work)| Case {
        name,
        work,
        expect: "changed 'committed left'; has committed one; git fsck --strict",
        ..Case::default()
    });
    shop.check_cases(&cases).await;
    shop.land("T1").await;
}

#[tokio::test]
async fn work_whose_folder_is_deleted_is_done_again_and_is_never_completed_empty() {
    let shop = ShopFixture::with_project(json!({})).await;
    let case = |name, work| Case {
        name,
        work,
        told: &["disappeared"],
        fix: "touch a",
        expect: "changed a",
    };
    shop.check_cases(&[
        case("deleted", r#"touch a; rm -rf "$PWD""#),
        case("emptied", "touch a; find . -mindepth 1 -delete"),
    ])
    .await;
}

#[tokio::test]
async fn a_task_whose_published_branch_is_deleted_still_lands_its_work() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    shop.create_project(json!({})).await;
    let cases = [
        ("T1", "true"),
        ("T2", "rm -rf mirrors"),
        ("T3", "rm -rf mirrors work/*"),
    ];
    for (key, loss) in cases {
        shop.complete_task(json!({}), &["echo work > $BELAY_TASK"; 3])
            .await;
        shop.sh(
            &shop.origin,
            &format!("git branch -qD belay/{key}; git gc -q --prune=now"),
        );
        shop.sh(&worker.data_dir, loss);
        shop.task_action(key, "merge").await;
        let has_ended = |task: &Value| {
            task["landing"] == "merged"
                || task["state"] == "completed"
                || task["state"] == "blocked"
        };
        // Work that had to be submitted again is reviewed again.
        if shop.wait_until(&format!("/tasks/{key}"), has_ended).await["landing"] != "merged" {
            shop.completed(key).await;
            shop.land(key).await;
        }
        shop.assert_in_clone("trunk", &format!("has {key} work"));
    }
}

#[tokio::test]
async fn a_worker_that_may_not_push_waits_and_raises_one_inbox_item() {
    let shop = shop_behind_ssh(json!({})).await;
    set_link(
        &shop,
        r#"if [[ $* == *receive-pack* ]]; then echo 'ERROR: Permission to shop denied' >&2; exit 1; fi"#,
    );
    let once = json!({ "max_attempts": 1 });
    let first = shop.start_task(once.clone(), &["touch a"]).await;
    let second = shop.start_task(once, &["touch b"]).await;
    shop.wait_for_inbox_item("repository_unavailable").await;
    shop.wait_for_waiting_reason(&second, "repository_unavailable")
        .await;
    assert_eq!(shop.inbox_items("repository_unavailable").await.len(), 1);
    set_link(&shop, "");
    shop.cli(&["project", "test", "shop"]).await.ok();
    shop.completed(&first).await;
    shop.completed(&second).await;
}

#[tokio::test]
async fn content_that_the_repository_refuses_goes_back_to_the_agent() {
    let shop = ShopFixture::with_project(json!({})).await;
    let hook = "read -r _ new _; if git cat-file -e $new:dump; then echo 'dump exceeds the file size limit'; exit 1; fi";
    std::fs::copy(
        shop.scratch.script("hook", hook),
        shop.origin.join("hooks/pre-receive"),
    )
    .unwrap();
    shop.check_cases(&[Case {
        name: "a large file",
        work: "touch a dump",
        told: &["file size limit"],
        fix: "git rm -q dump; git commit -q --amend -m Small",
        expect: "changed a",
    }])
    .await;
}

#[tokio::test]
async fn damage_between_two_merges_is_repaired() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    shop.create_project(json!({ "merge_strategy": "squash" }))
        .await;
    for damage in [
        "true",
        "cd work/merging-*; touch .git/index.lock .git/HEAD.lock stray; echo stray > notes.txt",
        "cd work/merging-*; echo broken > .git/index",
        "rm -rf work/merging-*/.git",
        "rm -rf mirrors/*.git",
        "for file in $(find mirrors/*.git/objects -type f); do rm -f $file; echo broken > $file; done",
    ] {
        let key = shop
            .complete_task(json!({}), &["echo $BELAY_TASK > $BELAY_TASK"])
            .await;
        shop.sh(&worker.data_dir, damage);
        shop.land(&key).await;
        assert_eq!(shop.git("diff --name-only trunk~ trunk"), key, "{damage}");
    }
}
