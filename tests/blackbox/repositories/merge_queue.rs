//! The merge queue: batches, the search for a failing task, flaky checks, and several workers.

use super::*;

const QUEUE: &str = "/projects/shop/merge-queue";
const ADD_FILE: &str = "echo $BELAY_TASK > $BELAY_TASK";

impl ShopFixture {
    /// Completes tasks that each add a file named for the task. None gets a second attempt.
    async fn complete_tasks(&self, count: usize) -> Vec<String> {
        let mut keys = Vec::new();
        for _ in 0..count {
            keys.push(self.complete_once(json!({}), ADD_FILE).await);
        }
        keys
    }

    async fn complete_once(&self, fields: Value, work: &str) -> String {
        let fields = merge_json(json!({ "max_attempts": 1 }), fields);
        self.complete_task(fields, &[work]).await
    }

    /// Sets a check that also logs which tasks each of its merge runs covers.
    async fn set_merge_check(&self, script: &str) {
        let script = format!(
            r#"[ -n "$BELAY_TASKS" ] || exit 0; echo "$BELAY_TASKS" >> "$SCRATCH/checks"; {script}"#
        );
        let check = self.script_command("check", &script);
        self.patch("/projects/shop", json!({ "check": check }))
            .await;
    }

    fn take_merge_checks(&self) -> Vec<String> {
        let log = self.scratch.read("checks");
        self.scratch.bash("rm -f checks");
        log.lines().map(str::to_owned).collect()
    }

    /// Queues the tasks so that the planner sees them all at once.
    async fn queue_together(&self, keys: &[impl AsRef<str>]) {
        self.post("/pause", json!({})).await;
        for key in keys {
            self.task_action(key.as_ref(), "merge").await;
        }
        self.post("/resume", json!({})).await;
    }

    async fn wait_for_empty_queue(&self) -> Value {
        let is_empty = |queue: &Value| queue["length"] == 0 && queue["candidates"] == json!([]);
        self.wait_until(QUEUE, is_empty).await
    }

    /// The tasks that the base branch's own commits name, oldest first.
    fn landed_tasks(&self) -> String {
        let format = "--format='%(trailers:key=Belay-Task,valueonly)'";
        self.git(&format!(
            "log --first-parent --reverse {format} trunk | xargs"
        ))
    }
}

#[tokio::test]
async fn a_batch_takes_one_check_and_each_task_lands_as_its_own_commit_in_order_of_priority() {
    let shop = ShopFixture::with_project(json!({ "delete_merged_branches": true })).await;
    shop.set_merge_check("ls $BELAY_TASKS").await;
    let mut expected = Vec::new();
    for strategy in ["merge", "squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        let first = shop.complete_once(json!({}), ADD_FILE).await;
        let change = format!("{ADD_FILE}; echo changed > {first}");
        let stacked = shop
            .complete_once(
                json!({ "depends_on": [first], "priority": "high" }),
                &change,
            )
            .await;
        let urgent = shop
            .complete_once(json!({ "priority": "urgent" }), ADD_FILE)
            .await;
        shop.queue_together(&[&first, &stacked, &urgent]).await;

        let order = [urgent, first, stacked];
        for key in &order {
            let commit = text(&shop.landed(key).await["merge_commit"]);
            assert_contains(
                &shop.git(&format!("diff --name-only {commit}~ {commit}")),
                key,
            );
        }
        assert_eq!(shop.take_merge_checks(), [order.join(" ")], "{strategy}");
        expected.extend(order);
        assert_eq!(shop.landed_tasks(), expected.join(" "), "{strategy}");
        assert_eq!(shop.git("branch --list 'belay/*'"), "");
    }
}

#[tokio::test]
async fn of_two_tasks_that_fail_only_together_the_later_goes_back_and_the_others_land() {
    let shop = ShopFixture::with_project(json!({ "merge_strategy": "squash" })).await;
    let mut keys = shop.complete_tasks(3).await;
    keys.push(shop.complete_once(json!({}), "echo mine > T1").await);
    keys.push(shop.complete_once(json!({}), "echo mine > T2").await);
    shop.set_merge_check("! ls T1 T2 || { echo 'T1 and T2 clash'; exit 1; }")
        .await;
    shop.queue_together(&keys).await;

    // T4 conflicts with T1. T5 conflicts with T2, which does not land, and then fails as T2 did.
    for (key, reason) in [
        ("T2", "T1 and T2 clash"),
        ("T4", "It conflicts with trunk"),
        ("T5", "T1 and T2 clash"),
    ] {
        assert_contains(&shop.wait_for_block_reason(key).await, reason);
    }
    let queue = shop.wait_for_empty_queue().await;
    assert_eq!(shop.landed_tasks(), "T1 T3");
    assert_eq!(queue["flaky_checks"], json!([]));
    let checks = shop.take_merge_checks();
    assert_eq!(checks[0], "T1 T2 T3 T4 T5");
    assert_eq!(checks.iter().filter(|tasks| *tasks == "T2").count(), 2);
}

