//! Keeps a task's jobs equal to what its state calls for, and a project's tests of access equal to its repository.

use belay_protocol::api::{AccessState, ActorStatus, Landing, TaskState, WorkerStatus};
use belay_protocol::ids::{ActorId, WorkerId};

use super::kinds::cleanup;
use super::{outcomes, queue};
use crate::Result;
use crate::db::agents;
use crate::db::identity::actors::Actor;
use crate::db::jobs::{self, Job, Kind, State};
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::db::repositories::changes;
use crate::db::repositories::settings::{self, Access};
use crate::db::tasks::{self, Task};
use crate::db::workers::{self, Worker};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::conversation_info;
use crate::store::{Db, Tx};

/// A project's repository is tested on at most this many workers.
const TESTED_WORKERS: usize = 8;

/// A task has at most one job that counts: its sealing, then its merge, then the next look at its pull request.
pub fn reconcile_task_jobs(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let wanted = match (task.state, task.landing) {
        (TaskState::Checking, _) => Some(Kind::Seal),
        (TaskState::Verified, Some(Landing::Queued | Landing::Merging)) => Some(Kind::Merge),
        (TaskState::Verified, Some(Landing::PullRequest)) => Some(Kind::Follow),
        _ => None,
    };
    let mut present = false;
    for job in jobs::of_task(tx, task.id)?.iter().filter(|job| job.kind != Kind::Clean) {
        if Some(job.kind) == wanted && job.state != State::Stopping {
            present = true;
        } else {
            queue::withdraw(tx, job)?;
        }
    }
    if let Some((kind, changes)) = wanted.filter(|_| !present).zip(changes::of(tx, task.id)?) {
        let (worker, folder) = match kind {
            Kind::Seal => (changes.worker, conversation_info::task_folder(task)),
            Kind::Merge => (publisher(tx, &changes)?, format!("merging-{}", task.project)),
            _ => (publisher(tx, &changes)?, format!("following-{}", task.id)),
        };
        let job = Job { task: Some(task.id), ..Job::new(tx, task.org, kind, worker, task.project, folder) };
        match tx.get::<Worker>(worker)? {
            gone if gone.status == WorkerStatus::Revoked => {
                outcomes::apply(tx, initiator, &job, outcomes::revoked(&gone))?;
            }
            _ => queue::queue(tx, &job)?,
        }
    }
    cleanup::follows_the_task(tx, task)
}

/// A published commit can be merged from wherever its agent lives now.
fn publisher(db: &Db, changes: &changes::Changes) -> Result<WorkerId> {
    Ok(agents::find(db, changes.agent)?.and_then(|agent| agent.worker).unwrap_or(changes.worker))
}

/// A result that names no reviewer gets the project's, unless that is who completed it.
pub fn assign_default_reviewer(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let reviewer = settings::of(tx, task.project)?.reviewer;
    let Some(reviewer) = reviewer.filter(|_| task.reviewer.is_none() && task.completer.is_some()) else {
        return Ok(());
    };
    let reviewer: Actor = tx.get(reviewer)?;
    let fit = reviewer.status == ActorStatus::Active && visibility::can_see_project(tx, reviewer.id, task.project)?;
    if fit && ![task.completer, task.assignee].contains(&Some(reviewer.id)) {
        tasks::set_reviewer(tx, initiator, task.id, Some((reviewer.id, &reviewer.name)))?;
    }
    Ok(())
}

/// Asks the project's own worker, or else those that `person` may place agents on, to reach the repository.
pub fn test_access(tx: &Tx, initiator: Initiator, project: &Project, person: ActorId) -> Result<()> {
    jobs::of_project(tx, project.id, Kind::Access)?.iter().try_for_each(|job| queue::withdraw(tx, job))?;
    settings::forget_access(tx, project.id)?;
    let settings = settings::of(tx, project.id)?;
    let candidates = match (&settings.repo, settings.worker) {
        (None, _) => Vec::new(),
        (_, Some(worker)) => vec![tx.get(worker)?],
        (_, None) => workers::online(tx)?,
    };
    let usable = |worker: &&Worker| {
        worker.org == project.org && worker.status != WorkerStatus::Revoked && access::places_on(person, worker)
    };
    for worker in candidates.iter().filter(usable).take(TESTED_WORKERS) {
        let (project, org, worker) = (project.id, project.org, worker.id);
        settings::note_access(tx, initiator, &Access { project, worker, state: AccessState::Testing, detail: None })?;
        queue::queue(tx, &Job::new(tx, org, Kind::Access, worker, project, format!("testing-{project}")))?;
    }
    Ok(())
}
