//! The cleanup job: removes a folder, unless the worker finds unsaved work in it.
//!
//! A folder has a queued cleanup from its first use. The job is due one retention period after
//! the folder's task is finished or, if there is no task, after the folder's last use.

use std::time::Duration;

use belay_protocol::api::TaskState;
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{JobId, ProjectId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{self as wire, JobResult};

use super::{JobHandler, SpecInputs, TaskStep, archive};
use crate::Result;
use crate::db::conversations::messages;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::settings;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::{Cascade, DomainEvent, Initiator};
use crate::services::jobs::spec::Commands;
use crate::services::jobs::{queue, warm};
use crate::store::{Db, Tx};

/// A folder that was kept is checked again after this long, in case its work has been saved.
const RECHECK_INTERVAL: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(super) struct Cleanup;

impl JobHandler for Cleanup {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        settings.repo.is_some().then_some(Capability::Repositories)
    }

    /// Schedules the task's cleanups when it finishes, and unschedules them if it is reopened.
    fn on_task_changed(&self, tx: &Tx, task: &Task) -> Result<()> {
        for job in jobs::list_for_task(tx, task.id)? {
            if job.kind != JobKind::Cleanup || job.state != JobState::Queued {
                continue;
            }
            if is_finished(task) && job.due_at.is_none() {
                queue::reschedule(tx, &job, Some(end_of_retention(tx, task.project)?))?;
            } else if !is_finished(task) && job.due_at.is_some() {
                queue::reschedule(tx, &job, None)?;
            }
        }
        Ok(())
    }

    /// A cleanup frees disk space.
    fn needs_disk_space(&self) -> bool {
        false
    }

    fn needs_revisions(
        &self,
        _: &Db,
        settings: &RepositorySettings,
        _: Option<&Task>,
    ) -> Result<bool> {
        Ok(settings.teardown.is_some())
    }

    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let agent = inputs.changes.map(|changes| changes.agent);
        let commands = Commands::new(tx, &inputs.settings, inputs.task.as_ref(), agent)?;
        let teardown = commands.script(inputs.settings.teardown.as_deref());
        let archive = match &inputs.task {
            Some(task)
                if inputs.settings.repo.is_none()
                    && inputs.worker.has(Capability::FolderArchives) =>
            {
                Some(archive::request(tx, task.id)?)
            }
            _ => None,
        };
        Ok(Some(Work::Cleanup(wire::Cleanup { teardown, archive })))
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        let reason = if result.archive.is_some() {
            match archive::store_result(tx, initiator, job, result)? {
                Some(reason) => reason,
                // The server has the folder's files now, so the next attempt removes it.
                None => return enqueue_unless_queued(tx, &job.repeat()),
            }
        } else if result.verdict() == Verdict::Done {
            return warm::handle_folder_removed(tx, job);
        } else {
            result.detail
        };
        // The task's thread is told once, not at every recheck.
        if let Some(task) = job.task
            && !job.has_earlier_result()
        {
            let task: Task = tx.get(task)?;
            let worker: Worker = tx.get(job.worker)?;
            let notice = format!("The task's folder on {} is kept. {reason}", worker.name);
            messages::append_notice(tx, initiator, task.conversation, notice)?;
        }
        enqueue_unless_queued(tx, &job.next_attempt(tx.now + RECHECK_INTERVAL))
    }

    /// Nothing waits for a cleanup, so nobody needs to be told.
    fn on_worker_revoked(
        &self,
        _tx: &Tx,
        _initiator: Initiator,
        _job: &Job,
        _worker: &Worker,
    ) -> Result<()> {
        Ok(())
    }

    fn enqueue_retry(&self, tx: &Tx, _initiator: Initiator, retry: &Job) -> Result<()> {
        enqueue_unless_queued(tx, retry)
    }
}

/// The folder may have been used again, and so may have its next cleanup already.
fn enqueue_unless_queued(tx: &Tx, job: &Job) -> Result<()> {
    if jobs::find_queued_cleanup(tx, job.worker, &job.folder)?.is_none() {
        queue::enqueue(tx, job)?;
    }
    Ok(())
}

fn end_of_retention(tx: &Tx, project: ProjectId) -> Result<Time> {
    let seconds = settings::get_or_default(tx, project)?.keep_worktrees_seconds;
    Ok(tx.now + Duration::from_secs(seconds.into()))
}

fn is_finished(task: &Task) -> bool {
    task.is_done() || task.state == TaskState::Canceled
}

/// Queues or postpones the cleanup of a folder that is about to be used.
pub fn record_folder_use(
    tx: &Tx,
    worker: &Worker,
    project: ProjectId,
    task: Option<TaskId>,
    folder: &str,
) -> Result<()> {
    let due_at = match task {
        Some(task) if !is_finished(&tx.get(task)?) => None,
        _ => Some(end_of_retention(tx, project)?),
    };
    if let Some(job) = jobs::find_queued_cleanup(tx, worker.id, folder)? {
        return queue::reschedule(tx, &job, due_at);
    }
    let job = Job::new(
        tx,
        worker.org,
        JobKind::Cleanup,
        worker.id,
        project,
        folder.to_owned(),
    );
    queue::enqueue(
        tx,
        &Job {
            task,
            due_at,
            ..job
        },
    )
}

/// Deletes a project's finished folders now, without waiting for their retention period.
pub fn delete_folders_now(tx: &Tx, project: ProjectId) {
    tx.emit(
        Initiator::System,
        DomainEvent::CascadeRequested(Cascade::DeleteFolders(project)),
    );
}

/// Makes a cleanup due now, unless its task is unfinished.
pub fn make_due(tx: &Tx, job: JobId) -> Result<()> {
    if let Some(job) = jobs::find(tx, job)?
        && job.state == JobState::Queued
        && job.due_at.is_some()
    {
        queue::reschedule(tx, &job, Some(tx.now))?;
    }
    Ok(())
}
