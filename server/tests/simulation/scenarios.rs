//! Steps for tests that lead the simulation to one chosen state. `ann` is on the worker `north`,
//! and `bob` is on `south`.

use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{self as wire, JobResult};
use serde_json::{Value, json};

use super::fake_worker::{Behaviour, FakeProcess};
use super::processes::ended;
use super::world::{Simulation, merged};

pub const NORTH: usize = 0;
pub const SOUTH: usize = 1;
/// Past the default deadlines for starting, silence and being offline.
pub const LONG_SECONDS: u64 = 700;

impl Simulation {
    /// A simulation whose agents are running, and whose workers are idle.
    pub async fn idle() -> Self {
        let mut simulation = Self::new(0).await;
        simulation.run_workers().await;
        simulation
    }

    /// Lets the workers start and stop what they are told to, and nothing else.
    pub async fn deliver_commands(&mut self) {
        self.check().await;
        for worker in 0..self.workers.len() {
            while self.workers[worker].handle_commands(None).await {}
            for index in (0..self.workers[worker].processes.len()).rev() {
                if self.workers[worker].processes[index].told_to_exit {
                    self.behave(worker, index).await;
                }
            }
            while self.workers[worker].handle_commands(None).await {}
        }
        self.check().await;
    }

    pub async fn wait(&mut self, seconds: u64) {
        self.advance_clock(seconds).await;
        self.deliver_commands().await;
    }

    /// Creates a task, by default for `ann`, and starts its run.
    pub async fn start_task(&mut self, fields: Value) {
        let task = json!({ "title": "Work", "assignee": "ann", "max_attempts": 1 });
        self.expect("create_task", merged(task, fields)).await;
        self.deliver_commands().await;
    }

    pub async fn start_chat(&mut self, conversation: &str) {
        let message = json!({ "conversation": conversation, "body": "Hello, @ann" });
        self.expect("post_message", message).await;
        self.deliver_commands().await;
    }

    /// Brings a new task of a project into its merge queue.
    pub async fn start_merge(&mut self, project: &str, agent: &str, worker: usize) {
        self.start_task(json!({ "project": project, "assignee": agent }))
            .await;
        self.succeed(worker).await;
        self.succeed(worker).await;
        let task = format!("T{}", self.last_task_number);
        self.expect("verify_task", json!({ "task": task })).await;
        self.deliver_commands().await;
    }

    /// The process that the worker started last.
    pub fn process(&mut self, worker: usize) -> &mut FakeProcess {
        let trace = &self.trace;
        let process = self.workers[worker].processes.last_mut();
        process.unwrap_or_else(|| panic!("nothing is running:\n{}", trace.join("\n")))
    }

    pub async fn send(&mut self, worker: usize, payload: Payload) {
        let index = self.workers[worker].processes.len() - 1;
        self.report(worker, index, payload).await;
        self.deliver_commands().await;
    }

    pub async fn succeed(&mut self, worker: usize) {
        let index = self.workers[worker].processes.len() - 1;
        self.behave(worker, index).await;
        self.deliver_commands().await;
    }

    pub async fn fail(&mut self, worker: usize, failure: wire::Failure) {
        self.send(worker, ended(Outcome::Failed(failure))).await;
    }

    pub async fn end_job(&mut self, worker: usize, result: JobResult) {
        self.send(worker, ended(Outcome::Job(result))).await;
    }

    pub async fn wedge(&mut self, worker: usize) {
        self.process(worker).behaviour = Behaviour::Wedged;
        self.wait(LONG_SECONDS).await;
    }

    pub async fn lose(&mut self, worker: usize) {
        self.disconnect(worker).await;
        self.wait(LONG_SECONDS).await;
    }

    pub async fn task(&mut self, key: &str) -> Value {
        self.expect("get_task", json!({ "task": key })).await
    }

    pub async fn find_item(&mut self, kind: &str) -> Option<Value> {
        let inbox = self.inbox(&self.owner()).await;
        inbox.into_iter().find(|item| item["kind"] == kind)
    }

    pub async fn item(&mut self, kind: &str) -> Value {
        let item = self.find_item(kind).await;
        item.unwrap_or_else(|| panic!("no {kind} item is open:\n{}", self.trace.join("\n")))
    }

    /// Takes an action on the owner's item of this kind. `bob` is the successor.
    pub async fn act(&mut self, kind: &str, action: &str) {
        let item = self.item(kind).await;
        let is_taken = self.take_action(&self.owner(), &item, action, "bob").await;
        assert!(is_taken, "{}", self.trace.join("\n"));
        self.deliver_commands().await;
    }

    #[track_caller]
    pub fn assert_no_violation(&self) {
        assert!(
            self.violations.is_empty(),
            "{}\n{:#?}",
            self.trace.join("\n"),
            self.violations
        );
    }
}
