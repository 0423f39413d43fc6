//! Ways in which work could stall, each led to its exact state.

use belay_protocol::worker as wire;
use belay_protocol::worker::run_event::Payload;
use serde_json::json;

use super::fake_worker::Behaviour;
use super::processes::{approval_request, output};
use super::scenarios::{LONG_SECONDS, NORTH, SOUTH};
use super::world::{Simulation, TASK_SECONDS, text};

impl Simulation {
    /// Lets the worker's last process print until a task's time limit has passed.
    async fn print_past_the_limit(&mut self, worker: usize) {
        for _ in 0..4 {
            self.send(worker, output()).await;
            self.wait(TASK_SECONDS / 4).await;
        }
    }

    async fn archive(&mut self, agent: &str) {
        self.expect("stop_agent", json!({ "agent": agent })).await;
        self.deliver_commands().await;
        self.expect("archive_agent", json!({ "agent": agent }))
            .await;
    }

    async fn agent(&mut self, name: &str) -> serde_json::Value {
        self.expect("get_agent", json!({ "agent": name })).await
    }
}

#[tokio::test]
async fn a_reflection_that_never_ends_is_stopped() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({})).await;
    simulation.succeed(NORTH).await;
    simulation
        .expect("reflect", json!({ "agent": "ann" }))
        .await;
    simulation.deliver_commands().await;
    simulation.print_past_the_limit(NORTH).await;
    assert_eq!(simulation.agent("ann").await["availability"], "available");
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_job_that_never_ends_is_retried_and_then_blocks_its_task() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({ "project": "code" })).await;
    simulation.succeed(NORTH).await;
    for _ in 0..6 {
        simulation.print_past_the_limit(NORTH).await;
        simulation.wait(10).await;
    }
    let task = simulation.task("T1").await;
    assert_eq!(task["state"], "blocked");
    assert!(
        text(&task["reason"]).contains("stopped after 30 minutes"),
        "{task}"
    );
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_silent_conversation_says_so_in_its_wait_reason() {
    let mut simulation = Simulation::idle().await;
    simulation.start_chat("@ann").await;
    simulation.wait(LONG_SECONDS).await;
    assert_eq!(
        simulation.agent("ann").await["waiting"]["reason"],
        "no_output"
    );
    simulation.send(NORTH, output()).await;
    assert!(simulation.agent("ann").await["waiting"].is_null());
}

#[tokio::test]
async fn a_finished_run_whose_approval_is_withdrawn_late_is_stopped() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({})).await;
    let run = simulation.process(NORTH).caller();
    simulation
        .call(&run, "complete_task", json!({}))
        .await
        .unwrap();
    simulation.send(NORTH, approval_request("first")).await;
    simulation.wait(100).await;
    let withdrawal = wire::ApprovalWithdrawn {
        id: "first".to_owned(),
    };
    simulation
        .send(NORTH, Payload::ApprovalWithdrawn(withdrawal))
        .await;
    simulation.wait(100).await;
    simulation.wait(100).await;
    assert_eq!(simulation.agent("ann").await["availability"], "available");
}

#[tokio::test]
async fn an_agent_whose_stop_is_not_acknowledged_is_taken_to_have_stopped() {
    let mut simulation = Simulation::idle().await;
    simulation
        .expect("stop_agent", json!({ "agent": "ann" }))
        .await;
    simulation.advance_clock(10).await;
    simulation.advance_clock(200).await;
    assert_eq!(simulation.agent("ann").await["lifecycle"], "stopped");
}

#[tokio::test]
async fn merges_go_on_without_a_person_when_their_worker_is_lost_or_revoked() {
    for is_revoked in [false, true] {
        let mut simulation = Simulation::idle().await;
        simulation.start_merge("code", "ann", NORTH).await;
        simulation.start_merge("code", "bob", SOUTH).await;
        assert_eq!(
            simulation.task("T2").await["waiting"]["reason"],
            "merge_queue"
        );
        if is_revoked {
            simulation.replace_worker(NORTH).await;
        } else {
            simulation.lose(NORTH).await;
        }
        simulation.run_workers().await;
        for key in ["T1", "T2"] {
            assert_eq!(simulation.task(key).await["landing"], "merged");
        }
        simulation.assert_no_violation();
    }
}

