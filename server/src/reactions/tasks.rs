//! Reactions to a task's changes in its own work items, its reviewer, its thread and its issue.

use std::time::Duration;

use belay_protocol::api::{ActorStatus, IssueState, TaskState, WaitingReason, WorkKind, WorkState};
use belay_protocol::ids::{ActorId, WakeBudgetId, WorkItemId};
use belay_protocol::limits::{MAX_TEXT_BYTES, truncate};

use crate::Result;
use crate::db::conversations::{Conversation, messages, readers, wake_budgets};
use crate::db::identity::actors::{self, Actor};
use crate::db::issues::{self, Issue};
use crate::db::reads::visibility;
use crate::db::repositories::{revisions, settings};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::tasks::lifecycle::AttemptCause;
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::db::{agents, runs};
use crate::domain_events::Initiator;
use crate::services::jobs::spec;
use crate::services::messaging::delivery;
use crate::services::revisions::messages::notes_for_reviewer;
use crate::services::runs::retry;
use crate::services::scheduler::team_queue;
use crate::services::{run_control, task_graph};
use crate::store::Tx;

/// The base of the exponential backoff between a task's attempts.
const RETRY_BACKOFF_BASE: Duration = Duration::from_millis(500);

/// Assignment is the only task change by which one agent wakes another, so it is the only one that
/// spends from the wake budget.
pub fn queue_assigned_work(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let wakes_agent = task.team.is_some() || is_agent(tx, task.assignee)?;
    // The server only passes on an assignment that has already been charged.
    if initiator == Initiator::System || !wakes_agent {
        return reconcile_with_budget(tx, initiator, task, task.wake_budget);
    }
    let budget = delivery::wake_budget_for_actor(tx, initiator, &tx.get(task.conversation)?)?;
    let held = is_agent(tx, initiator.actor())?
        && !wake_budgets::spend(tx, initiator, budget, task.conversation)?;
    tasks::set_wake_budget(tx, initiator, task, budget, held)?;
    reconcile_with_budget(
        tx,
        initiator,
        &Task {
            held_by_wake_budget: held,
            ..task.clone()
        },
        Some(budget),
    )
}

fn is_agent(tx: &Tx, actor: Option<ActorId>) -> Result<bool> {
    let Some(actor) = actor else { return Ok(false) };
    Ok(agents::find(tx, actor)?.is_some())
}

/// Ends and queues work items until the task has exactly the one that its state calls for, if any.
pub fn reconcile_work_items(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    reconcile_with_budget(tx, initiator, task, None)
}

/// The one work item that a task should have.
#[derive(Clone, Copy, PartialEq)]
struct DesiredWork {
    actor: ActorId,
    kind: WorkKind,
}

fn reconcile_with_budget(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    budget: Option<WakeBudgetId>,
) -> Result<()> {
    let may_start = task_graph::may_start(tx, task)?;
    team_queue::reconcile_task(tx, task, may_start)?;
    let desired = match task.state {
        TaskState::Open | TaskState::Running if !may_start => None,
        TaskState::Open | TaskState::Running => task.assignee.map(|actor| DesiredWork {
            actor,
            kind: WorkKind::Task,
        }),
        TaskState::Completed => task.reviewer.map(|actor| DesiredWork {
            actor,
            kind: WorkKind::Review,
        }),
        TaskState::Checking | TaskState::Verified | TaskState::Blocked | TaskState::Canceled => {
            None
        }
    };

    let mut exists = false;
    for item in work_items::list_unfinished_in_conversation(tx, task.conversation)?
        .iter()
        .filter(|item| item.task.is_some())
    {
        if task.state == TaskState::Canceled {
            run_control::withdraw(tx, initiator, item, WorkState::Canceled)?;
            continue;
        }
        match runs::find_live_for_agent(tx, item.agent)?.filter(|run| run.item == item.id) {
            Some(run) if run.ends_item() => {}
            _ if desired
                == Some(DesiredWork {
                    actor: item.agent,
                    kind: item.kind,
                }) =>
            {
                exists = true
            }
            // The run made the change itself, so it may finish its turn.
            Some(run) if initiator.actor() == Some(run.agent) => {
                run_control::conclude(tx, initiator, run.id, WorkState::Done)?;
            }
            _ => run_control::withdraw(tx, initiator, item, WorkState::Superseded)?,
        }
    }

    if !exists
        && let Some(work) = desired
        && is_agent(tx, Some(work.actor))?
    {
        let budget = match budget {
            Some(budget) => budget,
            None => choose_wake_budget(tx, initiator, task)?,
        };
        queue_work_item(tx, initiator, task, work, budget)?;
    }
    Ok(())
}

