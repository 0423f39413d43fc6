//! An agent's queue: items run one at a time, and none is lost.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn tasks_assigned_concurrently_run_one_at_a_time() {
    let belay = Belay::start().await;
    let script = r#"echo "begin $BELAY_TASK" >>"$SCRATCH/order"; gate working "$BELAY_TASK"; echo "end $BELAY_TASK" >>"$SCRATCH/order""#;
    belay.scripted_agent("coder", script).await;

    let mut tasks = join_all((0..8).map(|_| belay.create_task("Work", "coder"))).await;

    let first = belay.gate("working").reached().await;
    let queue = belay.list("/agents/coder/work").await;
    let in_state = |state: &str| queue.iter().filter(|item| item["state"] == state).count();
    assert_eq!((in_state("active"), in_state("queued")), (1, 7));
    for task in tasks.iter().filter(|task| **task != first) {
        assert_eq!(
            belay.get(&format!("/tasks/{task}")).await["waiting"]["reason"],
            "behind"
        );
    }

    belay.gate("working").open_for(8);
    for task in &tasks {
        assert_eq!(
            belay.wait_for_task_state(task, "completed").await["attempts"],
            1
        );
    }
    tasks.sort();
    let expected_order: String = tasks
        .iter()
        .map(|task| format!("begin {task}\nend {task}\n"))
        .collect();
    assert_eq!(belay.scratch.read("order"), expected_order);
}

#[tokio::test]
async fn work_for_a_stopped_agent_says_why_it_waits_and_starts_with_the_agent() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "echo done").await;
    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;

    let task = belay.create_task("Work", "coder").await;
    let waiting = belay.get(&format!("/tasks/{task}")).await["waiting"].clone();
    assert_eq!(
        json!([waiting["reason"], waiting["on"], waiting["until"]]),
        json!(["agent_stopped", "coder", null])
    );

    belay.restart().await;
    worker.restart().await;
    let after_restart = belay.get(&format!("/tasks/{task}")).await;
    assert_eq!(
        json!([
            after_restart["state"],
            after_restart["attempts"],
            after_restart["waiting"]
        ]),
        json!(["open", 0, waiting])
    );

    belay.post("/agents/coder/start", json!({})).await;
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    assert_eq!(belay.output(&task).await, ["done"]);
}