#[tokio::test]
async fn work_whose_folder_is_on_a_revoked_worker_is_done_again_when_it_is_retried() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({ "project": "code" })).await;
    simulation.succeed(NORTH).await;
    simulation.replace_worker(NORTH).await;
    simulation.act("failed_agent", "move").await;
    simulation.act("blocked_task", "retry").await;
    simulation.run_workers().await;
    assert_eq!(simulation.task("T1").await["state"], "completed");
    simulation.assert_no_violation();
}

#[tokio::test]
async fn each_conversation_on_an_offline_worker_can_be_canceled_in_turn() {
    let mut simulation = Simulation::idle().await;
    simulation
        .expect("create_channel", json!({ "name": "talk" }))
        .await;
    simulation.start_chat("@ann").await;
    simulation.start_chat("#talk").await;
    simulation.lose(NORTH).await;
    simulation.act("lost_worker", "cancel").await;
    simulation.act("lost_worker", "cancel").await;
    assert!(simulation.find_item("lost_worker").await.is_none());
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_review_that_is_stopped_reaches_the_inbox_before_its_run_exits() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({ "reviewer": "bob" })).await;
    simulation.succeed(NORTH).await;
    simulation.process(SOUTH).behaviour = Behaviour::Wedged;
    simulation.wait(TASK_SECONDS).await;
    simulation.item("failed_review").await;
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_reopened_task_does_not_wait_for_an_archived_assignee_or_reviewer() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({ "reviewer": "bob" })).await;
    simulation.run_workers().await;
    simulation.archive("ann").await;
    simulation.archive("bob").await;
    let task = simulation
        .expect("reopen_task", json!({ "task": "T1" }))
        .await;
    assert_eq!(task["waiting"]["reason"], "no_assignee");
    assert!(task["reviewer"].is_null(), "{task}");
}

#[tokio::test]
async fn a_task_that_no_agent_of_its_team_may_take_says_so() {
    let mut simulation = Simulation::idle().await;
    simulation
        .expect(
            "update_team",
            json!({ "team": "team", "agents": ["ann", "bob"] }),
        )
        .await;
    simulation.archive("ann").await;
    simulation
        .start_task(json!({ "assignee": "team", "reviewer": "bob" }))
        .await;
    let waiting = simulation.task("T1").await["waiting"].take();
    assert_eq!(waiting["reason"], "no_assignee");
    assert!(text(&waiting["detail"]).contains("has no agent that may take"));
}

#[tokio::test]
async fn the_owner_of_an_agent_that_a_private_conversation_holds_up_is_told() {
    let mut simulation = Simulation::idle().await;
    let message = json!({ "conversation": "@ann", "body": "Hello" });
    simulation
        .call(&simulation.people[1].clone(), "post_message", message)
        .await
        .unwrap();
    simulation.deliver_commands().await;
    simulation.lose(NORTH).await;
    let item = simulation.item("lost_worker").await;
    assert_eq!(
        (&item["conversation"], &item["actions"]),
        (&json!(null), &json!(["move"]))
    );
}

