//! Follow-ups: the runs in which an agent answers messages about its completed task. The task stays
//! as it is, unless the agent changes its files or completes it again. Then it is *amended*: checked
//! and reviewed again, at no cost in attempts.

use belay_protocol::api::{TaskState, WorkKind, WorkState};
use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::db::conversations::messages;
use crate::db::identity::actors;
use crate::db::jobs::{self, JobKind};
use crate::db::repositories::changes;
use crate::db::runs::{self, Run, RunMode, work_items};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::run_control;
use crate::store::{Db, Tx};

/// Whether a completed task may yet be amended by a follow-up that is under way.
pub fn is_pending(db: &Db, task: &Task) -> Result<bool> {
    if task.state != TaskState::Completed {
        return Ok(false);
    }
    let items = work_items::list_unfinished_in_conversation(db, task.conversation)?;
    let jobs = jobs::list_for_task(db, task.id)?;
    let has_item = items
        .iter()
        .any(|item| item.kind == WorkKind::Conversation && Some(item.agent) == task.assignee);
    Ok(has_item || jobs.iter().any(|job| job.kind == JobKind::DetectChanges))
}

/// Whether `complete_task` from this run amends the task.
pub fn may_amend(run: &Run, task: &Task) -> bool {
    run.mode == RunMode::FollowUp && run.task == Some(task.id) && task.state == TaskState::Completed
}

/// Amends the task at its agent's request.
pub fn complete_again(tx: &Tx, run: &Run, task: &Task, summary: Option<String>) -> Result<()> {
    let agent = Initiator::Actor(run.agent);
    run_control::conclude(tx, agent, run.id, WorkState::Done)?;
    // The folder is submitted now, so its changes need no detecting when the run ends.
    let mode = RunMode::Normal;
    runs::set_mode(
        tx,
        &Run {
            mode,
            ..run.clone()
        },
    )?;
    amend(tx, agent, task, run.worker, summary)
}

/// Keeps what a `command` runtime has printed. It has no other way to give a summary.
pub(super) fn record_output(tx: &Tx, run: &Run, text: Option<String>) -> Result<()> {
    changes::update(tx, Initiator::System, &tx.get(run.task)?, |changes| {
        changes.follow_up_summary = text;
    })
}

/// Any other task is submitted with whatever its folder holds, if it is completed again.
pub fn has_result(task: &Task) -> bool {
    matches!(task.state, TaskState::Completed | TaskState::Verified)
}

/// Applies the finding about the task's folder on `worker`.
pub fn handle_comparison(tx: &Tx, task: &Task, worker: WorkerId, has_changed: bool) -> Result<()> {
    let mut summary = None;
    let mut agent = None;
    changes::update(tx, Initiator::System, task, |changes| {
        summary = changes.follow_up_summary.take();
        agent = Some(changes.agent).filter(|agent| task.assignee == Some(*agent));
    })?;
    let Some(agent) = agent.filter(|_| has_changed && has_result(task)) else {
        return Ok(());
    };
    let name = actors::name(tx, agent)?;
    if !task.can(TaskTransition::Amend) {
        let notice = format!(
            "{name} changed files, but the task was merged meanwhile. Those changes are only in \
             its folder. Create a new task for them."
        );
        return messages::append_notice(tx, Initiator::System, task.conversation, notice);
    }
    let notice =
        format!("The result is submitted again, with the changes that {name} has made since.");
    messages::append_notice(tx, Initiator::System, task.conversation, notice)?;
    amend(tx, Initiator::Actor(agent), task, worker, summary)
}

fn amend(
    tx: &Tx,
    agent: Initiator,
    task: &Task,
    worker: WorkerId,
    summary: Option<String>,
) -> Result<()> {
    // With nothing to submit, the task is completed again before any reaction sees the change.
    for item in work_items::list_unfinished_in_conversation(tx, task.conversation)? {
        if item.kind == WorkKind::Review {
            run_control::withdraw(tx, agent, &item, WorkState::Superseded)?;
        }
    }
    if let Some(actor) = agent.actor() {
        changes::record_work_location(tx, task.id, actor, worker)?;
    }
    let task = tasks::apply(tx, agent, task.id, TaskTransition::Amend, summary)?;
    if !changes::needs_submit(tx, &task)? {
        tasks::apply(tx, agent, task.id, TaskTransition::Pass, None)?;
    }
    Ok(())
}
