//! Every way in which work stalls, with every action that its inbox item then offers. After the
//! action the work must finish, although the hung process or the offline worker stays as it is.

use belay_protocol::api::InboxItemKind;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{self as wire, RepositoryFailure};
use serde_json::{Value, json};

use super::processes::{approval_request, failure, job_result};
use super::scenarios::{NORTH, SOUTH};
use super::world::{Simulation, text};
use crate::api::inbox::stall::candidate_actions;

#[derive(Clone, Copy, Debug)]
enum Work {
    Task,
    Review,
    Chat,
    ChatInTaskThread,
    Reflection,
    Check,
    Merge,
    /// Unlike a merge, it has no other worker to go to.
    PullRequest,
    Probe,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Fails,
    Crashes,
    GoesSilent,
    DoesNotStop,
    PrintsTooMuch,
    LosesWorker,
    HasWorkerRevoked,
}

/// The work, what happens to it, the kind of item that opens, and the actions that it offers.
const STALLS: &[(Work, Fault, &str, &str)] = {
    use {Fault::*, Work::*};
    &[
        (Task, Fails, "blocked_task", "retry reassign cancel"),
        (Check, Fails, "blocked_task", "retry reassign cancel"),
        (Merge, Fails, "blocked_task", "retry reassign cancel"),
        (
            PullRequest,
            HasWorkerRevoked,
            "blocked_task",
            "reassign cancel",
        ),
        (Review, Fails, "failed_review", "retry reassign cancel"),
        (Task, Crashes, "failed_agent", "retry move"),
        (Task, HasWorkerRevoked, "failed_agent", "move"),
        (Task, GoesSilent, "silent_run", "retry reassign move cancel"),
        (
            Review,
            GoesSilent,
            "silent_run",
            "retry reassign move cancel",
        ),
        (Chat, GoesSilent, "silent_run", "retry move cancel"),
        (
            ChatInTaskThread,
            GoesSilent,
            "silent_run",
            "retry move cancel",
        ),
        (Reflection, GoesSilent, "silent_run", "retry move cancel"),
        (Task, DoesNotStop, "silent_run", "retry move"),
        (Check, GoesSilent, "silent_job", "retry reassign cancel"),
        (Merge, GoesSilent, "silent_job", "retry cancel"),
        (Probe, GoesSilent, "silent_job", "retry"),
        (Merge, DoesNotStop, "silent_job", "retry"),
        (Task, PrintsTooMuch, "excessive_output", "cancel"),
        (Chat, PrintsTooMuch, "excessive_output", "cancel"),
        (Task, LosesWorker, "lost_worker", "reassign move cancel"),
        (Review, LosesWorker, "lost_worker", "reassign move cancel"),
        (Chat, LosesWorker, "lost_worker", "move cancel"),
        (ChatInTaskThread, LosesWorker, "lost_worker", "move cancel"),
        (Check, LosesWorker, "lost_worker", "reassign cancel"),
        (PullRequest, LosesWorker, "lost_worker", "move cancel"),
    ]
};

impl Simulation {
    /// Makes this work the process that `north` started last.
    async fn start(&mut self, work: Work) {
        match work {
            Work::Task => self.start_task(json!({})).await,
            Work::Review => {
                self.start_task(json!({ "assignee": "bob", "reviewer": "ann" }))
                    .await;
                self.succeed(SOUTH).await;
            }
            Work::Chat => self.start_chat("@ann").await,
            Work::ChatInTaskThread => {
                self.start_task(json!({ "assignee": "bob" })).await;
                self.succeed(SOUTH).await;
                self.expect("verify_task", json!({ "task": "T1" })).await;
                self.start_chat("T1").await;
            }
            Work::Reflection => {
                self.start_task(json!({})).await;
                self.succeed(NORTH).await;
                self.expect("reflect", json!({ "agent": "ann" })).await;
                self.deliver_commands().await;
            }
            Work::Check => {
                self.start_task(json!({ "project": "code" })).await;
                self.succeed(NORTH).await;
            }
            Work::Merge => self.start_merge("code", "ann", NORTH).await,
            Work::PullRequest => self.start_merge("forge", "ann", NORTH).await,
            Work::Probe => {
                self.expect("test_repository", json!({ "project": "code" }))
                    .await;
                self.deliver_commands().await;
                for worker in 1..self.workers.len() {
                    self.succeed(worker).await;
                }
            }
        }
    }

    async fn suffer(&mut self, fault: Fault, kind: &str) {
        match fault {
            Fault::Fails if self.process(NORTH).work.is_some() => {
                self.end_job(NORTH, job_result(Verdict::Refused)).await
            }
            Fault::Fails => self.fail(NORTH, failure(Class::Work)).await,
            Fault::Crashes => {
                while self.find_item(kind).await.is_none() {
                    self.fail(NORTH, failure(Class::Fault)).await;
                    self.wait(10).await;
                }
            }
            Fault::GoesSilent => self.wait(700).await,
            Fault::DoesNotStop => {
                self.wedge(NORTH).await;
                self.act(kind, "retry").await;
                self.wait(200).await;
            }
            Fault::PrintsTooMuch => {
                let line = wire::Activity {
                    text: "x".repeat(16_000),
                    ..Default::default()
                };
                for _ in 0..70 {
                    self.workers[NORTH]
                        .report(0, Payload::Activity(line.clone()))
                        .await;
                }
            }
            Fault::LosesWorker => self.lose(NORTH).await,
            Fault::HasWorkerRevoked => self.replace_worker(NORTH).await,
        }
    }

