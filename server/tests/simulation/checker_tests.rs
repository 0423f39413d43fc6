//! The checker finds the stalls that these tests plant in the database.

use belay_protocol::worker::failure::Class;
use serde_json::json;

use super::processes::failure;
use super::scenarios::NORTH;
use super::world::Simulation;

impl Simulation {
    async fn sabotage(&mut self, sql: &'static str) {
        self.assert_no_violation();
        assert!(
            self.write(move |tx| tx.execute(sql, &[])).await > 0,
            "{sql}"
        );
    }

    #[track_caller]
    fn assert_violation(&self, part: &str) {
        let violations = &self.violations;
        assert!(
            violations.iter().any(|found| found.contains(part)),
            "{violations:?}"
        );
    }
}

#[tokio::test]
async fn a_blocked_task_without_an_inbox_item_is_a_violation() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({})).await;
    simulation.fail(NORTH, failure(Class::Work)).await;
    simulation.sabotage("DELETE FROM attention").await;
    simulation.check().await;
    simulation.assert_violation("T1 is blocked and has stalled");
}

#[tokio::test]
async fn a_conversation_whose_retry_has_no_timer_is_a_violation() {
    let mut simulation = Simulation::idle().await;
    simulation.start_chat("@ann").await;
    simulation.fail(NORTH, failure(Class::Provider)).await;
    simulation.sabotage("DELETE FROM timers").await;
    simulation.check().await;
    simulation.assert_violation("a conversation has stalled");
}

#[tokio::test]
async fn a_merge_without_a_job_is_a_violation() {
    let mut simulation = Simulation::idle().await;
    simulation.start_merge("code", "ann", NORTH).await;
    simulation.sabotage("DELETE FROM jobs").await;
    simulation.check().await;
    simulation.assert_violation("T1 is verified and has stalled");
}

#[tokio::test]
async fn a_missed_dispatch_is_a_violation() {
    let mut simulation = Simulation::idle().await;
    simulation
        .expect("drain_worker", json!({ "worker": "north" }))
        .await;
    simulation.start_task(json!({})).await;
    simulation
        .sabotage("UPDATE workers SET draining = FALSE")
        .await;
    simulation.check().await;
    simulation.assert_violation("a dispatch request for north was missed");
}

#[tokio::test]
async fn work_that_has_a_process_and_never_finishes_is_a_violation() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({})).await;
    simulation
        .sabotage("UPDATE deadlines SET silence_seconds = 1000000, task_seconds = 1000000")
        .await;
    simulation.wedge(NORTH).await;
    simulation.recover().await;
    simulation.assert_violation("this never finishes");
}
