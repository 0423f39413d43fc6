//! Attempts, verification, and the inbox items that tasks open.

use crate::support::*;

async fn inbox_kinds(belay: &Belay) -> Vec<String> {
    belay
        .list("/attention")
        .await
        .iter()
        .map(|item| text(&item["kind"]))
        .collect()
}

#[tokio::test]
async fn the_completer_of_a_task_cannot_verify_it() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "belay api complete_task summary=Done; gate done $BELAY_TOKEN",
        )
        .await;
    let task = belay.create_task("Do it", "coder").await;
    let run = belay.with_token(&belay.gate("done").reached().await);
    run.call("POST", &format!("/tasks/{task}/verify"), json!({}))
        .await
        .expect_error("self_verification");
    assert_eq!(inbox_kinds(&belay).await, ["review"]);

    let verified = belay
        .post(&format!("/tasks/{task}/verify"), json!({}))
        .await;
    assert_eq!(
        (&verified["completed_by"], &verified["verified_by"]),
        (&json!("coder"), &json!("owner"))
    );
    assert_eq!(inbox_kinds(&belay).await, [""; 0]);

    belay.post("/tasks", json!({ "title": "By hand" })).await;
    let completed = belay.post("/tasks/T2/complete", json!({})).await;
    assert!(
        !completed["actions"]
            .as_array()
            .unwrap()
            .contains(&json!("verify"))
    );
    belay
        .call("POST", "/tasks/T2/verify", json!({}))
        .await
        .expect_error("self_verification");
    let both = json!({ "title": "Both", "assignee": "coder", "reviewer": "coder" });
    belay
        .call("POST", "/tasks", both)
        .await
        .expect_error("self_verification");
}

#[tokio::test]
async fn a_task_that_keeps_failing_is_blocked_and_unblocking_renews_its_attempts() {
    let belay = Belay::start().await;
    let script = "cat >> $SCRATCH/prompts; [ -e $SCRATCH/mended ] || { echo 'no such library' >&2; exit 1; }";
    let _worker = belay.scripted_agent("coder", script).await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Build it", "assignee": "coder", "max_attempts": 2 }),
        )
        .await;

    let blocked = belay.wait_for_task_state("T1", "blocked").await;
    assert_eq!(
        (&blocked["attempts"], &blocked["waiting"]["reason"]),
        (&json!(2), &json!("blocked"))
    );
    assert!(text(&blocked["reason"]).contains("no such library"));
    assert!(
        belay.scratch.read("prompts").contains("no such library"),
        "the second prompt has the first attempt's error"
    );
    assert_eq!(inbox_kinds(&belay).await, ["blocked_task"]);

    std::fs::write(belay.scratch.path("mended"), "").unwrap();
    belay.post("/tasks/T1/unblock", json!({})).await;
    assert_eq!(
        belay.wait_for_task_state("T1", "completed").await["attempts"],
        1
    );
    assert_eq!(inbox_kinds(&belay).await, ["review"]);
}

#[tokio::test]
async fn a_rejection_returns_the_task_with_its_reason_and_the_old_run_cannot_complete_it() {
    let belay = Belay::start().await;
    let script = "grep -m1 'Add a test' && exit; belay api complete_task; gate done $BELAY_TOKEN";
    let _worker = belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Do it", "coder").await;
    let old_run = belay.with_token(&belay.gate("done").reached().await);

    let rejected = belay
        .post(
            &format!("/tasks/{task}/reject"),
            json!({ "reason": "Add a test" }),
        )
        .await;
    assert_eq!(rejected["waiting"]["reason"], "previous_run");
    old_run
        .call("POST", &format!("/tasks/{task}/complete"), json!({}))
        .await
        .expect_error("illegal_transition");
    belay.gate("done").open();
    let done = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(
        (&done["summary"], &done["attempts"]),
        (&json!("Add a test"), &json!(2))
    );
}

#[tokio::test]
async fn reassigning_fences_the_first_run_before_the_second_takes_the_folder() {
    let belay = Belay::start().await;
    let builder = belay
        .worker("w")
        .script("slow", "echo $$ > pid; gate slow $BELAY_TOKEN");
    let _worker = builder
        .script("quick", "kill -0 $(cat pid) && echo shared || echo alone")
        .start()
        .await;
    belay.create_agent("slow", "w", "slow").await;
    belay.create_agent("quick", "w", "quick").await;
    let task = belay.create_task("Do it", "slow").await;
    let fenced = belay.with_token(&belay.gate("slow").reached().await);

    belay
        .post(
            &format!("/tasks/{task}/assign"),
            json!({ "assignee": "quick" }),
        )
        .await;
    fenced
        .call("POST", &format!("/tasks/{task}/complete"), json!({}))
        .await
        .expect_error("unauthenticated");
    let done = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(
        (&done["completed_by"], &done["summary"]),
        (&json!("quick"), &json!("alone"))
    );
}

#[tokio::test]
async fn queued_tasks_start_by_priority_and_then_by_age() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", "echo $BELAY_TASK >> $SCRATCH/order")
        .await;
    belay.post("/agents/coder/stop", json!({})).await;
    for priority in ["low", "normal", "normal", "urgent", "low"] {
        belay
            .post(
                "/tasks",
                json!({ "title": "Do it", "assignee": "coder", "priority": priority }),
            )
            .await;
    }
    belay
        .patch("/tasks/T5", json!({ "priority": "high" }))
        .await;
    belay.post("/agents/coder/start", json!({})).await;
    belay.wait_for_task_state("T1", "completed").await;
    assert_eq!(belay.scratch.read("order"), "T4\nT5\nT2\nT3\nT1\n");
}

#[tokio::test]
async fn a_retry_that_is_due_during_an_outage_happens_after_it() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", "echo try >> tries; [ $(wc -l < tries) = 3 ]")
        .await;
    let mut events = belay.events().await;
    let task = belay.create_task("Third time lucky", "coder").await;
    events
        .read_until(|event| event["type"] == "agent.run_ended")
        .await;
    belay.restart().await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        3
    );
}
