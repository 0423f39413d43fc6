//! Handlers that create a plan (a graph of linked tasks) in one call, and read a task's graph.

use belay_protocol::api::{
    self, NewPlan, NewTask, Plan, PlanEntry, PlannedTask, TaskGraph, TaskKey,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::truncate;

use super::assignees::AssigneeCache;
use super::links::TaskLinker;
use super::{handlers, views};
use crate::api::core::registry::Registry;
use crate::db::projects;
use crate::db::tasks::{Task, links};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, task_graph};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_PLAN_TASKS: usize = 200;
const MAX_GRAPH_TASKS: usize = 500;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreatePlan>(create_or_preview);
    registry.query::<api::GetTaskGraph>(get_graph);
}

fn create_or_preview(tx: &Tx, caller: &Caller, input: NewPlan) -> Result<Plan> {
    if input.dry_run == Some(true) {
        let plan = tx.dry_run(|| create(tx, caller, input))?;
        return Ok(Plan {
            created: false,
            ..plan
        });
    }
    create(tx, caller, input)
}

pub fn create(tx: &Tx, caller: &Caller, plan: NewPlan) -> Result<Plan> {
    if plan.tasks.is_empty() {
        return Err(Error::invalid_input("The plan has no `tasks`."));
    }
    if plan.tasks.len() > MAX_PLAN_TASKS {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("The plan is over the limit of {MAX_PLAN_TASKS} tasks."),
        ));
    }
    let parent = plan
        .parent
        .as_deref()
        .map(|key| resolve::task(tx, caller, key))
        .transpose()?;
    let project = match (&plan.project, &parent) {
        (None, Some(parent)) => Some(projects::name(tx, parent.project)?),
        (project, _) => project.clone(),
    };

    let mut linker = TaskLinker::new(tx, caller);
    let mut assignees = AssigneeCache::default();
    let mut created = Vec::new();
    for (index, planned) in plan.tasks.iter().enumerate() {
        let locate = |error| locate_error(error, index, planned);
        let input = task_input(&plan, planned, project.clone());
        let task =
            handlers::insert_one_of_many(tx, caller, input, &mut assignees).map_err(locate)?;
        if let Some(alias) = &planned.id {
            linker.add_alias(alias, task.id).map_err(locate)?;
        }
        created.push(task);
    }
    // No reaction has run yet, so no task starts before its links exist.
    for (index, (planned, task)) in plan.tasks.iter().zip(&created).enumerate() {
        link_task(&mut linker, task, planned, parent.as_ref())
            .map_err(|error| locate_error(error, index, planned))?;
    }
    linker.finish(
        |error, id| match created.iter().position(|task| task.id == id) {
            Some(index) => locate_error(error, index, &plan.tasks[index]),
            None => error,
        },
    )?;

    let mut entries = Vec::new();
    for (planned, task) in plan.tasks.into_iter().zip(created) {
        entries.push(PlanEntry {
            id: planned.id,
            key: task.key(),
            title: task.title,
            assignee: planned.assignee.or(plan.assignee.clone()),
            links: task_graph::links_view(tx, task.id)?,
        });
    }
    Ok(Plan {
        tasks: entries,
        created: true,
    })
}

/// One task of a plan, with the plan's defaults filled in and without its links.
fn task_input(plan: &NewPlan, planned: &PlannedTask, project: Option<String>) -> NewTask {
    let planned = planned.clone();
    NewTask {
        title: planned.title,
        description: planned.description,
        project,
        assignee: planned.assignee.or(plan.assignee.clone()),
        reviewer: planned.reviewer.or(plan.reviewer.clone()),
        priority: planned.priority,
        model: planned.model.or(plan.model.clone()),
        effort: planned.effort.or(plan.effort.clone()),
        labels: planned.labels,
        plan_first: planned.plan_first,
        issue: plan.issue.clone(),
        check: planned.check,
        max_attempts: planned.max_attempts,
        ..NewTask::default()
    }
}

fn link_task(
    linker: &mut TaskLinker,
    task: &Task,
    planned: &PlannedTask,
    plan_parent: Option<&Task>,
) -> Result<()> {
    linker.add_dependencies(task, &planned.depends_on)?;
    if let Some(fallback) = &planned.on_failure {
        linker.set_fallback(task, fallback)?;
    }
    if let Some(parent) = planned.parent.clone().or(plan_parent.map(Task::key)) {
        linker.set_parent(task, &parent)?;
    }
    Ok(())
}

/// Makes an error say which task of the plan caused it.
fn locate_error(error: Error, index: usize, planned: &PlannedTask) -> Error {
    let name = truncate(planned.id.as_deref().unwrap_or(&planned.title), 80);
    let context = format!("Task {} (`{name}`)", index + 1);
    error
        .with_context(&context)
        .with_pointer(format!("/tasks/{index}"))
}

/// Links stay within a project, so a caller who can see one of the tasks can see them all.
fn get_graph(db: &Db, caller: &Caller, input: TaskKey) -> Result<TaskGraph> {
    let start = resolve::task(db, caller, &input.task)?;
    let connected = links::list_connected(db, start.id, MAX_GRAPH_TASKS)?;
    let cards = connected
        .tasks
        .into_iter()
        .map(|task| views::task_card(db, caller, &db.get(task)?));
    Ok(TaskGraph {
        tasks: cards.collect::<Result<_>>()?,
        cut: connected.truncated,
    })
}
