//! The probe job: tests whether a worker can reach a project's repository.

use belay_protocol::api::{ProbeState, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::ActorId;
use belay_protocol::worker::JobResult;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;

use super::{JobHandler, SpecInputs, TaskStep};
use crate::Result;
use crate::db::jobs::{self, Job, JobKind};
use crate::db::projects::Project;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::repositories::settings::{self, ProbeResult};
use crate::db::tasks::Task;
use crate::db::workers::{self, Worker};
use crate::domain_events::Initiator;
use crate::services::admission::repository_pause;
use crate::services::authz::access;
use crate::services::jobs::queue;
use crate::store::{Db, Json, Tx};

const MAX_PROBED_WORKERS: usize = 8;

pub struct ProbeRepository;

impl JobHandler for ProbeRepository {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        settings.repo.is_some().then_some(Capability::Repositories)
    }

    fn needs_revisions(&self, _: &Db, _: &RepositorySettings, _: Option<&Task>) -> Result<bool> {
        Ok(false)
    }

    fn build_spec(&self, _tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        Ok(inputs.repository.map(Work::Probe))
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        let state = if result.verdict() == Verdict::Done {
            ProbeState::Ok
        } else {
            ProbeState::Failed
        };
        let probe = ProbeResult {
            project: job.project,
            worker: job.worker,
            state,
            detail: Some(result.detail),
            warnings: Json(result.warnings),
        };
        settings::save_probe_result(tx, initiator, &probe)
    }
}

/// Discards a project's earlier probes and their results, and queues new probes.
pub fn enqueue_probes(
    tx: &Tx,
    initiator: Initiator,
    project: &Project,
    person: ActorId,
) -> Result<()> {
    for job in jobs::list_for_project(tx, project.id, JobKind::ProbeRepository)? {
        queue::cancel(tx, &job)?;
    }
    settings::delete_probe_results(tx, project.id)?;
    repository_pause::end_for_project(tx, project.id)?;

    for worker in workers_to_probe(tx, project, person)? {
        if !worker.has(Capability::Repositories) {
            let detail = Some(Capability::Repositories.describe_missing(&worker.name));
            let failed = ProbeResult {
                project: project.id,
                worker: worker.id,
                state: ProbeState::Failed,
                detail,
                warnings: Json::default(),
            };
            settings::save_probe_result(tx, initiator, &failed)?;
            continue;
        }
        let pending = ProbeResult {
            project: project.id,
            worker: worker.id,
            state: ProbeState::Testing,
            detail: None,
            warnings: Json::default(),
        };
        settings::save_probe_result(tx, initiator, &pending)?;
        let folder = format!("testing-{}", project.id);
        let job = Job::new(
            tx,
            project.org,
            JobKind::ProbeRepository,
            worker.id,
            project.id,
            folder,
        );
        queue::enqueue(tx, &job)?;
    }
    Ok(())
}

/// The project's own worker if it has one, or else the online workers. In both cases, only workers
/// on which `person` may place agents.
fn workers_to_probe(db: &Db, project: &Project, person: ActorId) -> Result<Vec<Worker>> {
    let settings = settings::get_or_default(db, project.id)?;
    if settings.repo.is_none() {
        return Ok(Vec::new());
    }
    let mut candidates = match settings.worker {
        Some(worker) => vec![db.get(worker)?],
        None => workers::list_online(db)?,
    };
    candidates.retain(|worker| {
        worker.org == project.org
            && worker.status != WorkerStatus::Revoked
            && access::can_place_agents(person, worker)
    });
    candidates.truncate(MAX_PROBED_WORKERS);
    Ok(candidates)
}
