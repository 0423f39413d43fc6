//! Applies the decision about a host that a sandbox refused: tells the runs and jobs concerned, and
//! gets the work that stopped for it moving again.

use belay_protocol::api::{ApprovalScope, ApprovalState, TaskState, WorkKind, WorkState};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::ActorId;
use belay_protocol::worker::AllowHost;
use belay_protocol::worker::command::Action;

use super::interrupt::uses_command_runtime;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::{self, Approval, Waiter, hosts};
use crate::db::conversations::{Conversation, checkouts, questions};
use crate::db::jobs::{self, JobKind, JobState};
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::db::repositories::merge_queue;
use crate::db::repositories::settings;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::services::{conversation_info, run_control, task_graph};
use crate::store::{Db, Tx};

/// Allows a host. For the scope `project`, use [`allow_listed`] once the project lists the host.
pub fn allow(tx: &Tx, initiator: Initiator, card: &Approval, scope: ApprovalScope) -> Result<()> {
    approvals::close(tx, initiator, card, ApprovalState::Allowed, None)?;
    let audience = Audience::load(tx, &tx.get(card.conversation)?, card.agent)?;
    let is_received = audience.send_host(tx, &card.argument)?;
    if scope == ApprovalScope::Task || (scope == ApprovalScope::Once && !is_received) {
        approvals::set_remaining(tx, card.id, Some(scope))?;
    }
    let text = allowed_text(&card.argument);
    audience.resume(tx, initiator, &text)?;
    restart_finished_work(tx, initiator, card, &audience, text)
}

pub fn deny(tx: &Tx, initiator: Initiator, card: &Approval, reason: Option<&str>) -> Result<()> {
    approvals::close(tx, initiator, card, ApprovalState::Denied, reason)?;
    let text = format!(
        "A person has denied the host {}. Go on without it, or say why you cannot. {}",
        card.argument,
        reason.unwrap_or_default()
    );
    Audience::load(tx, &tx.get(card.conversation)?, card.agent)?.resume(tx, initiator, &text)
}

/// Allows the pending hosts that a project's `allow_hosts` now covers.
pub fn allow_listed(tx: &Tx, initiator: Initiator, project: &Project) -> Result<()> {
    let listed = settings::get_or_default(tx, project.id)?.allow_hosts.0;
    for card in hosts::list_pending_in_org(tx, project.org)? {
        if hosts::is_covered(&listed, &card.argument)
            && checkouts::find_project(tx, &tx.get(card.conversation)?)? == Some(project.id)
        {
            allow(tx, initiator, &card, ApprovalScope::Project)?;
        }
    }
    Ok(())
}

/// Gives a host that needs no card to the work that started without it.
pub(super) fn allow_running_work(
    tx: &Tx,
    conversation: &Conversation,
    agent: ActorId,
    host: &str,
) -> Result<()> {
    let audience = Audience::load(tx, conversation, agent)?;
    audience.send_host(tx, host)?;
    audience.resume(tx, Initiator::System, &allowed_text(host))
}

fn allowed_text(host: &str) -> String {
    format!("The sandbox now allows the host {host}. If you still need it, try again.")
}

/// The work that a decision is for: all of a task's, or else one agent's in a conversation.
struct Audience {
    task: Option<Task>,
    items: Vec<WorkItem>,
    runs: Vec<Run>,
}

impl Audience {
    fn load(db: &Db, conversation: &Conversation, agent: ActorId) -> Result<Self> {
        let task = conversation_info::find_task(db, conversation)?;
        let mut items = work_items::list_unfinished_in_conversation(db, conversation.id)?;
        items.retain(|item| task.is_some() || item.agent == agent);
        let mut runs = runs::list_live_in_conversation(db, conversation.id)?;
        runs.retain(|run| task.is_some() || run.agent == agent);
        Ok(Self { task, items, runs })
    }

