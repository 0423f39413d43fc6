//! The things that can happen next, each with its likelihood.

use std::time::Duration;

use belay_protocol::worker::ended::How;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{self as wire};
use serde_json::{Value, json};

use super::fake_worker::Process;
use super::{AGENTS, World};

impl World {
    pub async fn step(&mut self) {
        let at = self.rng.usize(..self.machines.len());
        match self.rng.u8(..100) {
            0..22 => self.a_person_acts().await,
            22..30 => self.a_person_answers().await,
            30..50 if self.machines[at].is_connected() => {
                let failure = (self.rng.u8(..25) == 0).then_some("It does not start.");
                self.story.push(format!("{} obeys, failing with {failure:?}", self.machines[at].name));
                self.machines[at].obey(failure).await;
            }
            30..90 => self.a_process_acts(at).await,
            90..93 => {
                self.story.push(format!("{} falls away", self.machines[at].name));
                self.machines[at].disconnect().await;
            }
            _ => {
                let seconds = self.pick([1, 6, 70, 700, 5 * 3600]);
                self.jump(Duration::from_secs(seconds)).await;
            }
        }
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    /// One of the latest, which are the likeliest to be unfinished.
    fn task(&mut self) -> String {
        format!("T{}", self.rng.usize(self.tasks.saturating_sub(6)..=self.tasks).max(1))
    }

    fn somebody(&mut self) -> &'static str {
        self.pick(["ann", "bob", "cat", "dan", "team", "team", "owner", ""])
    }

    fn new_task(&mut self) -> Value {
        let mut task = json!({ "title": "Work", "assignee": self.somebody(), "max_attempts": self.rng.u32(1..3) });
        for (field, value) in [
            ("reviewer", json!(self.pick(["ann", "cat", "owner"]))),
            ("depends_on", json!([self.task()])),
            ("parent", json!(self.task())),
            ("check", json!("true")),
        ] {
            if self.rng.u8(..4) == 0 {
                task[field] = value;
            }
        }
        task
    }

    fn count_created(&mut self, reply: Option<Value>) {
        let last = reply.as_ref().map(|it| it["tasks"].as_array().and_then(|tasks| tasks.last()).unwrap_or(it));
        let number = last.and_then(|it| it["key"].as_str()?[1..].parse().ok());
        self.tasks = self.tasks.max(number.unwrap_or(0));
    }

    async fn a_person_acts(&mut self) {
        let (task, agent, worker) = (self.task(), self.pick(AGENTS), self.pick(["north", "south"]));
        let (operation, input) = match self.rng.u8(..40) {
            0..10 => ("create_task", self.new_task()),
            10..14 => {
                let mut tasks = json!([self.new_task(), self.new_task(), self.new_task()]);
                (tasks[0]["id"], tasks[0]["on_failure"], tasks[1]["id"]) = (json!("a"), json!("b"), json!("b"));
                tasks[2]["depends_on"] = json!(["a"]);
                ("create_plan", json!({ "tasks": tasks }))
            }
            14..17 => ("assign_task", json!({ "task": task, "assignee": self.somebody() })),
            17..21 => (
                self.pick(["cancel_task", "reopen_task", "unblock_task", "verify_task", "complete_task"]),
                json!({ "task": task }),
            ),
            21..23 => (self.pick(["block_task", "reject_task"]), json!({ "task": task, "reason": "No" })),
            23..25 => ("update_task", json!({ "task": task, "depends_on": [self.task()] })),
            25 => ("update_task", json!({ "task": task, "reviewer": self.somebody() })),
            26..29 => ("post_task_message", json!({ "task": task, "body": format!("Look, @{agent}") })),
            29..32 => (self.pick(["stop_agent", "move_agent", "interrupt_agent"]), json!({ "agent": agent })),
            32..35 => ("start_agent", json!({ "agent": agent })),
            35..37 => (self.pick(["drain_worker", "undrain_worker", "undrain_worker"]), json!({ "worker": worker })),
            37 => ("update_team", json!({ "team": "team", "agents": [agent, self.pick(AGENTS)] })),
            _ => (self.pick(["pause_organization", "resume_organization", "resume_organization"]), json!({})),
        };
        let reply = self.person(operation, input).await;
        self.count_created(reply);
    }

