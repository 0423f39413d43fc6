//! Creates the task that undoes a merged one.

use belay_protocol::api::{self, NewTask, OptionalTaskReason, TaskAction};
use belay_protocol::limits::MAX_TITLE_CHARS;

use crate::api::tasks::{handlers as task_handlers, views as task_views};
use crate::db::agents::{self, Agent};
use crate::db::projects;
use crate::db::repositories::changes;
use crate::db::repositories::revisions::{self, Revision};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::authz::task_rights;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// A repeated request returns the same task.
pub(super) fn revert(tx: &Tx, caller: &Caller, input: OptionalTaskReason) -> Result<api::Task> {
    let merged = resolve::task(tx, caller, &input.task)?;
    task_rights::authorize(tx, caller, &merged, TaskAction::Revert)?;
    if let Some(existing) = tasks::find_revert(tx, merged.id)? {
        return task_views::task_view(tx, caller, existing);
    }
    let revision = find_merged_revision(tx, &merged)?;
    let agent = agents::find(tx, revision.agent)?.filter(|agent| agent.worker.is_some());
    let reason = validate::optional_text("reason", input.reason)?;
    let new_task = describe_revert(tx, &merged, &revision, agent.as_ref(), reason.as_deref())?;
    let task = task_handlers::insert(tx, caller, new_task)?;
    tasks::set_reverts(tx, task.id, merged.id)?;

    // The worker undoes the change in the agent's name. The agent runs only if that fails.
    if let Some(Agent {
        id,
        worker: Some(worker),
        ..
    }) = agent
    {
        changes::record_work_location(tx, task.id, id, worker)?;
        let summary = format!("Reverts {}. {}", merged.key(), reason.unwrap_or_default());
        let summary = Some(summary.trim_end().to_owned());
        tasks::apply(
            tx,
            Initiator::Actor(id),
            task.id,
            TaskTransition::Complete,
            summary,
        )?;
    }
    tx.run_reactions()?;
    task_views::task_view(tx, caller, tx.get(task.id)?)
}

fn find_merged_revision(db: &Db, task: &Task) -> Result<Revision> {
    let key = task.key();
    if !task_rights::is_possible(task, TaskAction::Revert) {
        return Err(Error::conflict(format!(
            "{key} is not merged, so there is nothing to revert."
        )));
    }
    match revisions::find_current(db, task.id)? {
        Some(revision) if !revision.base_commits.0.is_empty() => Ok(revision),
        _ => Err(Error::conflict(format!(
            "An older worker submitted {key}, and did not record which commits are its own. Create \
             a task that asks for the revert."
        ))),
    }
}

fn describe_revert(
    db: &Db,
    merged: &Task,
    revision: &Revision,
    agent: Option<&Agent>,
    reason: Option<&str>,
) -> Result<NewTask> {
    let key = merged.key();
    let title = format!("Revert {key}: {}", merged.title);
    let description = format!(
        "Undo the changes of {key}, and keep all later work. Belay has already applied the reverse \
         of those changes in the task's folder. Resolve any conflicts there.\n\n{}",
        reason.unwrap_or_default()
    );
    Ok(NewTask {
        title: title.chars().take(MAX_TITLE_CHARS).collect(),
        description: Some(description.trim_end().to_owned()),
        project: Some(projects::name(db, merged.project)?),
        assignee: agent.map(|agent| agent.name.clone()),
        priority: Some(merged.priority),
        base: revision.base.clone(),
        ..NewTask::default()
    })
}
