//! The end of a seed. No new fault happens, though a process that hangs stays hung. People do only
//! what their inbox offers or a wait reason leaves to them, and that must finish all work.

use belay_protocol::api::{TaskState, WaitingReason};
use serde_json::{Value, json};

use super::invariants;
use super::world::{Caller, Simulation, text};
use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::tasks::{self, Task};
use crate::services::scheduler::waiting;
use crate::store::Db;

const MAX_ROUNDS: usize = 60;
/// Less than the silence deadline, so that only its time limit ends a run that keeps printing.
const ROUND_SECONDS: u64 = 400;
const MAX_PASSES_PER_ROUND: usize = 500;

impl Simulation {
    pub async fn recover(&mut self) {
        self.trace.push("the faults end".to_owned());
        for index in 0..self.workers.len() {
            if !self.workers[index].is_connected() {
                self.workers[index].connect().await;
            }
            let worker = json!({ "worker": self.workers[index].name });
            self.call_as_owner("undrain_worker", worker).await;
        }
        let mut unfinished = Vec::new();
        for _ in 0..MAX_ROUNDS {
            self.run_workers().await;
            unfinished = self.read(list_unfinished).await;
            if unfinished.is_empty() || !self.violations.is_empty() {
                return;
            }
            self.resolve_every_inbox_item().await;
            self.do_what_is_left_to_people().await;
            self.run_workers().await;
            self.advance_clock(ROUND_SECONDS).await;
            self.check().await;
        }
        self.violations
            .push(format!("this never finishes: {unfinished:#?}"));
    }

    /// Lets the workers do all that they can without the clock.
    pub async fn run_workers(&mut self) {
        for _ in 0..MAX_PASSES_PER_ROUND {
            if !self.advance_workers().await {
                return self.check().await;
            }
        }
        self.violations
            .push("the workers are given work without end".to_owned());
    }

    /// Lets each worker and each process take one step. Returns whether anything has progressed.
    pub async fn advance_workers(&mut self) -> bool {
        let mut has_progressed = false;
        for worker in 0..self.workers.len() {
            for index in (0..self.workers[worker].processes.len()).rev() {
                has_progressed |= self.behave(worker, index).await;
            }
            has_progressed |= self.workers[worker].handle_commands(None).await;
        }
        has_progressed
    }

    /// Resolving one item may change another, so this reads the inbox again each time.
    async fn resolve_every_inbox_item(&mut self) {
        for person in self.people.clone() {
            let mut seen = Vec::new();
            let mut inbox = self.inbox(&person).await;
            while let Some(item) = inbox.pop() {
                if seen.contains(&item["summary"]) {
                    continue;
                }
                seen.push(item["summary"].clone());
                if self.resolve(&person, &item).await && item["kind"] != "review" {
                    inbox = self.inbox(&person).await;
                }
            }
        }
    }

    async fn resolve(&mut self, person: &Caller, item: &Value) -> bool {
        for action in item["actions"].as_array().unwrap() {
            if self.take_action(person, item, &text(action), "owner").await {
                return true;
            }
        }
        self.answer(person, item).await
    }

    async fn do_what_is_left_to_people(&mut self) {
        let stopped = "SELECT name FROM agents WHERE lifecycle = 'stopped' ORDER BY name";
        for name in self.read(move |db| db.values::<String>(stopped, &[])).await {
            let agent = json!({ "agent": name });
            if self
                .call_as_owner("start_agent", agent.clone())
                .await
                .is_none()
            {
                self.call_as_owner("archive_agent", agent).await;
            }
        }
        // An agent that failed on a revoked worker may have nowhere to move.
        for item in self.inbox(&self.owner()).await {
            if item["kind"] == "failed_agent" && item["actions"] == json!([]) {
                self.call_as_owner("archive_agent", json!({ "agent": item["agent"] }))
                    .await;
            }
        }
        for key in self.read(list_tasks_left_to_people).await {
            self.call_as_owner("cancel_task", json!({ "task": key }))
                .await;
        }
    }
}

/// The tasks that nobody has, that a person has or has completed, or that need a canceled task.
fn list_tasks_left_to_people(db: &Db) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for task in invariants::list_unfinished_tasks(db)? {
        let Some(waiting) = waiting::for_task(db, task.creator, &task)? else {
            continue;
        };
        let awaited = tasks::by_key(db, task.org, &waiting.on.unwrap_or_default())?;
        let is_left = match waiting.reason {
            WaitingReason::NoAssignee | WaitingReason::AwaitingPerson => true,
            WaitingReason::AwaitingDependency => {
                awaited.is_some_and(|task| task.state == TaskState::Canceled)
            }
            // Its completer may be the only person who can see it, and must then name a reviewer.
            WaitingReason::AwaitingReview if task.reviewer.is_none() => {
                !db.get::<Actor>(task.completer)?.is_agent()
            }
            _ => false,
        };
        if is_left {
            keys.push(task.key());
        }
    }
    Ok(keys)
}

fn list_unfinished(db: &Db) -> Result<Vec<String>> {
    let mut unfinished: Vec<String> = db.values(
        "SELECT kind || ' work on ' || coalesce(task_key, 'no task') || ' is ' || state FROM work_items
         WHERE state IN ('queued', 'active', 'waiting_input')
         UNION ALL SELECT kind || ' job is ' || state FROM jobs WHERE state != 'queued'",
        &[],
    )?;
    let tasks: Vec<Task> = invariants::list_unfinished_tasks(db)?;
    for task in tasks {
        let detail = waiting::for_task(db, task.creator, &task)?.map(|waiting| waiting.detail);
        unfinished.push(format!("{} is {}: {detail:?}", task.key(), task.state));
    }
    Ok(unfinished)
}
