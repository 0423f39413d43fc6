//! Plays a plan: creates the tasks, reviews each result as a person would, and injects each fault
//! when it is due.

use std::collections::{BTreeMap, BTreeSet};

use super::checker::{self, Kind, Violation};
use super::plan::{Fate, Plan, TaskPlan};
use super::world::{AGENTS, World};
use crate::support::*;

const TASK_LIST: &str = "/tasks?order=asc&limit=1000";

/// A task's state and merge state.
type Status = (String, Value);

fn read_statuses(page: &Value) -> Vec<Status> {
    let tasks = page["items"].as_array().unwrap().iter();
    tasks
        .map(|task| (text(&task["state"]), task["landing"].clone()))
        .collect()
}

pub struct Driver<'a> {
    world: &'a World,
    plan: &'a Plan,
    statuses: Vec<Status>,
    rejected: BTreeSet<usize>,
    violations: BTreeSet<Violation>,
}

impl<'a> Driver<'a> {
    pub async fn play(world: &'a World, plan: &'a Plan) -> BTreeSet<Violation> {
        let mut driver = Self {
            world,
            plan,
            statuses: Vec::new(),
            rejected: BTreeSet::new(),
            violations: BTreeSet::new(),
        };
        driver.create_tasks().await;
        driver.work_until_settled().await;
        driver.check().await;
        driver.violations
    }

    fn write_steps(&self, task: &TaskPlan, steps: &[&str]) {
        let path = self.world.belay.scratch.path("plans").join(&task.key);
        std::fs::write(path, steps.join("\n")).unwrap();
    }

    async fn create_tasks(&self) {
        for (index, task) in self.plan.tasks.iter().enumerate() {
            self.write_steps(task, &task.steps);
            let dependency = task.dependency.map(|other| &self.plan.tasks[other].key);
            let fields = json!({
                "title": "Work",
                "project": "model",
                "assignee": AGENTS[index % AGENTS.len()],
                "depends_on": Vec::from_iter(dependency),
                "max_attempts": 20,
            });
            let created = self.world.belay.post("/tasks", fields).await;
            assert_eq!(created["key"], task.key);
        }
    }

    async fn work_until_settled(&mut self) {
        let belay = &self.world.belay;
        let mut faults = self.plan.faults.iter().peekable();
        let mut changes = 0;
        loop {
            let has_changed = |page: &Value| read_statuses(page) != self.statuses;
            let statuses = read_statuses(&belay.wait_until(TASK_LIST, has_changed).await);
            for (index, (before, now)) in self.statuses.iter().zip(&statuses).enumerate() {
                if before != now {
                    changes += 1;
                    println!("{}: {} {}", self.plan.tasks[index].key, now.0, now.1);
                }
            }
            self.statuses = statuses;
            let mut tasks = 0..self.plan.tasks.len();
            for index in tasks.clone() {
                self.act_on(index).await;
            }
            if tasks.all(|index| self.is_settled(index)) {
                return;
            }
            while let Some((_, fault)) = faults.next_if(|(due, _)| *due <= changes) {
                println!("{fault:?}");
                self.world.inject(*fault).await;
            }
        }
    }

    fn state(&self, index: usize) -> &str {
        &self.statuses[index].0
    }

    fn is_settled(&self, index: usize) -> bool {
        let task = &self.plan.tasks[index];
        match self.state(index) {
            "blocked" | "canceled" => true,
            "completed" => task.fate == Fate::LeaveUnmerged || self.statuses[index].1.is_null(),
            "open" => task.dependency.is_some_and(|other| self.is_blocked(other)),
            _ => self.statuses[index].1 == "merged",
        }
    }

    fn is_blocked(&self, index: usize) -> bool {
        let dependency = self.plan.tasks[index].dependency;
        self.state(index) == "blocked" || dependency.is_some_and(|other| self.is_blocked(other))
    }

    /// Whether the task's result is still to be rejected or canceled.
    fn will_be_withdrawn(&self, index: usize) -> bool {
        let task = &self.plan.tasks[index];
        let will_be_rejected =
            !task.steps_after_rejection.is_empty() && !self.rejected.contains(&index);
        (will_be_rejected || task.fate == Fate::Cancel) && !self.is_settled(index)
    }

    /// A merge also lands the accepted tasks that it builds on, so it waits for their withdrawal.
    fn may_merge(&self, index: usize) -> bool {
        let dependency = self.plan.tasks[index].dependency;
        !self.will_be_withdrawn(index) && dependency.is_none_or(|other| self.may_merge(other))
    }

    /// A withdrawal waits for the tasks that build on the result, so that their commits contain it.
    fn may_withdraw(&self, index: usize) -> bool {
        let tasks = self.plan.tasks.iter().enumerate();
        let mut dependents = tasks.filter(|(_, task)| task.dependency == Some(index));
        dependents.all(|(other, _)| self.state(other) == "completed" || self.is_settled(other))
    }

    async fn act_on(&mut self, index: usize) {
        let belay = &self.world.belay;
        let task = &self.plan.tasks[index];
        if task.fate == Fate::CancelWhileRunning
            && !matches!(self.state(index), "open" | "canceled")
        {
            return self.request(index, "cancel", json!({})).await;
        }
        if self.state(index) != "completed" {
            return;
        }
        let diff = text(&belay.get(&format!("/tasks/{}/diff", task.key)).await);
        self.violations
            .extend(checker::check_result(&belay.scratch, &task.key, &diff));

        if self.is_settled(index) {
            return;
        }
        if self.may_merge(index) {
            if std::env::var_os("DEFAULT_STRATEGY").is_none() {
                let settings = json!({ "merge_strategy": task.strategy });
                belay.patch("/projects/model", settings).await;
            }
            self.request(index, "merge", json!({})).await;
        } else if self.will_be_withdrawn(index) && self.may_withdraw(index) {
            self.withdraw(index).await;
        }
    }

    async fn withdraw(&mut self, index: usize) {
        let task = &self.plan.tasks[index];
        if task.fate == Fate::Cancel {
            return self.request(index, "cancel", json!({})).await;
        }
        self.write_steps(
            task,
            &[&task.steps[..], &task.steps_after_rejection].concat(),
        );
        self.rejected.insert(index);
        let reason = json!({ "reason": "There is more to do." });
        self.request(index, "reject", reason).await;
    }

    async fn request(&mut self, index: usize, action: &str, body: Value) {
        let key = &self.plan.tasks[index].key;
        println!("{action} {key}");
        let path = format!("/tasks/{key}/{action}");
        self.world.belay.post(&path, body).await;
        // The task may be back in its old state by the next look, which must count as a change.
        self.statuses[index].0 = "requested".to_owned();
    }

    async fn check(&mut self) {
        let belay = &self.world.belay;
        let mut merged = BTreeMap::new();
        for TaskPlan { key, fate, .. } in &self.plan.tasks {
            let task = belay.get(&format!("/tasks/{key}")).await;
            let is_merged = task["landing"] == "merged";
            if is_merged {
                merged.insert(key.clone(), text(&task["branch"]));
            }
            if is_merged != (*fate == Fate::Merge) || task["state"] == "blocked" {
                let detail = format!("{key} is {}: {}", task["state"], task["reason"]);
                self.violations.insert(Violation(Kind::WrongState, detail));
            }
            let errors = belay.scratch.read(&format!("errors/{key}"));
            if !errors.is_empty() && *fate != Fate::CancelWhileRunning {
                let detail = format!("{key}, {errors}");
                self.violations.insert(Violation(Kind::AgentFailed, detail));
            }
        }
        self.violations
            .extend(checker::check_origin(&belay.scratch, &merged));
    }
}
