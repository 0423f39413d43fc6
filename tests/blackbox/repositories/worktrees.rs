//! Each task has a repository and a branch of its own, and a person's checkout is never touched.

use super::*;

#[tokio::test]
async fn a_task_works_in_its_own_worktree_and_its_branch_is_published() {
    let shop = ShopFixture::start().await;
    let script = format!(
        "test -e build/ready; {FIX_THE_BUG}; git commit -qam 'By the agent'; echo $BELAY_TASK > left.txt; echo Fixed"
    );
    let worker = shop.add_agent("coder", &script).await;
    shop.create_project(
        json!({ "setup": "mkdir build && touch build/ready && echo \"token=$BELAY_TOKEN.\"" }),
    )
    .await;
    let title = "--amend $(touch pwned) `touch pwned`";
    let key = shop.create_coder_task(json!({ "title": title })).await;

    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        (&task["branch"], &task["base"], &task["landing"]),
        (&json!("belay/T1"), &json!("trunk"), &json!("unmerged"))
    );
    assert_eq!(task["commit"], shop.git("rev-parse belay/T1"));
    assert_eq!(
        shop.git("log --format=%an:%s trunk..belay/T1"),
        format!("coder:T1: {title}\ncoder:By the agent")
    );
    assert_eq!(
        shop.git("ls-tree --name-only belay/T1"),
        ".gitignore\nleft.txt\nnotes.txt\ntest.sh\ntotal.sh"
    );
    assert_eq!(
        task["diff"],
        json!({ "files": 2, "additions": 2, "deletions": 1, "cut": false })
    );
    assert_contains(
        &shop.diff(&key).await,
        "--- a/total.sh\n+++ b/total.sh\n@@ -1 +1 @@\n-echo $(($1 - $2))\n+echo $(($1 + $2))\n",
    );
    assert_eq!(
        shop.output(&key).await,
        ["token=.", "Fixed"],
        "the set-up runs once, without the agent's token"
    );

    // The next task starts from the base branch as it is by then, in the same mirror.
    shop.push_to_trunk("echo later > later.txt");
    shop.complete_new_task().await;
    assert_eq!(
        shop.git("show belay/T2:later.txt belay/T2:left.txt"),
        "later\nT2"
    );
    let mirrors = worker
        .data_dir
        .join("mirrors")
        .read_dir()
        .unwrap()
        .flatten();
    assert_eq!(
        mirrors
            .filter(|entry| entry.path().extension().is_some_and(|end| end == "git"))
            .count(),
        1
    );
    eventually("the jobs' supervisors to go", || {
        worker.supervisors().len() == 1
    })
    .await;
}

#[tokio::test]
async fn commits_carry_the_machines_identity_and_a_named_base_is_used() {
    let shop = ShopFixture::start().await;
    shop.sh(
        &shop.clone,
        "git config --global user.name Robin; git config --global user.email robin@example.com",
    );
    shop.sh(
        &shop.clone,
        "git switch -qc next; echo next > next.txt; git add .; git commit -qm Next; git push -q origin next",
    );
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(json!({ "base": "next" })).await;
    shop.complete_new_task().await;
    assert_eq!(
        shop.git("log --format=%ae next..belay/T1"),
        "robin@example.com"
    );
    assert_eq!(shop.git("rev-parse belay/T1^"), shop.git("rev-parse next"));
}

#[tokio::test]
async fn saving_a_project_probes_its_repository() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "").await;
    let probe_with = async |settings: Value| {
        shop.patch("/projects/shop", settings).await;
        let is_probed = |project: &Value| project["access"][0]["state"] != "testing";
        let project = shop.wait_until("/projects/shop", is_probed).await;
        format!(
            "{} {}",
            text(&project["access"][0]["state"]),
            text(&project["access"][0]["detail"])
        )
    };
    shop.create_project(json!({})).await;
    assert_eq!(probe_with(json!({})).await, "ok trunk");
    assert_contains(
        &probe_with(json!({ "base": "gone" })).await,
        "has no branch `gone`",
    );
    assert_contains(
        &probe_with(json!({ "repo": shop.scratch.path("nowhere") })).await,
        "does not appear to be a git repository",
    );
}