    /// Sends the host to whatever is running. Returns whether anything can still use it.
    fn send_host(&self, tx: &Tx, host: &str) -> Result<bool> {
        let command = |run: String| {
            let host = host.to_owned();
            Action::AllowHost(AllowHost { run, host })
        };
        let mut is_received = false;
        for run in &self.runs {
            if run.sandboxed
                && run.holds_token()
                && tx.get::<Worker>(run.worker)?.has(Capability::Sandbox)
            {
                run_control::send(tx, run, command(run.id.to_string()))?;
                is_received |= run.state == RunState::Working;
            }
        }
        let Some(task) = &self.task else {
            return Ok(is_received);
        };
        for job in jobs::list_for_task(tx, task.id)? {
            if matches!(job.kind, JobKind::Submit | JobKind::Merge)
                && !job.is_batch()
                && matches!(job.state, JobState::Sent | JobState::Running)
                && tx.get::<Worker>(job.worker)?.has(Capability::Sandbox)
            {
                let action = command(job.id.to_string());
                command_log::append(tx, job.worker, job.id.0, None, action)?;
                is_received = true;
            }
        }
        Ok(is_received)
    }

    /// Tells the agents that are working or parked, and lets waiting work start.
    fn resume(&self, tx: &Tx, initiator: Initiator, text: &str) -> Result<()> {
        for item in &self.items {
            work_items::release_hold(tx, initiator, item.id)?;
            let needs_text = match self.runs.iter().find(|run| run.item == item.id) {
                // A plain program reads nothing after it has started.
                Some(run) if run.state == RunState::Working => {
                    run.sandboxed && !uses_command_runtime(tx, run)?
                }
                Some(run) => run.outcome == Some(WorkState::WaitingInput),
                None => item.state == WorkState::WaitingInput,
            };
            // Work that a person has interrupted has an open question, and must wait for the answer.
            if needs_text && questions::list_open_for_item(tx, item.id)?.is_empty() {
                delivery::wake_with_text(tx, initiator, item, text.to_owned())?;
            }
        }
        match &self.task {
            Some(task) => request_job_dispatch(tx, task),
            None => Ok(()),
        }
    }
}

fn request_job_dispatch(tx: &Tx, task: &Task) -> Result<()> {
    for job in jobs::list_for_task(tx, task.id)? {
        tx.request_dispatch(job.worker);
    }
    merge_queue::request_planning_for_task(tx, task.id)
}

/// The run that was refused may have given up meanwhile: it replied in its conversation, or it
/// blocked its task.
fn restart_finished_work(
    tx: &Tx,
    initiator: Initiator,
    card: &Approval,
    audience: &Audience,
    text: String,
) -> Result<()> {
    let Some(run) = card.run else { return Ok(()) };
    let run: Run = tx.get(run)?;
    let item: WorkItem = tx.get(run.item)?;
    let has_later_work = audience.items.iter().any(|other| other.id != item.id);
    if !matches!(run.outcome, Some(WorkState::Done | WorkState::Failed)) || has_later_work {
        return Ok(());
    }
    match (item.kind, &audience.task) {
        (WorkKind::Conversation, _)
            if visibility::has_conversation_access(tx, run.agent, run.conversation)? =>
        {
            delivery::wake_with_text(tx, initiator, &item, text)
        }
        (WorkKind::Task, Some(task))
            if task.status().has_failed()
                && task_graph::effective_task(tx, task.id)?.id == task.id =>
        {
            tasks::apply(tx, initiator, task.id, TaskTransition::Unblock, Some(text))?;
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Withdraws a finished task's cards. A task that is back with its agent has no job that waits.
pub fn reconcile_task(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    for card in hosts::list_pending(tx, task.conversation)? {
        let has_job = matches!(task.state, TaskState::Checking | TaskState::Verified);
        if task.is_done() || task.state == TaskState::Canceled {
            approvals::close(tx, initiator, &card, ApprovalState::Withdrawn, None)?;
        } else if card.waiter == Waiter::Job && !has_job {
            approvals::set_waiter(tx, card, Waiter::Nothing)?;
        }
    }
    Ok(())
}

/// Nobody can direct an archived agent, so nobody could decide its cards.
pub fn withdraw_for_agent(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    for card in hosts::list_pending_in_org(tx, agent.org)? {
        if card.agent != agent.id {
            continue;
        }
        approvals::close(tx, initiator, &card, ApprovalState::Withdrawn, None)?;
        if let Some(task) = conversation_info::find_task(tx, &tx.get(card.conversation)?)? {
            request_job_dispatch(tx, &task)?;
        }
    }
    Ok(())
}