    /// Asserts that the work finishes with no further help from a person but a review.
    async fn assert_finishes(&mut self, case: &str) {
        for _ in 0..3 {
            self.run_workers().await;
            if let Some(review) = self.find_item("review").await {
                self.answer(&self.owner(), &review).await;
            }
            self.wait(30).await;
        }
        self.assert_no_violation();
        let sql = "SELECT 'work is ' || i.state FROM work_items i WHERE i.state IN ('queued', 'waiting_input')
                   UNION ALL SELECT 'a run is ' || state FROM runs WHERE state IN ('working', 'concluded')
                   UNION ALL SELECT 'a task is ' || state FROM tasks
                       WHERE state NOT IN ('verified', 'canceled') OR landing IN ('queued', 'merging')
                   UNION ALL SELECT summary FROM attention WHERE kind != 'failed_agent'";
        let left: Vec<String> = self.read(move |db| db.values(sql, &[])).await;
        assert!(
            left.is_empty(),
            "{}\n{case} leaves {left:?}",
            self.trace.join("\n")
        );
    }
}

fn offered(item: &Value) -> String {
    let actions: Vec<_> = item["actions"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect();
    actions.join(" ")
}

#[tokio::test]
async fn every_action_that_an_item_offers_ends_its_stall() {
    for &(work, fault, kind, actions) in STALLS {
        for action in actions.split(' ') {
            let case = format!("`{action}` on {work:?} that {fault:?}");
            let mut simulation = Simulation::idle().await;
            simulation.start(work).await;
            simulation.suffer(fault, kind).await;
            let item = simulation.item(kind).await;
            assert_eq!(offered(&item), actions, "{case}");

            let successor = if matches!(work, Work::Review) {
                "owner"
            } else {
                "bob"
            };
            let is_taken = simulation
                .take_action(&simulation.owner(), &item, action, successor)
                .await;
            assert!(is_taken, "{case}: {:?}", simulation.trace.last());
            simulation.assert_finishes(&case).await;
            assert!(simulation.find_item(kind).await.is_none(), "{case}");
            if matches!(work, Work::ChatInTaskThread) {
                assert_eq!(simulation.task("T1").await["state"], "verified", "{case}");
            }
        }
    }
}

#[test]
fn the_stalls_cover_every_action_of_every_kind() {
    for &kind in InboxItemKind::ALL {
        for action in candidate_actions(kind) {
            let is_covered = STALLS.iter().any(|(_, _, covered, actions)| {
                *covered == kind.as_str() && actions.contains(action.as_str())
            });
            assert!(is_covered, "no stall offers `{action}` on {kind}");
        }
    }
}

#[tokio::test]
async fn the_command_that_an_item_without_actions_suggests_ends_its_wait() {
    for kind in [
        "question",
        "approval",
        "spent_chain",
        "paused",
        "login",
        "repository_unavailable",
        "review",
    ] {
        let mut simulation = Simulation::idle().await;
        simulation.start_task(json!({ "project": "code" })).await;
        let run = simulation.process(NORTH).caller();
        match kind {
            "question" => {
                simulation
                    .call(&run, "request_input", json!({ "question": "Which?" }))
                    .await;
                simulation.succeed(NORTH).await;
            }
            "approval" => simulation.send(NORTH, approval_request("first")).await,
            "spent_chain" => {
                while simulation.find_item(kind).await.is_none() {
                    let message = json!({ "body": "Look, @bob" });
                    simulation
                        .call(&run, "post_task_message", message)
                        .await
                        .unwrap();
                }
            }
            "paused" => drop(simulation.expect("pause_organization", json!({})).await),
            "login" => simulation.fail(NORTH, failure(Class::Login)).await,
            "repository_unavailable" => {
                let mut refusal = failure(Class::Workspace);
                refusal.set_repository_failure(RepositoryFailure::Access);
                simulation.fail(NORTH, refusal).await;
            }
            // The change is to a protected path, so a person must merge it after its review.
            _ => {
                simulation.succeed(NORTH).await;
                let work = simulation.process(NORTH).work.clone().unwrap();
                let mut result = simulation.successful_result(&work);
                result.revision.as_mut().unwrap().protected_files = vec!["Makefile".to_owned()];
                simulation.end_job(NORTH, result).await;
                simulation
                    .expect("verify_task", json!({ "task": "T1" }))
                    .await;
            }
        }
        let item = simulation.item(kind).await;
        assert!(
            simulation.answer(&simulation.owner(), &item).await,
            "{kind}"
        );
        simulation.assert_finishes(kind).await;
        assert_eq!(simulation.task("T1").await["landing"], "merged", "{kind}");
    }
}

#[tokio::test]
async fn a_target_that_would_leave_the_work_stalled_is_refused() {
    let mut simulation = Simulation::idle().await;
    simulation.start(Work::Task).await;
    simulation.disconnect(SOUTH).await;
    simulation.lose(NORTH).await;
    let item = simulation.item("lost_worker").await;
    for (action, to, refusal) in [
        ("reassign", "ann", "ann has this work already"),
        ("reassign", "", "Set `to`"),
        ("reassign", "bob", "south is offline"),
        ("move", "south", "south is offline"),
    ] {
        let input = json!({ "item": item["id"], "action": action, "to": to });
        simulation.call_as_owner("resolve_attention", input).await;
        let outcome = simulation.trace.last().unwrap();
        assert!(outcome.contains(refusal), "{outcome}");
    }
    simulation.disconnect(2).await;
    assert_eq!(
        offered(&simulation.item("lost_worker").await),
        "reassign cancel"
    );
}