#[tokio::test]
async fn a_clone_that_needs_a_password_waits_and_tells_a_person_without_prompting() {
    let shop = ShopFixture::start().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/shop.git", listener.local_addr().unwrap());
    let refusal = || async {
        (
            axum::http::StatusCode::UNAUTHORIZED,
            [("www-authenticate", "Basic realm=shop")],
        )
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refusal)).into_future());
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(json!({ "repo": url })).await;

    let key = shop.create_coder_task(json!({})).await;
    let task = shop
        .wait_for_waiting_reason(&key, "repository_unavailable")
        .await;
    assert_contains(
        &text(&task["waiting"]["detail"]),
        "terminal prompts disabled",
    );
    assert_eq!(shop.prompt("coder", &key, 1), "", "the agent never started");
    shop.wait_for_inbox_item("repository_unavailable").await;

    shop.patch("/projects/shop", json!({ "repo": shop.origin }))
        .await;
    assert_eq!(shop.completed(&key).await["attempts"], 1);
    shop.wait_for_no_inbox_item("repository_unavailable").await;
}

#[tokio::test]
async fn a_failed_setup_command_blocks_the_task_with_its_output() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(json!({ "setup": "echo no such package >&2; exit 3" }))
        .await;
    let reason = shop
        .wait_for_block_reason(&shop.create_coder_task(json!({})).await)
        .await;
    assert_contains(&reason, "The set-up command exited with code 3");
    assert_contains(&reason, "\nno such package");
}

#[tokio::test]
async fn a_setup_command_survives_a_worker_restart_and_runs_once() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", "echo working").await;
    shop.create_project(
        json!({ "setup": shop.script_command("setup", "echo setting up; gate setup") }),
    )
    .await;
    let key = shop.create_coder_task(json!({})).await;
    shop.gate("setup").reached().await;
    worker.kill();
    shop.gate("setup").open();
    worker.restart().await;
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(shop.output(&key).await, ["setting up", "working"]);
    assert!(task["landing"].is_null(), "it changed nothing");
    assert_eq!(
        (shop.diff(&key).await, shop.git("branch --list 'belay/*'")),
        (String::new(), String::new())
    );
}

#[tokio::test]
async fn a_refused_push_blocks_the_task_and_unblocking_needs_no_agent() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(json!({})).await;
    shop.refuse_pushes_to("refs/heads/belay/");
    let key = shop.create_coder_task(json!({})).await;
    assert_contains(
        &shop.wait_for_block_reason(&key).await,
        "protected by policy",
    );

    shop.accept_pushes();
    shop.task_action(&key, "unblock").await;
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        (&task["commit"], &task["completed_by"]),
        (&json!(shop.git("rev-parse belay/T1")), &json!("coder"))
    );
    assert_eq!(shop.prompt("coder", &key, 2), "");
}

#[tokio::test]
async fn a_branch_name_that_is_taken_gets_a_suffix() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", &format!("gate working; {FIX_THE_BUG}"))
        .await;
    shop.create_project(json!({})).await;
    let theirs =
        "git commit -q --allow-empty -m Theirs; git push -q origin HEAD:refs/heads/belay/T1";
    shop.sh(&shop.clone, theirs);
    let key = shop.create_coder_task(json!({})).await;
    shop.wait_until("/tasks/T1", |task| task["branch"] == "belay/T1-2")
        .await;

    // Also when the name is taken while the task is being worked on.
    shop.sh(&shop.clone, &format!("{theirs}-2"));
    shop.gate("working").open();
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        task["commit"],
        shop.git(&format!("rev-parse {}", text(&task["branch"])))
    );
    assert_eq!(
        shop.git("show -s --format=%s belay/T1 belay/T1-2"),
        "Theirs\nTheirs"
    );
}