/// Work that the server queues stays under the wake budget that the task was last worked on or
/// assigned under. Other work uses its initiator's budget.
fn choose_wake_budget(tx: &Tx, initiator: Initiator, task: &Task) -> Result<WakeBudgetId> {
    if initiator == Initiator::System {
        let latest = work_items::find_latest_in_conversation(tx, task.conversation)?;
        if let Some(budget) = latest.map(|item| item.wake_budget).or(task.wake_budget) {
            return Ok(budget);
        }
    }
    delivery::wake_budget_for_actor(tx, initiator, &tx.get(task.conversation)?)
}

fn queue_work_item(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    work: DesiredWork,
    budget: WakeBudgetId,
) -> Result<()> {
    let DesiredWork { actor: agent, kind } = work;
    // The new item delivers the thread's pending input, so an item that only does that is obsolete.
    if let Some(reply_item) = delivery::find_carrying_item(tx, agent, task.conversation)?
        && reply_item.task.is_none()
    {
        work_items::set_state(tx, initiator, reply_item.id, WorkState::Superseded)?;
    }

    let is_follow_up = kind == WorkKind::Task && task.cause == AttemptCause::FollowUp;
    let mut item = WorkItem {
        id: WorkItemId::new(),
        org: task.org,
        agent,
        kind,
        state: WorkState::Queued,
        conversation: task.conversation,
        task: Some(task.id),
        task_key: Some(task.key()),
        folder: spec::folder_for(tx, task, kind)?,
        wake_budget: budget,
        rank: if is_follow_up {
            work_items::CONVERSATION_RANK
        } else {
            work_items::task_rank(task.priority)
        },
        hold: None,
        hold_until: None,
        consecutive_failures: 0,
        created_at: tx.now,
    };
    if kind == WorkKind::Task && task.cause == AttemptCause::Retry {
        let until = tx.now + retry::backoff(RETRY_BACKOFF_BASE, task.attempts);
        timers::set(tx, Timer::ReleaseHold(item.id), until)?;
        item.hold = Some(WaitingReason::Retry);
        item.hold_until = Some(until);
    }
    work_items::queue(tx, initiator, &item)
}

pub fn update_queue_priority(tx: &Tx, task: &Task) -> Result<()> {
    for item in work_items::list_unfinished_in_conversation(tx, task.conversation)? {
        work_items::set_priority(tx, &item, task.priority)?;
    }
    Ok(())
}

pub fn subscribe_assignee_and_reviewer(tx: &Tx, task: &Task) -> Result<()> {
    let thread: Conversation = tx.get(task.conversation)?;
    for actor in [task.assignee, task.reviewer].into_iter().flatten() {
        readers::auto_follow(tx, &thread, actor)?;
    }
    Ok(())
}

