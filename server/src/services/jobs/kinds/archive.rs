//! The archive job: saves the folder of a task that has no repository, as a file of the task's
//! thread. A cleanup does the same before it removes such a folder.

use belay_protocol::api::{FolderFile, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::TaskId;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{ArchiveFolder, FolderArchive, JobResult};

use super::{JobHandler, SpecInputs, TaskStep};
use crate::db::files::{self, blobs};
use crate::db::jobs::{self, Job, JobKind};
use crate::db::repositories::settings::RepositorySettings;
use crate::db::repositories::{changes, folders};
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::queue;
use crate::services::workspace_names;
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

pub(super) struct Archive;

impl JobHandler for Archive {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn required_capability(&self, _settings: &RepositorySettings) -> Option<Capability> {
        Some(Capability::FolderArchives)
    }

    fn needs_revisions(&self, _: &Db, _: &RepositorySettings, _: Option<&Task>) -> Result<bool> {
        Ok(false)
    }

    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        match inputs.task {
            Some(task) => Ok(Some(Work::Archive(request(tx, task.id)?))),
            None => Ok(None),
        }
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        store_result(tx, initiator, job, result).map(drop)
    }
}

pub(super) fn request(db: &Db, task: TaskId) -> Result<ArchiveFolder> {
    let stored = folders::get_or_default(db, task)?.find_archive(db)?;
    Ok(ArchiveFolder {
        stored_sha256: stored.map(|file| file.sha256),
    })
}

pub fn is_pending(db: &Db, task: TaskId) -> Result<bool> {
    let jobs = jobs::list_for_task(db, task)?;
    Ok(jobs.iter().any(|job| job.kind == JobKind::Archive))
}

/// Queues the job on the worker that last worked on the task, unless one is pending.
pub fn enqueue(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let key = task.key();
    let Some(changes) = changes::find(tx, task.id)? else {
        return Err(Error::conflict(format!(
            "No agent has worked on {key}, so it has no folder."
        )));
    };
    let worker: Worker = tx.get(changes.worker)?;
    if worker.status == WorkerStatus::Revoked {
        let name = worker.name;
        return Err(Error::conflict(format!(
            "The folder of {key} is on {name}, which was revoked."
        )));
    }
    if !worker.has(Capability::FolderArchives) {
        return Err(Error::conflict(
            Capability::FolderArchives.describe_missing(&worker.name),
        ));
    }
    if is_pending(tx, task.id)? {
        return Ok(());
    }
    let folder = workspace_names::task_folder(task);
    let job = Job {
        task: Some(task.id),
        ..Job::new(
            tx,
            task.org,
            JobKind::Archive,
            worker.id,
            task.project,
            folder,
        )
    };
    changes::publish_changed(tx, initiator, task);
    queue::enqueue(tx, &job)
}

/// Returns the reason if the folder is not saved.
pub(super) fn store_result(
    tx: &Tx,
    initiator: Initiator,
    job: &Job,
    result: JobResult,
) -> Result<Option<String>> {
    let Some(task) = job.task else {
        return Ok(None);
    };
    let task: Task = tx.get(task)?;
    let mut folder = folders::get_or_default(tx, task.id)?;
    folder.problem = (result.verdict() != Verdict::Done).then_some(result.detail);
    if let Some(archive) = result.archive {
        match create_file(tx, initiator, job, &task, &archive)? {
            Some(file) => {
                let listed = archive.files.into_iter();
                let listed = listed.map(|file| FolderFile {
                    path: file.path,
                    size: file.size,
                });
                folder.archive = Some(file.id);
                folder.file_count = archive.file_count;
                folder.files = Json(listed.collect());
            }
            None => folder.problem = Some("The worker could not upload the archive.".to_owned()),
        }
    }
    if folder.problem.is_none() {
        folder.saved_at = Some(tx.now);
    }
    folders::save(tx, &folder)?;
    changes::publish_changed(tx, initiator, &task);
    Ok(folder.problem)
}

fn create_file(
    tx: &Tx,
    initiator: Initiator,
    job: &Job,
    task: &Task,
    archive: &FolderArchive,
) -> Result<Option<files::File>> {
    let (Some(blob), Some(changes)) = (&archive.blob, changes::find(tx, task.id)?) else {
        return Ok(None);
    };
    // A worker may refer only to a blob that it uploaded itself.
    if !blobs::was_sent_by(tx, job.worker, &blob.sha256)? {
        return Ok(None);
    }
    let name = format!("{}-folder.tar", task.key());
    let file = files::create_from_archive(tx, &blob.sha256, task.org, changes.agent, name)?;
    if let Some(file) = &file {
        files::share(tx, initiator, file, task.conversation)?;
    }
    Ok(file)
}
