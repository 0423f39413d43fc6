//! The merge job: tests one candidate of a merge queue, or opens a task's pull request.
//!
//! The queue admits and starts these jobs itself, so none is ever queued, and one that must be
//! repeated is planned again.

use belay_protocol::capabilities::Capability;
use belay_protocol::worker::JobResult;
use belay_protocol::worker::job::Work;

use super::{JobHandler, SpecInputs, TaskStep};
use crate::db::jobs::Job;
use crate::db::repositories::merge_queue;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::merge_queue::results::Report;
use crate::services::jobs::merge_queue::sync_entry;
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub struct Merge;

impl JobHandler for Merge {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn on_task_changed(&self, tx: &Tx, task: &Task) -> Result<()> {
        sync_entry(tx, task)
    }

    fn required_capability(&self, _: &RepositorySettings) -> Option<Capability> {
        None
    }

    fn needs_revisions(&self, _: &Db, _: &RepositorySettings, _: Option<&Task>) -> Result<bool> {
        Ok(false)
    }

    fn build_spec(&self, _: &Tx, _: SpecInputs) -> Result<Option<Work>> {
        Err(Error::internal("a merge job was queued"))
    }

    fn on_removed(&self, tx: &Tx, job: &Job) -> Result<()> {
        match job.candidate() {
            Some(candidate) => merge_queue::request_planning(tx, candidate.queue),
            None => Ok(()),
        }
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        Report::load(tx, job)?.map_or(Ok(()), |report| report.apply(initiator, result))
    }

    fn on_result_after_cancel(&self, tx: &Tx, job: &Job, result: JobResult) -> Result<()> {
        Report::load(tx, job)?.map_or(Ok(()), |report| report.apply_after_cancel(&result))
    }

    /// The queue gives the candidate's entries to other workers, or blocks them if there is none.
    fn on_worker_revoked(&self, _: &Tx, _: Initiator, _: &Job, _: &Worker) -> Result<()> {
        Ok(())
    }

    fn enqueue_retry(&self, tx: &Tx, _: Initiator, retry: &Job) -> Result<()> {
        Report::load(tx, retry)?.map_or(Ok(()), |report| report.back_off(retry))
    }
}
