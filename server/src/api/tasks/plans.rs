//! Creating a graph of tasks in one call, and reading one back.

use belay_protocol::api::{self, Graph, NewPlan, NewTask, Plan, PlanEntry, PlannedTask, TaskKey};
use belay_protocol::errors::Code;

use super::links::Names;
use super::{handlers, views};
use crate::api::core::registry::Registry;
use crate::db::projects;
use crate::db::tasks::{Task, links};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, task_graph};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MOST_TASKS: usize = 200;
const MOST_SHOWN: usize = 500;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreatePlan>(|tx, caller, input| match input.dry_run {
        Some(true) => tx.dry_run(|| create(tx, caller, input)).map(|plan| Plan { created: false, ..plan }),
        _ => create(tx, caller, input),
    });
    registry.query::<api::GetTaskGraph>(graph);
}

/// Says which task of the plan a problem is about.
fn about(index: usize, planned: &PlannedTask) -> impl Fn(Error) -> Error {
    move |error| {
        let name = belay_protocol::limits::clip(planned.id.as_deref().unwrap_or(&planned.title), 80);
        let context = format!("Task {} (`{name}`)", index + 1);
        error.with_context(&context).with_pointer(format!("/tasks/{index}"))
    }
}

pub fn create(tx: &Tx, caller: &Caller, plan: NewPlan) -> Result<Plan> {
    match plan.tasks.len() {
        0 => return Err(Error::invalid_input("The plan has no `tasks`.")),
        1..=MOST_TASKS => {}
        _ => return Err(Error::new(Code::LimitExceeded, format!("The plan is over the limit of {MOST_TASKS} tasks."))),
    }
    let parent = plan.parent.as_deref().map(|key| resolve::task(tx, caller, key)).transpose()?;
    let project = match (&plan.project, &parent) {
        (None, Some(parent)) => Some(projects::name(tx, parent.project)?),
        (project, _) => project.clone(),
    };

    let (mut names, mut created) = (Names::default(), Vec::new());
    for (index, planned) in plan.tasks.iter().enumerate() {
        let PlannedTask { id, title, description, assignee, reviewer, priority, labels, check, max_attempts, .. } =
            planned.clone();
        let input = NewTask {
            title,
            description,
            project: project.clone(),
            assignee: assignee.or(plan.assignee.clone()),
            reviewer: reviewer.or(plan.reviewer.clone()),
            priority,
            labels,
            issue: plan.issue.clone(),
            check,
            max_attempts,
            ..NewTask::default()
        };
        let task = handlers::insert(tx, caller, input).map_err(about(index, planned))?;
        if id.is_some_and(|id| names.0.insert(id.trim().to_owned(), task.id).is_some()) {
            return Err(about(index, planned)(Error::invalid_input("An earlier task has the same `id`.")));
        }
        created.push(task);
    }
    // No event has been acted on yet, so nothing starts before its links are there.
    for (index, (planned, task)) in plan.tasks.iter().zip(&created).enumerate() {
        let link = || {
            names.depend(tx, caller, task, &planned.depends_on)?;
            if let Some(fallback) = &planned.on_failure {
                names.back_up(tx, caller, task, &names.find(tx, caller, fallback)?)?;
            }
            let parent = planned.parent.clone().or(parent.as_ref().map(Task::key));
            parent.map_or(Ok(()), |parent| names.adopt(tx, caller, task, &parent))
        };
        link().map_err(about(index, planned))?;
    }

    let entry = |(planned, task): (PlannedTask, Task)| {
        let (links, assignee) = (task_graph::links_of(tx, task.id)?, planned.assignee.or(plan.assignee.clone()));
        Ok(PlanEntry { id: planned.id, key: task.key(), title: task.title, assignee, links })
    };
    Ok(Plan { tasks: plan.tasks.into_iter().zip(created).map(entry).collect::<Result<_>>()?, created: true })
}

/// Links stay within a project, so whoever sees one of the tasks sees them all.
fn graph(db: &Db, caller: &Caller, input: TaskKey) -> Result<Graph> {
    let (found, whole) = links::connected(db, resolve::task(db, caller, &input.task)?.id, MOST_SHOWN)?;
    let tasks = found.into_iter().map(|task| views::card(db, caller, &db.get(task)?));
    Ok(Graph { tasks: tasks.collect::<Result<_>>()?, cut: !whole })
}