#[tokio::test]
async fn a_reassigned_task_continues_from_its_commit_and_rewriting_needs_no_force_push() {
    let shop = ShopFixture::start().await;
    shop.sh(&shop.origin, "git config receive.denyNonFastForwards true");
    shop.add_agent("coder", "echo one > one.txt").await;
    shop.add_agent(
        "other",
        "mv one.txt two.txt; git add .; git commit -q --amend -m Rewritten",
    )
    .await;
    shop.create_project(json!({})).await;
    let key = shop.complete_new_task().await;
    shop.post("/tasks/T1/assign", json!({ "assignee": "other" }))
        .await;
    let task = shop
        .wait_until("/tasks/T1", |task| {
            task["state"] == "completed" && task["completed_by"] == "other"
        })
        .await;
    assert_eq!(
        (&task["branch"], &task["commit"]),
        (
            &json!("belay/T1-2"),
            &json!(shop.git("rev-parse belay/T1-2"))
        )
    );
    assert_eq!(shop.git("diff --name-only trunk belay/T1-2"), "two.txt");
    assert_contains(
        &shop.revisions(&key).await[1]["notes"].to_string(),
        "does not allow rewriting belay/T1",
    );
    assert_contains(&shop.diff(&key).await, "+++ b/two.txt");
}

#[tokio::test]
async fn a_persons_checkout_is_never_changed_and_its_ignored_files_can_be_copied() {
    let shop = ShopFixture::start().await;
    let mine = "git config receive.denyCurrentBranch updateInstead; echo KEY=1 > .env; echo draft > draft.txt";
    shop.sh(&shop.clone, mine);
    let checkout_state = || {
        shop.sh(
            &shop.clone,
            "git status --short --branch; git rev-parse HEAD; git worktree list; cat *",
        )
    };
    let before = checkout_state();
    let repositories = json!({ shop.clone.to_str().unwrap(): { "copy": [".env", "draft.txt"] } });
    let builder = shop.worker("laptop").set("repositories", repositories);
    builder
        .script(
            "coder",
            &format!("cat .env; ls draft.txt 2>/dev/null; {FIX_THE_BUG}"),
        )
        .start()
        .await;
    shop.create_agent("coder", "laptop", "coder").await;
    shop.add_agent("far", FIX_THE_BUG).await;
    shop.create_project(json!({ "repo": shop.clone, "worker": "laptop" }))
        .await;

    let key = shop.complete_new_task().await;
    assert_eq!(
        shop.output(&key).await,
        ["KEY=1"],
        "a file that is not ignored would be published"
    );
    assert_eq!(
        shop.sh(&shop.clone, "git diff --name-only trunk belay/T1"),
        "total.sh"
    );
    shop.task_action(&key, "merge").await;
    assert_contains(
        &shop.wait_for_block_reason(&key).await,
        "trunk is checked out",
    );
    assert_eq!(checkout_state(), before);

    shop.sh(&shop.clone, "git merge -q belay/T1");
    shop.task_action(&key, "merge").await;
    shop.wait_for_merge_state(&key, "merged").await;
    assert_contains(
        &shop
            .wait_for_block_reason(&shop.create_coder_task(json!({ "assignee": "far" })).await)
            .await,
        "a path on the worker laptop",
    );
}

#[tokio::test]
async fn a_conversation_that_names_a_project_gets_a_disposable_checkout() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "cat notes.txt").await;
    shop.create_project(json!({ "setup": "exit 1" })).await;
    let channel = shop
        .post(
            "/channels",
            json!({ "name": "talk", "members": ["coder"], "project": "shop" }),
        )
        .await;
    assert_eq!(channel["project"], "shop");
    let messages = format!("/conversations/{}/messages", text(&channel["id"]));
    for answer in ["first", "second"] {
        shop.post(
            &messages,
            json!({ "body": "@coder what do the notes say?" }),
        )
        .await;
        shop.wait_for_item(&messages, |message| {
            message["author"] == "coder" && message["body"] == answer
        })
        .await;
        shop.push_to_trunk(&format!("echo second > notes.txt; touch {answer}"));
    }
    assert_eq!(shop.git("branch --list 'belay/*'"), "");
}
