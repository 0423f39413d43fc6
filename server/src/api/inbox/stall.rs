//! What an inbox item is about, and which actions would end that stall.

use belay_protocol::api::{
    AgentAction, InboxAction, InboxItemKind, Lifecycle, TaskAction, WorkState, WorkerStatus,
};
use belay_protocol::ids::{JobId, RunId};
use uuid::Uuid;

use crate::Result;
use crate::api::agents::handlers as agent_handlers;
use crate::db::agents::Agent;
use crate::db::inbox::InboxItem;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::AttemptCause;
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, task_rights};
use crate::services::jobs::find_blocking_job;
use crate::services::jobs::reconcile::find_step_worker;
use crate::services::scheduler::placement;
use crate::services::{conversation_info, participants};
use crate::store::Db;

/// The actions that an item of this kind may offer. Other kinds have operations of their own.
pub fn candidate_actions(kind: InboxItemKind) -> &'static [InboxAction] {
    use {InboxAction::*, InboxItemKind::*};
    match kind {
        BlockedTask | FailedReview | SilentJob => &[Retry, Reassign, Cancel],
        FailedAgent => &[Retry, Move],
        SilentRun => &[Retry, Reassign, Move, Cancel],
        OfflineWorker => &[Reassign, Move, Cancel],
        ExcessiveOutput => &[Cancel],
        _ => &[],
    }
}

pub(super) struct Stall {
    pub kind: InboxItemKind,
    /// The task that is stalled. A conversation in a task's thread is no work on that task.
    pub task: Option<Task>,
    pub agent: Option<Agent>,
    pub work_item: Option<WorkItem>,
    pub run: Option<Run>,
    pub job: Option<Job>,
}

impl Stall {
    pub fn load(db: &Db, item: &InboxItem) -> Result<Self> {
        let subject = Uuid::from_bytes(item.subject);
        let mut stall = Self {
            kind: item.kind,
            task: None,
            agent: item.agent.map(|id| db.get(id)).transpose()?,
            work_item: None,
            run: None,
            job: None,
        };
        match item.kind {
            InboxItemKind::SilentRun => {
                let run: Run = db.get(RunId(subject))?;
                stall.work_item = Some(db.get(run.item)?);
                stall.run = Some(run);
            }
            InboxItemKind::ExcessiveOutput if item.conversation.is_some() => {
                if let Some(run) = runs::find(db, RunId(subject))? {
                    stall.work_item = Some(db.get(run.item)?);
                }
            }
            InboxItemKind::SilentJob => stall.job = jobs::find(db, JobId(subject))?,
            InboxItemKind::OfflineWorker if item.agent.is_some_and(|agent| agent.0 == subject) => {
                stall.work_item = find_stuck_work(db, item)?;
            }
            _ => {}
        }
        let is_conversation = stall
            .work_item
            .as_ref()
            .is_some_and(|work| work.task.is_none());
        if !is_conversation && let Some(conversation) = item.conversation {
            stall.task = conversation_info::find_task(db, &db.get(conversation)?)?;
        }
        Ok(stall)
    }

    /// The actions that the caller may take, and that would end the stall.
    pub fn available_actions(&self, db: &Db, caller: &Caller) -> Result<Vec<InboxAction>> {
        let mut available = Vec::new();
        for &action in candidate_actions(self.kind) {
            let is_available = match action {
                InboxAction::Retry => self.can_retry(db, caller)?,
                InboxAction::Move => self.can_move(db, caller)?,
                _ if !self.depends_on_task(db)? => false,
                InboxAction::Reassign => self.allows_on_task(db, caller, TaskAction::Assign)?,
                InboxAction::Cancel if self.task.is_some() => {
                    self.allows_on_task(db, caller, TaskAction::Cancel)?
                }
                InboxAction::Cancel => {
                    self.work_item.is_some()
                        && self.allows_on_agent(db, caller, AgentAction::Stop)?
                }
            };
            if is_available {
                available.push(action);
            }
        }
        Ok(available)
    }

