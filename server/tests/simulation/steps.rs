//! The random steps of the simulation, each with its probability.

use std::time::Duration;

use belay_protocol::worker as wire;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::run_event::Payload;
use serde_json::{Value, json};

use super::fake_worker::FakeProcess;
use super::{AGENTS, Simulation};

impl Simulation {
    pub async fn step(&mut self) {
        let worker_index = self.rng.usize(..self.workers.len());
        match self.rng.u8(..100) {
            0..22 => self.call_random_operation().await,
            22..30 => self.resolve_random_inbox_item().await,
            30..50 if self.workers[worker_index].is_connected() => {
                let failure = (self.rng.u8(..25) == 0).then_some("It does not start.");
                self.log.push(format!(
                    "{} handles commands, failing with {failure:?}",
                    self.workers[worker_index].name
                ));
                self.workers[worker_index].handle_commands(failure).await;
            }
            30..90 => self.step_worker(worker_index).await,
            90..93 => {
                self.log
                    .push(format!("{} disconnects", self.workers[worker_index].name));
                self.workers[worker_index].disconnect().await;
            }
            _ => {
                let seconds = self.pick([1, 6, 70, 700, 5 * 3600]);
                self.advance_clock(Duration::from_secs(seconds)).await;
            }
        }
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    /// The key of one of the latest tasks, which are the most likely to be unfinished.
    fn recent_task(&mut self) -> String {
        format!(
            "T{}",
            self.rng
                .usize(self.last_task_number.saturating_sub(6)..=self.last_task_number)
                .max(1)
        )
    }

    fn random_assignee(&mut self) -> &'static str {
        self.pick(["ann", "bob", "cat", "dan", "team", "team", "owner", ""])
    }

    fn random_task_input(&mut self) -> Value {
        let mut task = json!({ "title": "Work", "assignee": self.random_assignee(), "max_attempts": self.rng.u32(1..3) });
        for (field, value) in [
            ("reviewer", json!(self.pick(["ann", "cat", "owner"]))),
            ("depends_on", json!([self.recent_task()])),
            ("parent", json!(self.recent_task())),
            ("check", json!("true")),
        ] {
            if self.rng.u8(..4) == 0 {
                task[field] = value;
            }
        }
        task
    }

    fn record_created_tasks(&mut self, reply: Option<Value>) {
        let Some(reply) = reply else { return };
        let last_task = reply["tasks"]
            .as_array()
            .and_then(|tasks| tasks.last())
            .unwrap_or(&reply);
        let number = last_task["key"]
            .as_str()
            .and_then(|key| key[1..].parse().ok());
        self.last_task_number = self.last_task_number.max(number.unwrap_or(0));
    }

    async fn call_random_operation(&mut self) {
        let task = self.recent_task();
        let agent = self.pick(AGENTS);
        let worker = self.pick(["north", "south"]);
        let (operation, input) = match self.rng.u8(..40) {
            0..10 => ("create_task", self.random_task_input()),
            10..14 => {
                let mut tasks = json!([
                    self.random_task_input(),
                    self.random_task_input(),
                    self.random_task_input()
                ]);
                tasks[0]["id"] = json!("a");
                tasks[0]["on_failure"] = json!("b");
                tasks[1]["id"] = json!("b");
                tasks[2]["depends_on"] = json!(["a"]);
                ("create_plan", json!({ "tasks": tasks }))
            }
            14..17 => (
                "assign_task",
                json!({ "task": task, "assignee": self.random_assignee() }),
            ),
            17..21 => (
                self.pick([
                    "cancel_task",
                    "reopen_task",
                    "unblock_task",
                    "verify_task",
                    "complete_task",
                ]),
                json!({ "task": task }),
            ),
            21..23 => (
                self.pick(["block_task", "reject_task"]),
                json!({ "task": task, "reason": "No" }),
            ),
            23..25 => (
                "update_task",
                json!({ "task": task, "depends_on": [self.recent_task()] }),
            ),
            25 => (
                "update_task",
                json!({ "task": task, "reviewer": self.random_assignee() }),
            ),
            26..29 => (
                "post_task_message",
                json!({ "task": task, "body": format!("Look, @{agent}") }),
            ),
            29..32 => (
                self.pick(["stop_agent", "move_agent", "interrupt_agent"]),
                json!({ "agent": agent }),
            ),
            32..35 => ("start_agent", json!({ "agent": agent })),
            35..37 => (
                self.pick(["drain_worker", "undrain_worker", "undrain_worker"]),
                json!({ "worker": worker }),
            ),
            37 => (
                "update_team",
                json!({ "team": "team", "agents": [agent, self.pick(AGENTS)] }),
            ),
            _ => (
                self.pick([
                    "pause_organization",
                    "resume_organization",
                    "resume_organization",
                ]),
                json!({}),
            ),
        };
        let reply = self.call_as_owner(operation, input).await;
        self.record_created_tasks(reply);
    }

