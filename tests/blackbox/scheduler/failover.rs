//! Teams, and failover when a worker is offline.

use crate::support::*;

#[tokio::test]
async fn a_plan_with_a_failing_task_finishes_on_a_team_that_loses_a_worker() {
    let belay = Belay::start().await;
    let work = r#"
        prompt=$(cat)
        echo "$prompt" | grep -q '^# T[0-9]*: Doomed' && exit 1
        echo "$BELAY_TASK" >> $SCRATCH/done; echo "$prompt" > $SCRATCH/prompt-$BELAY_TASK; echo "result of $BELAY_TASK"
    "#;
    let proxy = belay.proxy().await;
    let _near = belay
        .worker("near")
        .script("work", &format!("[ -e $SCRATCH/go ] || gate near\n{work}"))
        .start()
        .await;
    let first_run = r#"[ -e $SCRATCH/go ] || { gate far "$BELAY_TOKEN $BELAY_TASK $$"; exit; }"#;
    let far = belay
        .worker("far")
        .script("work", &format!("{first_run}\n{work}"))
        .via(&proxy)
        .start()
        .await;
    for (name, worker) in [("ann", "near"), ("bob", "near"), ("cat", "far")] {
        belay
            .post(
                "/agents",
                json!({ "name": name, "worker": worker, "runtime": "work", "failover_seconds": 1 }),
            )
            .await;
        belay.wait_for_agent_state(name, "running").await;
    }
    belay
        .cli(&["team", "create", "coders", "ann", "bob", "cat"])
        .await
        .ok();

    // The first three tasks have no dependencies. Each later task depends on the one three before
    // it. The tenth fails.
    let mut tasks: Vec<_> = (1..=19)
        .map(|n| json!({ "id": format!("n{n}"), "title": "Step", "depends_on": Vec::from_iter((n > 3).then(|| format!("n{}", n - 3))) }))
        .collect();
    tasks[9] = json!({ "id": "n10", "title": "Doomed", "depends_on": ["n7"], "max_attempts": 2, "on_failure": "other" });
    tasks.push(json!({ "id": "other", "title": "Another way" }));
    belay
        .post("/plans", json!({ "assignee": "coders", "tasks": tasks }))
        .await;

    let note = belay.gate("far").reached().await;
    let [token, stranded, pid] = note.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{note}")
    };
    belay.gate("near").reached().await;
    belay.gate("near").reached().await;
    proxy.cut();
    std::fs::write(belay.scratch.path("go"), "").unwrap();
    belay.gate("near").open_for(2);

    assert_ne!(
        belay.wait_for_task_state(stranded, "completed").await["completed_by"],
        "cat"
    );
    let fenced = belay.with_token(token);
    fenced
        .call(
            "POST",
            &format!("/tasks/{stranded}/messages"),
            json!({ "body": "Late" }),
        )
        .await
        .expect_error("unauthenticated");
    assert!(
        is_alive(pid.parse().unwrap()),
        "the run was fenced while its process was still alive"
    );
    proxy.restore();
    belay.wait_for_worker_status(&far.name, "online").await;
    eventually("the fenced run to be stopped", || {
        !is_alive(pid.parse().unwrap())
    })
    .await;

    for n in (1..=20).filter(|n| *n != 10) {
        belay
            .wait_for_task_state(&format!("T{n}"), "completed")
            .await;
    }
    assert_eq!(
        belay.get("/tasks/T10").await["reason"],
        "T20 has done it instead."
    );
    assert!(belay.scratch.read("prompt-T13").contains("result of T20"));
    assert_eq!(
        belay.scratch.read("done").lines().count(),
        19,
        "each task was done once"
    );
    assert!(
        belay
            .list("/attention")
            .await
            .iter()
            .all(|item| item["kind"] == "review")
    );
}

/// Creates an agent that is placed by label. Returns its worker, and another worker that it could
/// move to.
async fn start_agent_placed_by_label(belay: &Belay, script: &str) -> (Worker, Worker) {
    let start = |name: &str, label: &str| {
        belay
            .worker(name)
            .set("labels", json!([label]))
            .script("work", script)
            .start()
    };
    let first = start("first", "gpu").await;
    let _unfit = start("another", "cpu").await;
    let agent = belay
        .post(
            "/agents",
            json!({ "name": "coder", "worker_labels": ["gpu"], "runtime": "work" }),
        )
        .await;
    assert_eq!(agent["worker"], "first");
    belay.wait_for_agent_state("coder", "running").await;
    (first, start("second", "gpu").await)
}

#[tokio::test]
async fn queued_work_leaves_a_worker_that_is_offline_or_draining() {
    let belay = Belay::start().await;
    let (first, _second) = start_agent_placed_by_label(&belay, "true").await;
    first.kill();
    belay.wait_for_worker_status("first", "offline").await;
    belay
        .wait_for_task_state(&belay.create_task("Do it", "coder").await, "completed")
        .await;
    assert_eq!(belay.get("/agents/coder").await["worker"], "second");

    first.restart().await;
    belay.post("/workers/second/drain", json!({})).await;
    belay
        .wait_for_task_state(&belay.create_task("Do more", "coder").await, "completed")
        .await;
    assert_eq!(belay.get("/agents/coder").await["worker"], "first");
}

#[tokio::test]
async fn started_work_on_an_offline_worker_moves_only_when_a_person_asks_and_its_old_run_is_fenced()
{
    let belay = Belay::start().await;
    let (first, _second) = start_agent_placed_by_label(
        &belay,
        r#"[ -e $SCRATCH/moved ] || gate working "$BELAY_TOKEN""#,
    )
    .await;
    belay.cli(&["deadlines", "--offline", "6"]).await.ok();
    let task = belay.create_task("Do it", "coder").await;
    let old_run = belay.with_token(&belay.gate("working").reached().await);
    first.kill();

    let item = belay.wait_for_inbox_item("lost_worker").await;
    assert_eq!(
        (&item["task"], &item["actions"]),
        (&json!(task), &json!(["reassign", "move", "cancel"]))
    );
    assert_eq!(belay.get("/agents/coder").await["worker"], "first");
    old_run.get("/my-work").await;

    std::fs::write(belay.scratch.path("moved"), "").unwrap();
    belay.resolve_inbox_item(&item, "move").await;
    old_run
        .call("POST", &format!("/tasks/{task}/complete"), json!({}))
        .await
        .expect_error("unauthenticated");
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    belay.wait_for_no_inbox_item("lost_worker").await;
    first.restart().await;
    eventually("the old worker to stop its supervisors", || {
        first.supervisors().is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_check_on_an_offline_worker_has_an_inbox_item_until_the_worker_returns() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "true").await;
    belay
        .patch("/deadlines", json!({ "offline_seconds": 1 }))
        .await;
    let check = format!(
        "bash {}",
        belay.scratch.script("check", "gate checking").display()
    );
    belay
        .post(
            "/tasks",
            json!({ "title": "Do it", "assignee": "coder", "check": check }),
        )
        .await;
    belay.gate("checking").reached().await;
    worker.kill();

    assert_eq!(
        belay.wait_for_inbox_item("lost_worker").await["actions"],
        json!(["reassign", "cancel"])
    );
    worker.restart().await;
    belay.wait_for_no_inbox_item("lost_worker").await;
    belay.gate("checking").open();
    belay.wait_for_task_state("T1", "completed").await;
}