#[tokio::test]
async fn a_push_by_a_person_or_a_cancellation_in_mid_batch_has_the_batch_checked_again() {
    let shop = ShopFixture::with_project(json!({ "merge_strategy": "squash" })).await;
    let keys = shop.complete_tasks(4).await;
    shop.set_merge_check(r#"gate check "$(ls T? theirs 2>/dev/null | xargs)""#)
        .await;
    shop.queue_together(&keys[..3]).await;
    assert_eq!(shop.gate("check").reached().await, "T1 T2 T3");

    shop.task_action("T2", "cancel").await;
    assert_eq!(shop.gate("check").reached().await, "T1 T3");
    shop.push_to_trunk("touch theirs");
    shop.gate("check").open();
    assert_eq!(shop.gate("check").reached().await, "T1 T3 theirs");
    assert_eq!(shop.landed_tasks(), "", "nothing lands unchecked");

    let behind = shop.task_action("T4", "merge").await;
    assert_eq!(behind["waiting"]["reason"], "merge_queue");
    let queue = shop.get(QUEUE).await;
    assert_eq!(queue["candidates"][0]["tasks"], json!(["T1", "T3"]));
    assert_eq!(queue["entries"][1]["state"], "testing");
    assert_eq!(queue["entries"][2]["state"], "waiting");
    shop.gate("check").open();

    assert_eq!(shop.gate("check").reached().await, "T1 T3 T4 theirs");
    let queue = shop.get(QUEUE).await;
    assert!(queue["entries"][0]["expected_wait_seconds"].as_u64() > Some(0));
    let printed = shop.cli(&["project", "queue", "shop"]).await.ok();
    for part in [
        "1 task is in the merge queue",
        "T4",
        "testing",
        "coder-worker",
    ] {
        assert_contains(&printed, part);
    }
    shop.gate("check").open();
    shop.landed("T4").await;
    assert_eq!(shop.landed_tasks(), "T1 T3 T4");
}

#[tokio::test]
async fn a_batch_is_stopped_when_its_check_changes_or_batching_is_turned_off() {
    let shop = ShopFixture::with_project(json!({})).await;
    let keys = shop.complete_tasks(2).await;
    let check =
        |name: &str| shop.script_command(name, &format!(r#"gate check "{name} $BELAY_TASKS""#));
    shop.patch("/projects/shop", json!({ "check": check("old") }))
        .await;
    shop.queue_together(&keys).await;
    assert_eq!(shop.gate("check").reached().await, "old T1 T2");

    for (path, change, next) in [
        (
            "/projects/shop",
            json!({ "check": check("new") }),
            "new T1 T2",
        ),
        (
            "/projects/shop",
            json!({ "merge_batching": false }),
            "new T1",
        ),
        ("/tasks/T1", json!({ "check": check("own") }), "own T1"),
    ] {
        shop.patch(path, change).await;
        assert_eq!(shop.gate("check").reached().await, next);
    }
    assert_eq!(shop.landed_tasks(), "");
    shop.gate("check").open();
    assert_eq!(shop.gate("check").reached().await, "new T2");
    shop.gate("check").open();
    shop.landed("T2").await;
}

#[tokio::test]
async fn a_stack_lands_from_the_bottom_up_in_any_order_of_arrival_and_without_a_canceled_task() {
    let shop = ShopFixture::with_project(json!({ "merge_strategy": "squash" })).await;
    shop.complete_once(json!({}), "touch T1 debug.log").await;
    shop.complete_once(json!({ "depends_on": ["T1"] }), "touch T2; rm debug.log")
        .await;
    shop.complete_once(json!({}), ADD_FILE).await;
    shop.complete_once(json!({ "depends_on": ["T3"] }), ADD_FILE)
        .await;
    shop.set_merge_check(r#"gate check "$(ls T? debug.log 2>/dev/null | xargs)""#)
        .await;
    shop.queue_together(&["T2", "T1", "T4"]).await;
    assert_eq!(shop.gate("check").reached().await, "T1 T2 T3 T4");

    // T3 is not in the queue. It would have landed with T4.
    shop.task_action("T3", "cancel").await;
    assert_eq!(shop.gate("check").reached().await, "T1 T2 T4");
    shop.gate("check").open();
    shop.landed("T4").await;
    assert_eq!(shop.landed_tasks(), "T1 T2 T4");
}

#[tokio::test]
async fn a_stack_passes_a_task_whose_only_worker_is_offline() {
    let shop = ShopFixture::with_project(json!({ "merge_strategy": "squash" })).await;
    shop.complete_once(json!({}), ADD_FILE).await;
    shop.complete_once(json!({ "depends_on": ["T1"] }), ADD_FILE)
        .await;
    let alice = shop.add_member("alice").await;
    let laptop = shop.worker("laptop").owner(&alice);
    let laptop = laptop.script("sh", "touch hers").start().await;
    alice.create_agent("hers", "laptop", "sh").await;
    let task = json!({ "title": "Hers", "project": "shop", "assignee": "hers" });
    alice.post("/tasks", task).await;
    shop.completed("T3").await;
    laptop.kill();
    shop.wait_for_worker_status("laptop", "offline").await;
    alice.post("/tasks/T3/merge", json!({})).await;
    shop.queue_together(&["T1", "T2"]).await;

    shop.landed("T2").await;
    assert_eq!(shop.landed_tasks(), "T1 T2");
    let queue = shop.get(QUEUE).await;
    assert_eq!(queue["entries"][0]["waiting"]["reason"], "worker_offline");
}

#[tokio::test]
async fn a_batch_whose_worker_is_lost_lands_once_through_another_worker() {
    let shop = ShopFixture::start().await;
    let laptop = shop.add_coder().await;
    shop.create_project(json!({ "merge_strategy": "squash" }))
        .await;
    let keys = shop.complete_tasks(3).await;
    shop.set_merge_check("[[ $PWD != *coder-worker* ]] || gate check")
        .await;
    shop.patch("/deadlines", json!({ "offline_seconds": 1 }))
        .await;
    shop.queue_together(&keys).await;
    let check = shop.gate("check").reached_pid().await;

    // The first of these runs no project's commands, which must not block a task.
    let _unwilling = shop
        .worker("a")
        .set("project_commands", false)
        .start()
        .await;
    let _spare = shop.worker("spare").start().await;
    laptop.kill();
    for key in &keys {
        shop.landed(key).await;
    }
    let tip = shop.git("rev-parse trunk");

    // The lost job goes on by itself, and finds that it has nothing to push.
    assert!(is_alive(check));
    shop.gate("check").open();
    eventually("the lost job to end", || {
        !laptop
            .processes()
            .iter()
            .any(|process| process.command_line.contains(" workspace "))
    })
    .await;
    laptop.restart().await;
    shop.wait_for_empty_queue().await;
    assert_eq!(shop.git("rev-parse trunk"), tip);
    assert_eq!(shop.landed_tasks(), "T1 T2 T3");
    assert!(shop.inbox_items("lost_worker").await.is_empty());
}

#[tokio::test]
async fn a_flaky_failure_sends_no_task_back_and_files_that_have_passed_are_not_checked_again() {
    let shop = ShopFixture::with_project(json!({})).await;
    let keys = shop.complete_tasks(3).await;
    shop.set_merge_check(
        r#"! mkdir "$SCRATCH/failed-once" 2>/dev/null || { echo unlucky; exit 1; }"#,
    )
    .await;
    shop.cli(&["project", "edit", "shop", "--merge-batching=false"])
        .await
        .ok();
    shop.queue_together(&keys[..2]).await;
    shop.landed("T2").await;
    assert_eq!(shop.take_merge_checks(), ["T1", "T1", "T2"]);
    assert_eq!(shop.landed_tasks(), "T1 T2");
    let flaky = &shop.get(QUEUE).await["flaky_checks"][0];
    assert_eq!(flaky["task"], "T1");
    assert_eq!(flaky["tree"], shop.git("rev-parse trunk~^{tree}"));
    assert_contains(&text(&flaky["output"]), "unlucky");

    shop.refuse_pushes_to("refs/heads/trunk");
    shop.task_action("T3", "merge").await;
    shop.wait_for_block_reason("T3").await;
    shop.accept_pushes();
    shop.task_action("T3", "unblock").await;
    shop.landed("T3").await;
    assert_eq!(shop.take_merge_checks(), ["T3"]);
}

#[tokio::test]
async fn a_batch_runs_on_no_private_worker_of_another_person() {
    let shop = ShopFixture::with_project(json!({})).await;
    let keys = shop.complete_tasks(3).await;
    let alice = shop.add_member("alice").await;
    let private = shop.worker("private").owner(&alice).start().await;
    let spare = shop.worker("spare").start().await;
    shop.set_merge_check("gate check").await;
    shop.queue_together(&keys).await;

    let queue = shop.get(QUEUE).await;
    let candidates = queue["candidates"].as_array().unwrap();
    let workers: Vec<_> = candidates.iter().map(|own| text(&own["worker"])).collect();
    assert_eq!(workers, ["coder-worker", spare.name.as_str()]);
    assert_eq!(candidates[0]["tasks"], json!(keys));

    // Whichever pushes second finds the same files on the new tip.
    shop.gate("check").reached().await;
    shop.gate("check").reached().await;
    shop.gate("check").open_for(2);
    shop.wait_for_empty_queue().await;
    assert_eq!(shop.landed_tasks(), "T1 T2 T3");
    assert_eq!(shop.take_merge_checks().len(), 2);
    assert!(work_folders(&private).is_empty());
}
