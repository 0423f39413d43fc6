//! What follows from a task's changes.

use std::time::Duration;

use belay_protocol::api::{IssueState, TaskState, WaitingReason, WorkKind, WorkState};
use belay_protocol::ids::{ActorId, ChainId, WorkItemId};
use belay_protocol::limits::{TEXT_BYTES, clip};

use crate::Result;
use crate::db::conversations::{Conversation, messages, readers, wake_budgets};
use crate::db::issues::{self, Issue};
use crate::db::runs::work_items::{self, Item};
use crate::db::tasks::lifecycle::Cause;
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::db::{agents, runs};
use crate::domain_events::Initiator;
use crate::services::jobs::spec;
use crate::services::messaging::delivery;
use crate::services::runs::exit;
use crate::services::scheduler::team_queue;
use crate::services::{run_control, task_graph};
use crate::store::Tx;

/// An assignment is the one move by which an agent wakes another, so it alone spends from the chain.
pub fn queue_assigned_work(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let is_agent = |actor: Option<ActorId>| actor.map_or(Ok(false), |id| agents::find(tx, id).map(|it| it.is_some()));
    // The server only passes on an assignment that has been paid for.
    if initiator.actor().is_none() || !(task.team.is_some() || is_agent(task.assignee)?) {
        return align_work(tx, initiator, task, task.chain);
    }
    let chain = delivery::chain_of_actor(tx, initiator, &tx.get(task.conversation)?)?;
    let chain_held = is_agent(initiator.actor())? && !wake_budgets::spend(tx, initiator, chain, task.conversation)?;
    tasks::set_chain(tx, initiator, task, chain, chain_held)?;
    align_work(tx, initiator, &Task { chain_held, ..task.clone() }, Some(chain))
}

pub fn reconcile_work_items(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    align_work(tx, initiator, task, None)
}

/// A task has at most one item that counts: its assignee's while it is to do, then its reviewer's.
fn align_work(tx: &Tx, initiator: Initiator, task: &Task, chain: Option<ChainId>) -> Result<()> {
    let may_start = task_graph::holdback(tx, task)?.is_none();
    team_queue::align(tx, task, may_start)?;
    let wanted = match task.state {
        TaskState::Open | TaskState::Running => {
            task.assignee.filter(|_| may_start).map(|agent| (agent, WorkKind::Task))
        }
        TaskState::Completed => task.reviewer.map(|agent| (agent, WorkKind::Review)),
        TaskState::Checking | TaskState::Verified | TaskState::Blocked | TaskState::Canceled => None,
    };
    let mut present = false;
    for item in work_items::unfinished_in(tx, task.conversation)?.iter().filter(|item| item.task.is_some()) {
        let run = runs::live_of(tx, item.agent)?.filter(|run| run.item == item.id);
        match run {
            _ if task.state == TaskState::Canceled => run_control::withdraw(tx, initiator, item, WorkState::Canceled)?,
            Some(run) if run.ends_item() => {}
            _ if wanted == Some((item.agent, item.kind)) => present = true,
            // The run itself made the move, so it may end its turn in peace.
            Some(run) if initiator.actor() == Some(run.agent) => {
                run_control::conclude(tx, initiator, run.id, WorkState::Done)?
            }
            _ => run_control::withdraw(tx, initiator, item, WorkState::Superseded)?,
        }
    }
    match wanted {
        Some((agent, kind)) if !present && agents::find(tx, agent)?.is_some() => {
            queue(tx, initiator, task, agent, kind, chain)
        }
        _ => Ok(()),
    }
}