    /// Whether ending the work would end the stall. It would not for a process that does not stop,
    /// nor for a job that its task does not wait for.
    fn depends_on_task(&self, db: &Db) -> Result<bool> {
        if let Some(run) = &self.run {
            return Ok(run.state != RunState::Stopping && !run.ends_item());
        }
        let Some(job) = &self.job else {
            return Ok(true);
        };
        let Some(task) = job.task else {
            return Ok(false);
        };
        if job.kind == JobKind::Merge {
            return Ok(job.state != JobState::Stopping);
        }
        Ok(find_blocking_job(db, task)?.is_some_and(|blocking| blocking.id == job.id))
    }

    fn can_retry(&self, db: &Db, caller: &Caller) -> Result<bool> {
        if let Some(job) = &self.job {
            return self.can_restart_job(db, caller, job);
        }
        match (self.kind, &self.task, &self.agent) {
            (InboxItemKind::BlockedTask, Some(task), _) => Ok(
                can_resume(db, task)? && self.allows_on_task(db, caller, TaskAction::Unblock)?
            ),
            (InboxItemKind::FailedAgent, _, Some(agent))
                if !access::is_allowed(agent_handlers::require_startable(db, agent))? =>
            {
                Ok(false)
            }
            // Giving up on a run that does not stop starts nothing by itself.
            _ if self
                .run
                .as_ref()
                .is_some_and(|run| run.state == RunState::Stopping) =>
            {
                self.allows_on_agent(db, caller, AgentAction::Stop)
            }
            _ => self.allows_on_agent(db, caller, AgentAction::Start),
        }
    }

    fn can_restart_job(&self, db: &Db, caller: &Caller, job: &Job) -> Result<bool> {
        let worker: Worker = db.get(job.worker)?;
        if worker.owner == caller.id()
            || (job.state == JobState::Stopping && caller.actor.is_admin())
        {
            return Ok(true);
        }
        match &self.task {
            Some(task) => access::is_allowed(task_rights::authorize(
                db,
                caller,
                task,
                TaskAction::Unblock,
            )),
            None => Ok(caller.actor.is_admin()),
        }
    }

    fn can_move(&self, db: &Db, caller: &Caller) -> Result<bool> {
        let Some(agent) = &self.agent else {
            return Ok(false);
        };
        Ok(agent.lifecycle != Lifecycle::Archived
            && !access::has_left(db, agent.owner)?
            && self.allows_on_agent(db, caller, AgentAction::Edit)?
            && placement::choose_other_worker(db, agent)?.is_some())
    }

    fn allows_on_task(&self, db: &Db, caller: &Caller, action: TaskAction) -> Result<bool> {
        match &self.task {
            Some(task) if task_rights::is_possible(task, action) => {
                access::is_allowed(task_rights::authorize(db, caller, task, action))
            }
            _ => Ok(false),
        }
    }

    fn allows_on_agent(&self, db: &Db, caller: &Caller, action: AgentAction) -> Result<bool> {
        match &self.agent {
            Some(agent) => {
                access::is_allowed(access::authorize_agent_action(db, caller, agent, action))
            }
            None => Ok(false),
        }
    }
}

/// The agent's work in the item's conversation that its offline worker holds up.
fn find_stuck_work(db: &Db, item: &InboxItem) -> Result<Option<WorkItem>> {
    let (Some(agent), Some(conversation)) = (item.agent, item.conversation) else {
        return Ok(None);
    };
    let run = runs::find_live_for_agent(db, agent)?;
    let ending_item = run.filter(Run::ends_item).map(|run| run.item);
    let mut work = work_items::list_unfinished_in_conversation(db, conversation)?;
    work.retain(|work| {
        work.agent == agent && work.state != WorkState::WaitingInput && Some(work.id) != ending_item
    });
    let first = work
        .into_iter()
        .min_by_key(|work| (work.state != WorkState::Active, work.rank, work.id));
    Ok(first)
}

/// Whether anyone would continue a blocked task once it is unblocked.
fn can_resume(db: &Db, task: &Task) -> Result<bool> {
    if task.cause == AttemptCause::Unmerged {
        // A merge's own worker is the one that would poll its pull request.
        let worker = find_step_worker(db, task.id, JobKind::PollPullRequest)?;
        return Ok(worker.is_none_or(|worker| worker.status != WorkerStatus::Revoked));
    }
    Ok(task.cause == AttemptCause::SubmitRefused
        || task.team.is_some()
        || !participants::has_departed(db, task, task.assignee)?)
}
