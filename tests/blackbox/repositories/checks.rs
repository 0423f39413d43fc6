//! A task is completed only if its check passes.

use super::*;

#[tokio::test]
async fn a_failed_check_starts_a_new_attempt_whose_prompt_has_the_output() {
    let shop = ShopFixture::start().await;
    shop.add_agent(
        "coder",
        &format!("if [ $n = 1 ]; then echo 'echo 7' > total.sh; echo Surely fixed; else {FIX_THE_BUG}; fi"),
    )
    .await;
    shop.create_project(json!({ "check": "touch leaving.txt; sh test.sh" }))
        .await;
    let mut events = shop.events().await;
    let key = shop.create_coder_task(json!({})).await;

    let mut states = Vec::new();
    while states.last().is_none_or(|state| state != "completed") {
        states.push(text(&events.next_of("pm.task.state_changed").await["to"]));
    }
    assert_eq!(
        states,
        [
            "running",
            "checking",
            "open",
            "running",
            "checking",
            "completed"
        ]
    );
    assert_contains(&shop.prompt("coder", &key, 1), "sh test.sh");
    for part in ["Surely fixed", "expected 5, got 7", "exited with code 1"] {
        assert_contains(&shop.prompt("coder", &key, 2), part);
    }
    assert_eq!(shop.get("/tasks/T1").await["attempts"], 2);
    assert_eq!(shop.git("diff --name-only trunk belay/T1"), "total.sh");
}

#[tokio::test]
async fn a_task_whose_check_keeps_failing_is_blocked_and_opens_an_inbox_item() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "echo $n > tries.txt").await;
    shop.create_project(json!({ "check": "true" })).await;
    let key = shop
        .create_coder_task(json!({ "check": "sh test.sh", "max_attempts": 2 }))
        .await;
    assert_contains(
        &shop.wait_for_block_reason(&key).await,
        "expected 5, got -1",
    );
    let task = shop.get("/tasks/T1").await;
    assert_eq!(
        (&task["attempts"], &task["commit"], &task["landing"]),
        (&json!(2), &Value::Null, &Value::Null)
    );
    assert_eq!(shop.wait_for_inbox_item("blocked_task").await["task"], key);
    assert_contains(&shop.diff(&key).await, "+2");
    assert_eq!(shop.git("branch --list 'belay/*'"), "");
    shop.call("POST", "/tasks/T1/merge", json!({}))
        .await
        .expect_error("illegal_transition");
}

#[tokio::test]
async fn a_task_with_no_repository_is_checked_in_its_folder() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "echo $n > count").await;
    let key = shop
        .create_coder_task(json!({ "project": "default", "check": "cat count; grep -q 2 count" }))
        .await;
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        (&task["attempts"], &task["branch"]),
        (&json!(2), &Value::Null)
    );
    assert_eq!(shop.output(&key).await, ["1", "2"]);
    shop.call("POST", "/tasks/T1/merge", json!({}))
        .await
        .expect_error("conflict");
}

#[tokio::test]
async fn a_check_is_stopped_at_its_time_limit_with_all_that_it_started() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    let check = shop.script_command(
        "check",
        "setsid sleep 600 >/dev/null 2>&1 & echo $! > $SCRATCH/stray; sleep 600",
    );
    shop.create_project(json!({ "check": check, "timeout_seconds": 2 }))
        .await;
    assert_contains(
        &shop
            .wait_for_block_reason(&shop.create_coder_task(json!({ "max_attempts": 1 })).await)
            .await,
        "time limit of 2 seconds",
    );
    assert!(
        !shop
            .scratch
            .read("stray")
            .trim()
            .parse()
            .is_ok_and(is_alive)
    );
}

#[tokio::test]
async fn a_check_waits_for_the_run_to_exit_and_takes_a_slot_but_leaves_the_agent_free() {
    let shop = ShopFixture::start().await;
    let script = "[ $BELAY_TASK = T1 ] || exit 0; belay task complete >/dev/null; gate exiting; echo late > late.txt";
    let worker = shop
        .worker("small")
        .set("slots", 1)
        .script("coder", script)
        .start()
        .await;
    shop.create_agent("coder", "small", "coder").await;
    shop.create_project(json!({})).await;
    let key = shop
        .create_coder_task(json!({ "check": shop.script_command("check", "gate check") }))
        .await;
    assert_eq!(
        shop.wait_for_waiting_reason(&key, "previous_run").await["state"],
        "checking"
    );
    shop.gate("exiting").open();
    shop.gate("check").reached().await;

    let next = shop.create_coder_task(json!({})).await;
    shop.wait_for_waiting_reason(&next, "no_free_slot").await;
    let config = worker.data_dir.join("worker.toml");
    std::fs::write(
        &config,
        std::fs::read_to_string(&config)
            .unwrap()
            .replace("slots = 1", "slots = 2"),
    )
    .unwrap();
    shop.wait_for_task_state(&next, "completed").await;
    shop.gate("check").open();
    shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(shop.git("show belay/T1:late.txt"), "late");
}

#[tokio::test]
async fn a_check_outlives_its_worker_and_the_server() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(
        json!({ "check": shop.script_command("check", "echo before; gate check; echo after") }),
    )
    .await;
    let key = shop.create_coder_task(json!({})).await;
    let check = shop.gate("check").reached_pid().await;
    worker.kill();
    shop.wait_for_waiting_reason(&key, "worker_offline").await;
    shop.restart().await;
    worker.restart().await;
    assert!(is_alive(check));

    // The check ends, and the branch is pushed, while the worker is down.
    worker.kill();
    shop.gate("check").open();
    eventually("the branch", || {
        !shop.git("branch --list belay/T1").is_empty()
    })
    .await;
    worker.restart().await;
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert_eq!(
        (&task["attempts"], &task["commit"]),
        (&json!(1), &json!(shop.git("rev-parse belay/T1")))
    );
    assert_eq!(shop.output(&key).await, ["before", "after"]);
}

#[tokio::test]
async fn a_check_whose_supervisor_dies_runs_again_without_using_an_attempt() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", FIX_THE_BUG).await;
    let agent_supervisor = worker.supervisors()[0].pid;
    shop.create_project(json!({ "check": shop.script_command("check", "gate check") }))
        .await;
    let key = shop.create_coder_task(json!({})).await;
    let first = shop.gate("check").reached_pid().await;
    for supervisor in worker.supervisors() {
        if supervisor.pid != agent_supervisor {
            signal(supervisor.pid, Signal::SIGKILL);
        }
    }
    shop.gate("check").reached().await;
    assert!(!is_alive(first));
    shop.gate("check").open();
    assert_eq!(
        shop.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );
}

#[tokio::test]
async fn canceling_stops_the_check_and_revoking_its_worker_blocks_it() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_agent("coder", FIX_THE_BUG).await;
    shop.create_project(json!({ "check": shop.script_command("check", "gate check") }))
        .await;
    let key = shop.create_coder_task(json!({})).await;
    let check = shop.gate("check").reached_pid().await;
    shop.task_action(&key, "cancel").await;
    eventually("the check to be stopped", || {
        !is_alive(check) && worker.supervisors().len() == 1
    })
    .await;

    let key = shop.create_coder_task(json!({})).await;
    shop.gate("check").reached().await;
    shop.cli(&["worker", "revoke", &worker.name]).await.ok();
    assert_contains(&shop.wait_for_block_reason(&key).await, "was revoked");
    assert_eq!(shop.git("branch --list 'belay/*'"), "");
}