#[tokio::test]
async fn nothing_waits_in_the_conversations_of_a_removed_member() {
    let mut simulation = Simulation::idle().await;
    let message = json!({ "conversation": "@ann", "body": "Hello" });
    simulation
        .call(&simulation.people[1].clone(), "post_message", message)
        .await
        .unwrap();
    simulation.deliver_commands().await;
    let run = simulation.process(NORTH).caller();
    let plan = json!({ "assignee": "bob", "tasks": vec![json!({ "title": "Part" }); 27] });
    simulation.call(&run, "create_plan", plan).await.unwrap();
    simulation
        .call(&run, "request_input", json!({ "question": "Which?" }))
        .await
        .unwrap();
    simulation.succeed(NORTH).await;

    simulation.replace_member().await;
    let work = simulation
        .expect("list_agent_work", json!({ "agent": "ann" }))
        .await;
    assert_eq!(work["items"], json!([]));
    let chain = simulation.item("spent_chain").await["chain"].take();
    simulation
        .expect("continue_chain", json!({ "chain": chain }))
        .await;
    simulation.check().await;
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_review_for_someone_who_has_left_the_project_goes_to_its_members() {
    let mut simulation = Simulation::idle().await;
    let pat = simulation.people[1].clone();
    for agent in ["ann", "bob"] {
        let task = json!({ "title": "Work", "project": "secret", "assignee": agent });
        simulation.call(&pat, "create_task", task).await.unwrap();
    }
    simulation.deliver_commands().await;
    simulation.succeed(NORTH).await;
    simulation.succeed(NORTH).await;
    let member = json!({ "project": "secret", "member": "pat" });
    simulation.expect("remove_project_member", member).await;
    simulation.run_workers().await;
    assert_eq!(simulation.inbox(&simulation.owner()).await.len(), 2);
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_merge_that_its_creator_may_not_verify_is_in_the_inbox_of_others() {
    let mut simulation = Simulation::idle().await;
    simulation.start_task(json!({ "project": "code" })).await;
    simulation
        .expect("complete_task", json!({ "task": "T1" }))
        .await;
    simulation.deliver_commands().await;
    simulation.run_workers().await;
    let inbox = simulation.inbox(&simulation.people[1].clone()).await;
    assert_eq!(inbox[0]["kind"], "review");
    simulation.assert_no_violation();
}

#[tokio::test]
async fn a_blocked_task_returns_to_the_inbox_when_its_fallback_is_canceled() {
    let mut simulation = Simulation::idle().await;
    let tasks =
        json!([{ "title": "First", "on_failure": "other" }, { "title": "Other", "id": "other" }]);
    simulation
        .expect("create_plan", json!({ "assignee": "ann", "tasks": tasks }))
        .await;
    simulation
        .expect("block_task", json!({ "task": "T1", "reason": "No" }))
        .await;
    simulation.deliver_commands().await;
    assert!(simulation.find_item("blocked_task").await.is_none());
    simulation
        .expect("cancel_task", json!({ "task": "T2" }))
        .await;
    assert_eq!(simulation.item("blocked_task").await["task"], "T1");
}

#[tokio::test]
async fn a_task_that_fails_after_its_fallback_is_done_is_in_the_inbox() {
    let mut simulation = Simulation::idle().await;
    let tasks =
        json!([{ "title": "First", "on_failure": "other" }, { "title": "Other", "id": "other" }]);
    simulation
        .expect("create_plan", json!({ "assignee": "ann", "tasks": tasks }))
        .await;
    simulation
        .expect("complete_task", json!({ "task": "T2" }))
        .await;
    simulation
        .expect("block_task", json!({ "task": "T1", "reason": "No" }))
        .await;
    assert_eq!(simulation.item("blocked_task").await["task"], "T1");
}

#[tokio::test]
async fn a_parked_reply_ends_when_its_agents_task_takes_the_answer() {
    let mut simulation = Simulation::idle().await;
    simulation
        .expect("create_task", json!({ "title": "Work" }))
        .await;
    simulation.start_chat("T1").await;
    let run = simulation.process(NORTH).caller();
    simulation
        .expect("assign_task", json!({ "task": "T1", "assignee": "ann" }))
        .await;
    simulation
        .call(&run, "request_input", json!({ "question": "Which?" }))
        .await
        .unwrap();
    simulation.succeed(NORTH).await;
    simulation.start_chat("T1").await;
    simulation.check().await;
    simulation.assert_no_violation();
}
