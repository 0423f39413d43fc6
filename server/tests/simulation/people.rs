//! The random steps that people take, each with its probability.

use serde_json::{Value, json};

use super::world::{Caller, Simulation, text};

impl Simulation {
    /// The key of one of the latest tasks, which are the most likely to be unfinished.
    pub fn recent_task(&mut self) -> String {
        let last = self.last_task_number;
        format!("T{}", self.rng.usize(last.saturating_sub(6)..=last).max(1))
    }

    pub fn random_agent(&mut self) -> String {
        self.rng.choice(&self.agents).unwrap().clone()
    }

    fn random_person(&mut self) -> Caller {
        self.rng.choice(&self.people).unwrap().clone()
    }

    pub fn random_assignee(&mut self) -> String {
        match self.rng.u8(..12) {
            0..7 => self.random_agent(),
            7..10 => "team".to_owned(),
            10 => self.random_person().name,
            _ => String::new(),
        }
    }

    pub fn random_task_input(&mut self) -> Value {
        let mut task = json!({
            "title": "Work",
            "assignee": self.random_assignee(),
            "max_attempts": self.rng.u32(1..4),
        });
        let reviewer = if self.one_in(4) {
            self.random_person().name
        } else {
            self.random_agent()
        };
        for (field, value, odds) in [
            ("reviewer", json!(reviewer), 2),
            ("depends_on", json!([self.recent_task()]), 6),
            ("parent", json!(self.recent_task()), 8),
            ("check", json!("true"), 6),
            ("plan_first", json!(true), 6),
        ] {
            if self.one_in(odds) {
                task[field] = value;
            }
        }
        task
    }