fn queue(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    agent: ActorId,
    kind: WorkKind,
    chain: Option<ChainId>,
) -> Result<()> {
    // What the server queues by itself stays in the chain that the task was last worked on or assigned in.
    let chain = match chain {
        None if initiator.actor().is_none() => {
            work_items::latest_in(tx, task.conversation)?.map(|it| it.chain).or(task.chain)
        }
        given => given,
    };
    let chain = chain.map_or_else(|| delivery::chain_of_actor(tx, initiator, &tx.get(task.conversation)?), Ok)?;
    // This item takes the thread's owed messages along.
    if let Some(talk) = delivery::carrying_item(tx, agent, task.conversation)?.filter(|item| item.task.is_none()) {
        work_items::move_to(tx, initiator, talk.id, WorkState::Superseded)?;
    }

    let id = WorkItemId::random();
    let (hold, hold_until) = if kind == WorkKind::Task && task.cause == Cause::Retry {
        let until = tx.now + exit::backoff(Duration::from_millis(500), task.attempts);
        timers::set(tx, Timer::Release(id), until)?;
        (Some(WaitingReason::Retry), Some(until))
    } else {
        (None, None)
    };
    let follows_up = kind == WorkKind::Task && task.cause == Cause::FollowUp;
    let item = Item {
        id,
        org: task.org,
        agent,
        kind,
        state: WorkState::Queued,
        conversation: task.conversation,
        task: Some(task.id),
        task_key: Some(task.key()),
        folder: spec::folder_for(tx, task, kind)?,
        chain,
        rank: if follows_up { work_items::CONVERSATION_RANK } else { work_items::task_rank(task.priority) },
        hold,
        hold_until,
        setbacks: 0,
        created_at: tx.now,
    };
    work_items::queue(tx, initiator, &item)
}

pub fn update_queue_priority(tx: &Tx, task: &Task) -> Result<()> {
    work_items::unfinished_in(tx, task.conversation)?
        .iter()
        .try_for_each(|item| work_items::set_priority(tx, item, task.priority))
}

pub fn subscribe_assignee_and_reviewer(tx: &Tx, task: &Task) -> Result<()> {
    let thread: Conversation = tx.get(task.conversation)?;
    [task.assignee, task.reviewer].into_iter().flatten().try_for_each(|actor| readers::involve(tx, &thread, actor))
}

pub fn post_state_change_notice(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    from: TaskState,
    to: TaskState,
) -> Result<()> {
    let attempt = format!("{} of {}", task.attempts, task.max_attempts);
    let (what, words) = match (to, task.cause) {
        (TaskState::Completed, _) => ("Completed".to_owned(), &task.summary),
        (TaskState::Checking | TaskState::Verified, _) if from == TaskState::Blocked => ("Unblocked".to_owned(), &None),
        (TaskState::Verified, _) => ("Verified".to_owned(), &task.reason),
        (TaskState::Canceled, _) => ("Canceled".to_owned(), &task.reason),
        (TaskState::Blocked, _) if from == TaskState::Completed => {
            (format!("Rejected, and blocked after attempt {attempt}"), &task.reason)
        }
        (TaskState::Blocked, _) if from == TaskState::Checking && task.completer.is_none() => {
            (format!("Blocked after attempt {attempt}"), &task.reason)
        }
        (TaskState::Blocked, _) => ("Blocked".to_owned(), &task.reason),
        (TaskState::Open, Cause::Retry) => (format!("Attempt {attempt} failed"), &task.reason),
        (TaskState::Open, Cause::Rejected) => ("Rejected".to_owned(), &task.reason),
        (TaskState::Open, Cause::Conflict) => ("Sent back".to_owned(), &task.reason),
        (TaskState::Open, Cause::Unblocked) => ("Unblocked".to_owned(), &task.reason),
        (TaskState::Open, Cause::Reopened) => ("Reopened".to_owned(), &task.reason),
        (TaskState::Open | TaskState::Running | TaskState::Checking, _) => return Ok(()),
    };
    let body = words.as_ref().map_or_else(|| format!("{what}."), |words| format!("{what}: {words}"));
    messages::notice(tx, initiator, task.conversation, clip(&body, TEXT_BYTES).to_owned())
}

pub fn update_issue_state(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let Some(issue) = task.issue else { return Ok(()) };
    let issue: Issue = tx.get(issue)?;
    match (issue.state, task.state) {
        (IssueState::Open, TaskState::Running | TaskState::Completed) => {
            issues::move_to(tx, initiator, &issue, IssueState::InProgress)
        }
        (IssueState::Open | IssueState::InProgress, TaskState::Verified) => {
            let over =
                |task: &Task| task.state == TaskState::Canceled || task.state == TaskState::Verified && task.is_done();
            let all_over = tasks::of_issue(tx, issue.id)?.iter().all(over);
            if all_over { issues::move_to(tx, initiator, &issue, IssueState::Resolved) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}
