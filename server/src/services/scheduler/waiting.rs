//! Explains why an unfinished task or work item is not making progress. Wait reasons are computed
//! when they are read, and never stored.

use belay_protocol::api::{InboxItemKind, TaskState, Waiting, WaitingReason, WorkState};
use belay_protocol::ids::ActorId;
use belay_protocol::worker::PLAN_TOOL;

use super::team_queue;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::{self, Approval};
use crate::db::conversations::questions;
use crate::db::identity::actors;
use crate::db::inbox;
use crate::db::reads::visibility;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, waits};
use crate::db::tasks::Task;
use crate::services::automation::reminders;
use crate::services::runs::{host_access, watchdog};
use crate::services::wait_reason::{self, first_line, waiting};
use crate::services::{admission, jobs, task_graph};
use crate::store::Db;

/// What a task is waiting for, in words that `viewer` may see.
pub fn for_task(db: &Db, viewer: ActorId, task: &Task) -> Result<Option<Waiting>> {
    if task.is_done() {
        return Ok(None);
    }
    match task.state {
        TaskState::Canceled => Ok(None),
        TaskState::Checking | TaskState::Verified => jobs::task_wait_reason(db, task),
        TaskState::Blocked => {
            let detail = format!("Blocked: {}", first_line(task.reason.as_deref()));
            Ok(waiting(WaitingReason::Blocked, None, detail))
        }
        TaskState::Completed if task.reviewer.is_none() => {
            let detail = "The task is merged once someone verifies it.".to_owned();
            Ok(waiting(WaitingReason::AwaitingReview, None, detail))
        }
        TaskState::Completed => awaiting_actor(db, viewer, task, task.reviewer),
        TaskState::Open | TaskState::Running => awaiting_actor(db, viewer, task, task.assignee),
    }
}

/// The wait reason of a task whose next step is up to `actor`: its assignee or its reviewer.
fn awaiting_actor(
    db: &Db,
    viewer: ActorId,
    task: &Task,
    actor: Option<ActorId>,
) -> Result<Option<Waiting>> {
    if let Some(reason) = task_graph::blocked_reason(db, task)? {
        return Ok(Some(reason));
    }
    let Some(actor) = actor else {
        return match task.team {
            Some(team) => team_queue::wait_reason(db, team, task),
            None => Ok(waiting(
                WaitingReason::NoAssignee,
                None,
                "Nobody is assigned to the task.".to_owned(),
            )),
        };
    };

    // Only the newest item matters. An older one is just waiting for its run to exit.
    let is_in_review = task.state == TaskState::Completed;
    let items = work_items::list_unfinished_in_conversation(db, task.conversation)?;
    if let Some(item) = items
        .iter()
        .rev()
        .find(|item| item.agent == actor && item.task.is_some())
    {
        let reason = for_item(db, viewer, item)?;
        if reason.is_some() || !is_in_review {
            return Ok(reason);
        }
    }
    let name = actors::name(db, actor)?;
    if is_in_review && inbox::is_open(db, InboxItemKind::FailedReview, task.id.0)? {
        let detail = format!("{name} could not review the task. Retry or reassign the review.");
        return Ok(waiting(WaitingReason::AwaitingReview, Some(&name), detail));
    }
    let (reason, verb) = if is_in_review {
        (WaitingReason::AwaitingReview, "review")
    } else {
        (WaitingReason::AwaitingPerson, "do")
    };
    Ok(waiting(
        reason,
        Some(&name),
        format!("Waiting for {name} to {verb} the task."),
    ))
}

/// What a work item is waiting for, in words that `viewer` may see.
pub fn for_item(db: &Db, viewer: ActorId, item: &WorkItem) -> Result<Option<Waiting>> {
    let agent: Agent = db.get(item.agent)?;
    match item.state {
        WorkState::Active => for_active_run(db, &agent),
        WorkState::WaitingInput => for_parked_item(db, viewer, item),
        WorkState::Queued => for_queued_item(db, viewer, &agent, item),
        _ => Ok(None),
    }
}

fn for_queued_item(
    db: &Db,
    viewer: ActorId,
    agent: &Agent,
    item: &WorkItem,
) -> Result<Option<Waiting>> {
    if let Some(reason) = admission::blocked_reason(db, viewer, agent, Some(item))? {
        return Ok(Some(reason));
    }
    // Dispatch looks only so far past items that wait for their model.
    let first = work_items::first_queued(db, agent.id)?;
    let (Some(first), Some(worker)) = (first, admission::find_agent_worker(db, agent)?) else {
        return Ok(None);
    };
    if !admission::is_model_blocked(db, &worker, agent, &first)? {
        return Ok(None);
    }
    let detail = format!("Queued behind other work of {}.", agent.name);
    Ok(waiting(WaitingReason::QueuedBehind, None, detail))
}

/// What an agent's current run is waiting for, if anything.
pub fn for_active_run(db: &Db, agent: &Agent) -> Result<Option<Waiting>> {
    if let Some(run) = runs::find_live_for_agent(db, agent.id)?
        && let Some(approval) = approvals::list_pending_for_run(db, run.id)?.first()
    {
        return Ok(awaiting_approval(approval));
    }
    let worker = admission::find_agent_worker(db, agent)?;
    if let Some(offline) = worker.as_ref().and_then(wait_reason::offline) {
        return Ok(Some(offline));
    }
    match runs::find_live_for_agent(db, agent.id)? {
        Some(run) => watchdog::wait_reason(db, &run),
        None => Ok(None),
    }
}

fn awaiting_approval(approval: &Approval) -> Option<Waiting> {
    if approval.question.is_some() {
        return awaiting_answer();
    }
    if approval.tool == PLAN_TOOL {
        let detail = "Waiting for a person to approve the implementation plan.".to_owned();
        return waiting(WaitingReason::AwaitingApproval, None, detail);
    }
    let detail = format!(
        "Waiting for a person to approve the use of {}.",
        approval.tool
    );
    waiting(WaitingReason::AwaitingApproval, None, detail)
}

fn awaiting_answer() -> Option<Waiting> {
    waiting(
        WaitingReason::AwaitingAnswer,
        None,
        "Waiting for the answer to a question.".to_owned(),
    )
}

fn for_parked_item(db: &Db, viewer: ActorId, item: &WorkItem) -> Result<Option<Waiting>> {
    if !questions::list_open_for_item(db, item.id)?.is_empty() {
        return Ok(awaiting_answer());
    }
    if let Some(approval) = approvals::list_parked(db, item.id)?.first() {
        return Ok(awaiting_approval(approval));
    }
    if let Some(reminder) = reminders::wait_reason_for_item(db, item)? {
        return Ok(Some(reminder));
    }
    let awaited_tasks = waits::list_awaited_tasks(db, item.id)?;
    if awaited_tasks.is_empty()
        && let Some(host) = host_access::agent_wait_reason(db, item.conversation, item.agent)?
    {
        return Ok(Some(host));
    }
    let mut task_keys = Vec::new();
    for task in awaited_tasks {
        let task = task_graph::effective_task(db, task)?;
        if !task.is_done() && visibility::can_see_project(db, viewer, task.project)? {
            task_keys.push(task.key());
        }
    }
    let tasks = if task_keys.is_empty() {
        "other tasks".to_owned()
    } else {
        task_keys.join(", ")
    };
    let first_key = task_keys.first().map(String::as_str);
    Ok(waiting(
        WaitingReason::AwaitingTasks,
        first_key,
        format!("Waiting for {tasks}."),
    ))
}