    fn random_project(&mut self) -> Option<&'static str> {
        self.pick([
            None,
            Some("code"),
            Some("code"),
            Some("forge"),
            Some("secret"),
        ])
    }

    pub async fn work_on_random_task(&mut self) {
        let task = self.recent_task();
        let agent = self.random_agent();
        let (operation, input) = match self.rng.u8(..36) {
            0..11 => {
                let mut input = self.random_task_input();
                input["project"] = json!(self.random_project());
                ("create_task", input)
            }
            11..13 => {
                let mut tasks = json!([
                    self.random_task_input(),
                    self.random_task_input(),
                    self.random_task_input()
                ]);
                tasks[0]["id"] = json!("a");
                tasks[0]["on_failure"] = json!("b");
                tasks[1]["id"] = json!("b");
                tasks[2]["depends_on"] = json!(["a"]);
                (
                    "create_plan",
                    json!({ "project": self.random_project(), "tasks": tasks }),
                )
            }
            13..15 => (
                "assign_task",
                json!({ "task": task, "assignee": self.random_assignee() }),
            ),
            15..21 => {
                let operation = self.pick([
                    "cancel_task",
                    "reopen_task",
                    "unblock_task",
                    "complete_task",
                    "revert_task",
                    "save_task_folder",
                ]);
                (operation, json!({ "task": task }))
            }
            21..26 => (
                self.pick(["verify_task", "merge_task"]),
                json!({ "task": task }),
            ),
            26..28 => (
                self.pick(["block_task", "reject_task"]),
                json!({ "task": task, "reason": "No" }),
            ),
            28 if self.rng.bool() => (
                "update_task",
                json!({ "task": task, "plan_first": self.rng.bool() }),
            ),
            28 => (
                "update_task",
                json!({ "task": task, "depends_on": [self.recent_task()] }),
            ),
            29 => (
                "update_task",
                json!({ "task": task, "reviewer": self.random_assignee() }),
            ),
            30..33 => (
                "post_task_message",
                json!({ "task": task, "body": format!("Look, @{agent}") }),
            ),
            33..35 => (
                "post_message",
                json!({ "conversation": format!("@{agent}"), "body": "Hello" }),
            ),
            _ => ("reflect", json!({ "agent": agent })),
        };
        let person = self.random_person();
        self.call(&person, operation, input).await;
    }

    /// Asks for the merge of a task that has one to make, since a random task seldom has.
    pub async fn accept_finished_work(&mut self) {
        let sql = "SELECT 'T' || number FROM tasks
                   WHERE state IN ('completed', 'verified') AND landing IN ('pending', 'unmerged')";
        let keys: Vec<String> = self.read(move |db| db.values(sql, &[])).await;
        if let Some(key) = self.rng.choice(keys) {
            let person = self.random_person();
            self.call(&person, "merge_task", json!({ "task": key }))
                .await;
        }
    }

    pub async fn administer(&mut self) {
        let agent = self.random_agent();
        let worker = self.rng.usize(..self.workers.len());
        let team = json!([agent, self.random_agent()]);
        let (operation, input) = match self.rng.u8(..30) {
            0..5 => (
                self.pick(["stop_agent", "move_agent", "interrupt_agent"]),
                json!({ "agent": agent }),
            ),
            5..9 => ("start_agent", json!({ "agent": agent })),
            9..12 => {
                let operation = self.pick(["drain_worker", "undrain_worker", "undrain_worker"]);
                (operation, json!({ "worker": self.workers[worker].name }))
            }
            12..15 => (
                self.pick([
                    "pause_organization",
                    "resume_organization",
                    "resume_organization",
                ]),
                json!({}),
            ),
            15..17 => ("update_team", json!({ "team": "team", "agents": team })),
            17 => ("delete_team", json!({ "team": "team" })),
            18 => ("create_team", json!({ "name": "team", "agents": team })),
            19..22 => {
                let member = if self.one_in(3) {
                    self.people[1].name.clone()
                } else {
                    agent
                };
                let operation = self.pick(["add_project_member", "remove_project_member"]);
                (operation, json!({ "project": "secret", "member": member }))
            }
            22..24 => {
                let setting = self.pick(["auto_merge", "pull_requests"]);
                (
                    "update_project",
                    json!({ "project": "code", setting: self.rng.bool() }),
                )
            }
            24..27 => return self.replace_agent(&agent).await,
            27..29 => return self.replace_worker(worker).await,
            _ => return self.replace_member().await,
        };
        self.call_as_owner(operation, input).await;
    }

    async fn replace_agent(&mut self, name: &str) {
        let agent = json!({ "agent": name });
        self.call_as_owner("stop_agent", agent.clone()).await;
        for worker in &mut self.workers {
            worker.handle_commands(None).await;
        }
        let operation = self.pick(["archive_agent", "delete_agent"]);
        if self.call_as_owner(operation, agent).await.is_some() {
            self.agents.retain(|other| other != name);
            let successor = format!("agent{}", self.serial());
            let worker = self.rng.choice(&self.workers).unwrap().name.clone();
            self.add_agent(&self.owner(), &successor, json!({ "worker": worker }))
                .await;
        }
    }

    pub async fn replace_worker(&mut self, index: usize) {
        let old = self.workers.remove(index);
        self.expect("revoke_worker", json!({ "worker": old.name }))
            .await;
        let name = format!("worker{}", self.serial());
        self.add_worker(&self.owner(), &name, 2).await;
    }

    /// The first member's worker is revoked with them.
    pub async fn replace_member(&mut self) {
        let member = self.people.remove(1).name;
        self.expect("remove_member", json!({ "member": member }))
            .await;
        self.workers.retain(|worker| worker.name != "west");
        let name = format!("person{}", self.serial());
        self.add_member(&name).await;
    }

    pub async fn inbox(&mut self, person: &Caller) -> Vec<Value> {
        let page = self
            .call(person, "list_attention", json!({ "limit": 1000 }))
            .await;
        self.trace.pop();
        page.unwrap()["items"].as_array().unwrap().clone()
    }

    pub async fn resolve_random_inbox_item(&mut self) {
        let person = self.random_person();
        let inbox = self.inbox(&person).await;
        let Some(item) = self.rng.choice(inbox) else {
            return;
        };
        match self.rng.choice(item["actions"].as_array().unwrap()) {
            Some(action) => {
                let to = self.random_assignee();
                self.take_action(&person, &item, &text(action), &to).await
            }
            None if item["kind"] == "approval" && self.one_in(3) => {
                let input = json!({ "approval": item["approval"]["id"], "allow": false });
                self.call(&person, "decide_approval", input).await.is_some()
            }
            None => self.answer(&person, &item).await,
        };
    }

    /// Takes an action that an item offers. Only the choice of a successor may be refused, and the
    /// item must be gone afterwards.
    pub async fn take_action(
        &mut self,
        person: &Caller,
        item: &Value,
        action: &str,
        successor: &str,
    ) -> bool {
        let summary = &item["summary"];
        self.trace.push(format!("{} reads {summary}", person.name));
        let to = (action == "reassign").then_some(successor);
        let input = json!({ "item": item["id"], "action": action, "to": to });
        if self
            .call(person, "resolve_attention", input)
            .await
            .is_none()
        {
            if to.is_none() {
                let refusal = self.trace.last().unwrap();
                self.violations.push(format!(
                    "{summary} offers an action that is refused: {refusal}"
                ));
            }
            return false;
        }
        // That item stays until the process has exited, since it prints until then.
        if item["kind"] != "excessive_output"
            && self
                .inbox(person)
                .await
                .iter()
                .any(|open| open["id"] == item["id"])
        {
            self.violations
                .push(format!("{summary} is still open after `{action}`"));
        }
        true
    }

    /// Resolves an item that has operations of its own, as `belay inbox` suggests.
    pub async fn answer(&mut self, person: &Caller, item: &Value) -> bool {
        let task = json!({ "task": item["task"] });
        let (operation, input) = match item["kind"].as_str().unwrap() {
            "question" => (
                "answer_question",
                json!({ "question": item["question"]["id"], "answer": "Yes" }),
            ),
            "approval" => (
                "decide_approval",
                json!({ "approval": item["approval"]["id"], "allow": true }),
            ),
            "spent_chain" => (
                self.pick(["continue_chain", "end_chain"]),
                json!({ "chain": item["chain"] }),
            ),
            "review" if item["task_state"] == "verified" => ("merge_task", task),
            "review" => ("verify_task", task),
            "mention" => ("mark_read", json!({ "conversation": item["conversation"] })),
            "paused" => ("resume_organization", json!({})),
            "repository_unavailable" => {
                let summary = text(&item["summary"]);
                let project = ["code", "forge", "secret"]
                    .into_iter()
                    .find(|name| summary.contains(name));
                ("test_repository", json!({ "project": project }))
            }
            "login" | "provider_limit" => {
                let pauses = self.expect("list_provider_pauses", json!({})).await;
                for pause in pauses["items"].as_array().unwrap() {
                    self.call(person, "retry_provider", json!({ "pause": pause["id"] }))
                        .await;
                }
                return true;
            }
            _ => return false,
        };
        self.call(person, operation, input).await.is_some()
    }
}