    async fn resolve_random_inbox_item(&mut self) {
        let inbox = self
            .call_as_owner("list_attention", json!({}))
            .await
            .unwrap();
        let Some(item) = self.rng.choice(inbox["items"].as_array().unwrap()) else {
            return;
        };
        let (operation, input) = match (
            item["kind"].as_str().unwrap(),
            self.rng.choice(item["actions"].as_array().unwrap()),
        ) {
            (_, Some(action)) => {
                let to = (action == "reassign").then(|| self.random_assignee());
                (
                    "resolve_attention",
                    json!({ "item": item["id"], "action": action, "to": to }),
                )
            }
            ("question", _) => (
                "answer_question",
                json!({ "question": item["question"]["id"], "answer": "Yes" }),
            ),
            ("approval", _) => (
                "decide_approval",
                json!({ "approval": item["approval"]["id"], "allow": true }),
            ),
            ("spent_chain", _) => (
                self.pick(["continue_chain", "end_chain"]),
                json!({ "chain": item["chain"] }),
            ),
            ("review", _) => ("verify_task", json!({ "task": item["task"] })),
            ("paused", _) => ("resume_organization", json!({})),
            _ => return,
        };
        self.call_as_owner(operation, input).await;
    }

    async fn step_worker(&mut self, worker_index: usize) {
        let worker = &mut self.workers[worker_index];
        if !worker.is_connected() && self.rng.u8(..4) == 0 {
            let rebooted = self.rng.u8(..3) == 0;
            self.log
                .push(format!("{} is back, rebooted: {rebooted}", worker.name));
            if rebooted {
                worker.processes.clear();
            }
            return worker.connect().await;
        }
        let Some(index) = self.rng.choice(0..worker.processes.len()) else {
            return worker.handle_commands(None).await;
        };
        let process = worker.processes[index].clone();
        // A run's calls come over HTTP, so they arrive whether or not its worker is connected.
        if process.token.is_some() && self.rng.u8(..5) < 2 {
            self.call_from_run(process).await;
        } else if worker.is_connected() {
            self.report_from_process(worker_index, index, process).await;
        }
    }

    async fn call_from_run(&mut self, run: FakeProcess) {
        let (operation, input) = match self.rng.u8(..14) {
            0..4 => ("complete_task", json!({})),
            4..6 => ("verify_task", json!({})),
            6 => ("verify_task", json!({ "task": self.recent_task() })),
            7 => (
                self.pick(["block_task", "reject_task"]),
                json!({ "reason": "No" }),
            ),
            8 => ("request_input", json!({ "question": "Which?" })),
            9 => ("create_task", self.random_task_input()),
            10 => {
                let size = self.pick([2, 2, 2, 27]);
                let tasks = vec![json!({ "title": "Part" }); size];
                (
                    "create_plan",
                    json!({ "parent": run.task, "assignee": self.random_assignee(), "tasks": tasks }),
                )
            }
            11 => ("wait_for_tasks", json!({ "tasks": [self.recent_task()] })),
            12 => (
                "assign_task",
                json!({ "task": "current", "assignee": self.random_assignee() }),
            ),
            _ => (
                "post_task_message",
                json!({ "body": format!("Look, @{}", self.pick(AGENTS)) }),
            ),
        };
        let reply = self
            .call(
                run.token.unwrap(),
                &format!("the run on {:?}", run.task),
                operation,
                input,
            )
            .await;
        self.record_created_tasks(reply);
    }

    async fn report_from_process(
        &mut self,
        worker_index: usize,
        index: usize,
        process: FakeProcess,
    ) {
        let ended = |outcome| {
            Payload::Ended(wire::Ended {
                resources: None,
                outcome: Some(outcome),
            })
        };
        let class = self.pick([
            Class::Work,
            Class::Fault,
            Class::Fault,
            Class::SessionLost,
            Class::Limit,
            Class::Login,
            Class::Provider,
        ]);
        let failure = wire::Failure {
            class: class.into(),
            message: "Broken".to_owned(),
            ..wire::Failure::default()
        };
        let verdict = self
            .pick([
                Verdict::Done,
                Verdict::Done,
                Verdict::Failed,
                Verdict::Refused,
            ])
            .into();
        let payload = match self.rng.u8(..10) {
            _ if process.told_to_exit => ended(Outcome::Closed(wire::Closed {})),
            0 => ended(Outcome::Failed(failure)),
            _ if process.token.is_none() => ended(Outcome::Job(wire::JobResult {
                verdict,
                ..Default::default()
            })),
            _ if !process.inputs.is_empty() => {
                let input = self.workers[worker_index].processes[index].inputs.remove(0);
                Payload::Input(wire::InputProgress {
                    input,
                    stage: Stage::Saved.into(),
                })
            }
            1..4 => ended(Outcome::Succeeded(wire::Succeeded {
                text: "Done".to_owned(),
            })),
            4..7 => Payload::TurnEnded(wire::TurnEnded::default()),
            7 => Payload::TurnEnded(wire::TurnEnded {
                failure: Some(failure),
                ..Default::default()
            }),
            8 => {
                let id = self.rng.u64(..).to_string();
                let tool = "Fetch".to_owned();
                Payload::ApprovalRequested(wire::ApprovalRequested {
                    id,
                    tool,
                    ..Default::default()
                })
            }
            _ => Payload::Activity(wire::Activity {
                text: "A line".to_owned(),
                ..Default::default()
            }),
        };
        self.log.push(format!(
            "{} reports on {:?}: {payload:?}",
            self.workers[worker_index].name, process.task
        ));
        match payload {
            Payload::Ended(wire::Ended {
                resources: None,
                outcome: Some(outcome),
            }) => self.workers[worker_index].exit(index, outcome).await,
            payload => self.workers[worker_index].report(index, payload).await,
        }
    }
}