pub fn post_state_change_notice(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    from: TaskState,
    to: TaskState,
) -> Result<()> {
    let attempt = format!("{} of {}", task.attempts, task.max_attempts);
    let (headline, detail) = match (to, task.cause) {
        (TaskState::Completed, _) => ("Completed".to_owned(), &task.summary),
        (TaskState::Checking | TaskState::Verified, _) if from == TaskState::Blocked => {
            ("Unblocked".to_owned(), &None)
        }
        (TaskState::Checking, AttemptCause::Resubmitted) => {
            ("Submitted again".to_owned(), &task.reason)
        }
        (TaskState::Verified, _) => (verified_headline(tx, task)?, &task.reason),
        (TaskState::Canceled, _) => ("Canceled".to_owned(), &task.reason),
        (TaskState::Blocked, _) if from == TaskState::Completed => (
            format!("Rejected, and blocked after attempt {attempt}"),
            &task.reason,
        ),
        (TaskState::Blocked, _) if from == TaskState::Checking && task.completer.is_none() => {
            (format!("Blocked after attempt {attempt}"), &task.reason)
        }
        (TaskState::Blocked, _) => ("Blocked".to_owned(), &task.reason),
        (TaskState::Open, AttemptCause::Retry) => {
            (format!("Attempt {attempt} failed"), &task.reason)
        }
        (TaskState::Open, AttemptCause::Rejected) => ("Rejected".to_owned(), &task.reason),
        (TaskState::Open, AttemptCause::Conflict | AttemptCause::WorkLost) => {
            ("Sent back".to_owned(), &task.reason)
        }
        (TaskState::Open, AttemptCause::Unblocked) => ("Unblocked".to_owned(), &task.reason),
        (TaskState::Open, AttemptCause::Reopened) => ("Reopened".to_owned(), &task.reason),
        (TaskState::Open | TaskState::Running | TaskState::Checking, _) => return Ok(()),
    };
    let body = match detail {
        Some(detail) => format!("{headline}: {detail}"),
        None => format!("{headline}."),
    };
    messages::append_notice(
        tx,
        initiator,
        task.conversation,
        truncate(&body, MAX_TEXT_BYTES).to_owned(),
    )?;
    if (from, to) == (TaskState::Checking, TaskState::Completed)
        && let Some(revision) = revisions::find_current(tx, task.id)?
    {
        let notes = notes_for_reviewer(tx, &revision)?;
        if !notes.is_empty() {
            messages::append_notice(tx, initiator, task.conversation, notes.join("\n\n"))?;
        }
    }
    Ok(())
}

/// Says so if the task's reviewer was bypassed.
fn verified_headline(tx: &Tx, task: &Task) -> Result<String> {
    if task.verifier != task.reviewer
        && let Some(reviewer) = actors::maybe_name(tx, task.reviewer)?
        && let Some(verifier) = actors::maybe_name(tx, task.verifier)?
    {
        return Ok(format!(
            "Verified by {verifier} in place of the reviewer {reviewer}"
        ));
    }
    Ok("Verified".to_owned())
}

/// An issue is in progress once one of its tasks starts, and resolved when the last is verified.
pub fn update_issue_state(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let Some(issue) = task.issue else {
        return Ok(());
    };
    let issue: Issue = tx.get(issue)?;
    let next = match (issue.state, task.state) {
        (IssueState::Open, TaskState::Running | TaskState::Completed) => IssueState::InProgress,
        (IssueState::Open | IssueState::InProgress, TaskState::Verified)
            if !tasks::has_unclosed_for_issue(tx, issue.id)? =>
        {
            IssueState::Resolved
        }
        _ => return Ok(()),
    };
    issues::set_state(tx, initiator, &issue, next)
}

/// Gives a completed task that has no reviewer the project's default reviewer, unless that reviewer
/// did the work.
pub fn assign_default_reviewer(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    if task.reviewer.is_some() || task.completer.is_none() {
        return Ok(());
    }
    let Some(reviewer) = settings::get_or_default(tx, task.project)?.reviewer else {
        return Ok(());
    };
    let reviewer: Actor = tx.get(reviewer)?;
    let can_review = reviewer.status == ActorStatus::Active
        && visibility::has_project_access(tx, reviewer.id, task.project)?;
    let did_the_work = [task.completer, task.assignee].contains(&Some(reviewer.id));
    if can_review && !did_the_work {
        tasks::set_reviewer(tx, initiator, task.id, Some((reviewer.id, &reviewer.name)))?;
    }
    Ok(())
}