    async fn a_person_answers(&mut self) {
        let inbox = self.person("list_attention", json!({})).await.unwrap();
        let Some(item) = self.rng.choice(inbox["items"].as_array().unwrap()) else { return };
        let (operation, input) =
            match (item["kind"].as_str().unwrap(), self.rng.choice(item["actions"].as_array().unwrap())) {
                (_, Some(action)) => {
                    let to = (action == "reassign").then(|| self.somebody());
                    ("resolve_attention", json!({ "item": item["id"], "action": action, "to": to }))
                }
                ("question", _) => ("answer_question", json!({ "question": item["question"]["id"], "answer": "Yes" })),
                ("approval", _) => ("decide_approval", json!({ "approval": item["approval"]["id"], "allow": true })),
                ("spent_chain", _) => (self.pick(["continue_chain", "end_chain"]), json!({ "chain": item["chain"] })),
                ("review", _) => ("verify_task", json!({ "task": item["task"] })),
                ("paused", _) => ("resume_organization", json!({})),
                _ => return,
            };
        self.person(operation, input).await;
    }

    async fn a_process_acts(&mut self, at: usize) {
        let machine = &mut self.machines[at];
        if !machine.is_connected() && self.rng.u8(..4) == 0 {
            let rebooted = self.rng.u8(..3) == 0;
            self.story.push(format!("{} is back, rebooted: {rebooted}", machine.name));
            machine.processes.retain(|_| !rebooted);
            return machine.connect().await;
        }
        let Some(index) = self.rng.choice(0..machine.processes.len()) else { return machine.obey(None).await };
        let process = machine.processes[index].clone();
        // A run's calls come over HTTP, so they arrive whether or not its worker is connected.
        if process.token.is_some() && self.rng.u8(..5) < 2 {
            self.a_run_calls(process).await;
        } else if machine.is_connected() {
            self.a_process_reports(at, index, process).await;
        }
    }

    async fn a_run_calls(&mut self, run: Process) {
        let (operation, input) = match self.rng.u8(..14) {
            0..4 => ("complete_task", json!({})),
            4..6 => ("verify_task", json!({})),
            6 => ("verify_task", json!({ "task": self.task() })),
            7 => (self.pick(["block_task", "reject_task"]), json!({ "reason": "No" })),
            8 => ("request_input", json!({ "question": "Which?" })),
            9 => ("create_task", self.new_task()),
            10 => {
                let size = self.pick([2, 2, 2, 27]);
                let tasks = vec![json!({ "title": "Part" }); size];
                ("create_plan", json!({ "parent": run.task, "assignee": self.somebody(), "tasks": tasks }))
            }
            11 => ("wait_for_tasks", json!({ "tasks": [self.task()] })),
            12 => ("assign_task", json!({ "task": "current", "assignee": self.somebody() })),
            _ => ("post_task_message", json!({ "body": format!("Look, @{}", self.pick(AGENTS)) })),
        };
        let reply = self.call(run.token.unwrap(), &format!("the run on {:?}", run.task), operation, input).await;
        self.count_created(reply);
    }

    async fn a_process_reports(&mut self, at: usize, index: usize, process: Process) {
        let ended = |how| What::Ended(wire::Ended { how: Some(how) });
        let class = self.pick([
            Class::Work,
            Class::Fault,
            Class::Fault,
            Class::SessionLost,
            Class::Limit,
            Class::Login,
            Class::Provider,
        ]);
        let failure = wire::Failure { class: class.into(), message: "Broken".to_owned(), resets_at: None };
        let verdict = self.pick([Verdict::Done, Verdict::Done, Verdict::Failed, Verdict::Refused]).into();
        let what = match self.rng.u8(..10) {
            _ if process.ending => ended(How::Closed(wire::Closed {})),
            0 => ended(How::Failed(failure)),
            _ if process.token.is_none() => ended(How::Job(wire::JobResult { verdict, ..Default::default() })),
            _ if !process.inputs.is_empty() => {
                let input = self.machines[at].processes[index].inputs.remove(0);
                What::Input(wire::InputProgress { input, stage: Stage::Saved.into() })
            }
            1..4 => ended(How::Succeeded(wire::Succeeded { text: "Done".to_owned() })),
            4..7 => What::TurnEnded(wire::TurnEnded::default()),
            7 => What::TurnEnded(wire::TurnEnded { failure: Some(failure), ..Default::default() }),
            8 => {
                let (id, tool) = (self.rng.u64(..).to_string(), "Fetch".to_owned());
                What::ApprovalRequested(wire::ApprovalRequested { id, tool, ..Default::default() })
            }
            _ => What::Activity(wire::Activity { text: "A line".to_owned(), ..Default::default() }),
        };
        self.story.push(format!("{} reports of {:?}: {what:?}", self.machines[at].name, process.task));
        match what {
            What::Ended(wire::Ended { how: Some(how) }) => self.machines[at].exit(index, how).await,
            what => self.machines[at].report(index, what).await,
        }
    }
}
