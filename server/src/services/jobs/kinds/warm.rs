//! The jobs that prepare, inspect and remove warm folders. They take no slot. `jobs::warm` queues
//! them.

use belay_protocol::api::{Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::limits::MAX_WARM_JOBS;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{self as wire, JobResult};

use super::{JobHandler, SpecInputs, TaskStep};
use crate::Result;
use crate::db::jobs::{self, Job, JobState};
use crate::db::projects::Project;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::repositories::warm::{self as records, WarmState};
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::admission::repository_pause;
use crate::services::jobs::spec::{self, Commands};
use crate::services::jobs::warm;
use crate::services::spending::org_pause;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

/// A set-up that takes the machine down with it must not do so many times.
const MAX_RETRIES: u32 = 2;

pub(super) struct Warm;

impl JobHandler for Warm {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn required_capability(&self, _: &RepositorySettings) -> Option<Capability> {
        Some(Capability::WarmFolders)
    }

    fn needs_revisions(&self, _: &Db, _: &RepositorySettings, _: Option<&Task>) -> Result<bool> {
        Ok(false)
    }

    fn blocked_reason(&self, db: &Db, job: &Job) -> Result<Option<Waiting>> {
        let worker: Worker = db.get(job.worker)?;
        let name = worker.name.as_str();
        if worker.draining {
            let detail = format!("The worker {name} is draining, so nothing new starts there.");
            return Ok(waiting(WaitingReason::WorkerDraining, Some(name), detail));
        }
        if let Some(paused) = org_pause::blocked_reason(db, job.org)? {
            return Ok(Some(paused));
        }
        if let Some(paused) = repository_pause::blocked_reason(db, job.project, &worker)? {
            return Ok(Some(paused));
        }
        no_free_warm_slot(db, job)
    }

    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let SpecInputs { job, settings, .. } = &inputs;
        let is_requested = warm::is_requested_for(tx, settings, &inputs.worker)?;
        let (Some(repository), true) = (inputs.repository.clone(), is_requested) else {
            return Ok(None);
        };
        let checkout = Checkout::Disposable(wire::Disposable {
            commit: None,
            discard: true,
        });
        let commands = Commands::new(tx, settings, None, None)?;
        let author = tx.get::<Project>(job.project)?.creator;
        let workspace = spec::workspace(tx, &commands, repository, checkout, author)?;
        if records::find_folder(tx, &job.folder)?.is_some() {
            return Ok(Some(Work::PrepareWarm(workspace)));
        }
        let mut folders = records::list_untaken(tx, job.project, job.worker)?;
        folders.retain(|folder| folder.state == WarmState::Ready);
        Ok(Some(Work::InspectWarm(wire::InspectWarm {
            workspace: Some(workspace),
            folders: folders.into_iter().map(|folder| folder.name).collect(),
        })))
    }

    fn on_started(&self, tx: &Tx, job: &Job) -> Result<()> {
        match records::find_folder(tx, &job.folder)? {
            Some(folder) => records::record_start(tx, &folder),
            None => Ok(()),
        }
    }

    /// A failed inspection changes nothing: a task that takes a folder compares it again.
    fn on_result(&self, tx: &Tx, _: Initiator, job: &Job, result: JobResult) -> Result<()> {
        match records::find_folder(tx, &job.folder)? {
            Some(folder) if result.verdict() == Verdict::Done => {
                records::advance(tx, &folder, WarmState::Ready, None)?;
            }
            Some(folder) => {
                warm::discard(tx, &folder)?;
                warm::record_failure(tx, job.project, job.worker, &result.detail)?;
            }
            None => {
                for folder in records::list_untaken(tx, job.project, job.worker)? {
                    if result.outdated_folders.contains(&folder.name) {
                        warm::discard(tx, &folder)?;
                    }
                }
            }
        }
        warm::request(tx, job.project, job.worker, tx.now)
    }

    fn on_worker_revoked(&self, _: &Tx, _: Initiator, _: &Job, _: &Worker) -> Result<()> {
        Ok(())
    }

    fn max_retries(&self) -> u32 {
        MAX_RETRIES
    }
}

pub(super) struct RemoveWarm;

impl JobHandler for RemoveWarm {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn required_capability(&self, _: &RepositorySettings) -> Option<Capability> {
        Some(Capability::WarmFolders)
    }

    fn needs_revisions(&self, _: &Db, _: &RepositorySettings, _: Option<&Task>) -> Result<bool> {
        Ok(false)
    }

    fn needs_disk_space(&self) -> bool {
        false
    }

    fn blocked_reason(&self, db: &Db, job: &Job) -> Result<Option<Waiting>> {
        no_free_warm_slot(db, job)
    }

    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let mut teardown = None;
        if warm::is_requested_for(tx, &inputs.settings, &inputs.worker)? {
            let commands = Commands::new(tx, &inputs.settings, None, None)?;
            teardown = commands.script(inputs.settings.teardown.as_deref());
        }
        Ok(Some(Work::RemoveWarm(wire::RemoveWarm { teardown })))
    }

    fn on_result(&self, tx: &Tx, _: Initiator, job: &Job, result: JobResult) -> Result<()> {
        records::delete_folder(tx, &job.folder)?;
        let problem = (result.verdict() != Verdict::Done).then_some(result.detail.as_str());
        warm::record_removal(tx, job, problem)?;
        warm::request(tx, job.project, job.worker, tx.now)
    }

    fn on_worker_revoked(&self, _: &Tx, _: Initiator, _: &Job, _: &Worker) -> Result<()> {
        Ok(())
    }
}

fn no_free_warm_slot(db: &Db, job: &Job) -> Result<Option<Waiting>> {
    let mut started = jobs::list_for_warm_folders(db, job.worker)?;
    started.retain(|job| job.state != JobState::Queued);
    if started.len() < MAX_WARM_JOBS as usize {
        return Ok(None);
    }
    let detail = "The worker is busy with other warm folders.".to_owned();
    Ok(waiting(WaitingReason::NoFreeSlot, None, detail))
}
