//! The periodic check that starts work for which no dispatch was requested.

use crate::support::*;

const REPAIRS_METRIC: &str = "belay_dispatch_repairs_total";

/// Leaves a task ready to start with no dispatch requested, by deleting the organization's pause
/// directly from the database. Returns the task's key.
async fn plant_missed_dispatch(belay: &Belay) -> String {
    belay.scripted_agent("coder", "echo done").await;
    belay.post("/pause", json!({})).await;
    let task = belay.create_task("Work", "coder").await;
    belay.wait_for_waiting_reason(&task, "paused").await;

    let deleted = belay.database().execute("DELETE FROM org_pauses", []);
    assert_eq!(deleted, Ok(1));
    task
}

#[tokio::test]
async fn a_missed_dispatch_is_repaired_and_counted() {
    let belay = Belay::start().await;
    belay.scratch.allow_dispatch_repairs();
    let page = text(&belay.scrape_metrics().await.ok());
    assert_eq!(metric_value(&page, REPAIRS_METRIC), Some(0.0));

    let task = plant_missed_dispatch(&belay).await;

    let completed = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(completed["attempts"], 1);
    let page = belay
        .wait_for_metric(REPAIRS_METRIC, |repairs| repairs > 0.0)
        .await;
    assert_eq!(metric_value(&page, REPAIRS_METRIC), Some(1.0));
    assert_contains(&belay.server.log(), REPAIR_LOG_MESSAGE);
}

#[tokio::test]
#[should_panic(expected = "the server left work waiting until its dispatch check")]
async fn the_harness_fails_a_test_whose_server_repaired_a_dispatch() {
    let belay = Belay::start().await;
    plant_missed_dispatch(&belay).await;
    belay
        .wait_for_metric(REPAIRS_METRIC, |repairs| repairs > 0.0)
        .await;
}
