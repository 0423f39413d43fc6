//! Decides which workers may test an entry.
//!
//! The worker of the task's agent is the entry's *home*. Other workers help if the agent's owner
//! could have placed the agent there, and for as long as they do not get in the way.

use std::time::Duration;

use belay_protocol::api::{MergeStrategy, ProbeState, Waiting, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{TaskId, WorkerId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::jobs::{self, Job, JobState};
use crate::db::reads::visibility;
use crate::db::repositories::merge_queue::{
    self, CandidateSettings, Entry, Planning, Purpose, Queue, WorkerRecord,
};
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::workers::{self, Worker};
use crate::db::{runs, watchdog};
use crate::services::admission::{capabilities, disk_space, repository_pause};
use crate::services::authz::access;
use crate::services::jobs::kinds::poll_pr;
use crate::services::revisions::stack;
use crate::services::runs::host_access;
use crate::services::wait_reason;
use crate::store::Db;

/// Long enough for a worker to restart. After that, others take over its candidates.
const OFFLINE_GRACE_SECONDS: u32 = 30;
/// A worker's checks count as unreliable only after this many false failures.
const MIN_FALSE_FAILURES: u32 = 3;

#[derive(Clone)]
pub enum Route {
    /// Any of these workers can test it in a batch. They are sorted.
    Batch(Vec<WorkerId>),
    /// Its home merges it by itself: that worker builds no batches, or it opens a pull request.
    Single,
    /// It waits for its home to get this capability.
    Lacks(Capability, Option<Waiting>),
    Waits(Waiting),
    /// It cannot be merged until a person acts.
    Impossible(String),
}

/// A worker of the organization, as far as one queue is concerned.
struct Site {
    worker: Worker,
    record: WorkerRecord,
    unavailable: Option<Waiting>,
    may_help: bool,
}

/// A queue, its jobs and its workers, at one moment.
pub struct QueueContext {
    pub queue: Queue,
    pub settings: RepositorySettings,
    /// Oldest first. Some may be stopping, or on a worker that is offline.
    pub jobs: Vec<Job>,
    sites: Vec<Site>,
    offline_grace: Duration,
}

impl QueueContext {
    pub fn load(db: &Db, queue: Queue) -> Result<Self> {
        let settings = settings::get_or_default(db, queue.project)?;
        let mut jobs = jobs::list_started_merges(db, queue.project)?;
        jobs.retain(|job| job.candidate().is_some_and(|own| own.queue == queue.id));
        jobs.sort_by_key(|job| job.id);
        let probes = settings::list_probe_results(db, queue.project)?;
        let mut sites = Vec::new();
        for worker in workers::list_unrevoked(db, queue.org)? {
            let record = queue.workers.0.get(&worker.id).copied().unwrap_or_default();
            let has_failed_probe = probes
                .iter()
                .any(|probe| probe.worker == worker.id && probe.state == ProbeState::Failed);
            let is_broken = record.false_failures >= 2 * MIN_FALSE_FAILURES
                && 2 * record.false_failures > record.checks;
            let may_help = worker.accepts_work()
                && worker.has(Capability::MergeQueue)
                && settings.worker.is_none_or(|only| only == worker.id)
                && !(settings.pull_requests || has_failed_probe || record.has_refused || is_broken)
                && visibility::can_see_project(db, worker.owner, queue.project)?;
            sites.push(Site {
                unavailable: unavailable_reason(db, &queue, &worker)?,
                worker,
                record,
                may_help,
            });
        }
        sites.sort_by_key(|site| site.worker.id);
        let offline_seconds = watchdog::get_or_default(db, queue.org)?.offline_seconds;
        Ok(Self {
            offline_grace: Duration::from_secs(offline_seconds.min(OFFLINE_GRACE_SECONDS).into()),
            queue,
            settings,
            jobs,
            sites,
        })
    }

    fn site(&self, worker: WorkerId) -> Option<&Site> {
        self.sites.iter().find(|site| site.worker.id == worker)
    }

    /// `None` if the worker was revoked.
    pub fn worker(&self, id: WorkerId) -> Option<&Worker> {
        self.site(id).map(|site| &site.worker)
    }

    /// When the queue stops counting on a job whose worker is offline.
    pub fn lost_at(&self, job: &Job) -> Option<Time> {
        let worker = self.worker(job.worker)?;
        (worker.status != WorkerStatus::Online).then(|| worker.status_since + self.offline_grace)
    }

    /// The jobs whose results the queue waits for.
    pub fn live_jobs(&self, now: Time) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(move |job| {
            job.state != JobState::Stopping && self.lost_at(job).is_none_or(|at| at > now)
        })
    }

    pub fn check_of<'a>(&'a self, entry: &'a Entry) -> Option<&'a str> {
        let project_check = self.settings.check_command.as_deref();
        entry.check_command.as_deref().or(project_check)
    }

    pub fn candidate_settings(&self, entry: &Entry) -> Option<CandidateSettings> {
        let settings = &self.settings;
        (!settings.pull_requests).then(|| CandidateSettings {
            repo: settings.repo.clone(),
            directory: settings.directory.clone(),
            setup: settings.setup.clone(),
            check: self.check_of(entry).map(str::to_owned),
            strategy: settings.merge_strategy,
        })
    }

    /// How many more of the queue's candidates can start on a worker now.
    pub fn free_slots(&self, db: &Db, worker: WorkerId) -> Result<usize> {
        let Some(site) = self.site(worker) else {
            return Ok(0);
        };
        let taken =
            runs::count_live_on_worker(db, worker)? + jobs::count_started_on_worker(db, worker)?;
        let free = site.worker.slots.saturating_sub(taken) as usize;
        let own = || {
            let jobs = self.jobs.iter();
            jobs.filter(|job| job.worker == worker && job.state != JobState::Stopping)
                .filter_map(Job::candidate)
        };
        // Checks that want the same port or database fail when they run side by side.
        let is_crowded = site.record.false_failures >= MIN_FALSE_FAILURES
            && 4 * site.record.false_failures > site.record.checks;
        Ok(if own().any(|own| own.purpose == Purpose::ConfirmAlone) {
            0
        } else if is_crowded {
            free.min(usize::from(own().next().is_none()))
        } else {
            free
        })
    }

    pub fn route(&self, db: &Db, entry: &Entry) -> Result<Route> {
        if self.settings.repo.is_none() {
            let reason = "The project no longer has a repository.";
            return Ok(Route::Impossible(reason.to_owned()));
        }
        if entry.asked_for_host
            && let Some(approval) = host_access::task_wait_reason(db, entry.task)?
        {
            return Ok(Route::Waits(approval));
        }
        let Some(home) = self.site(entry.home) else {
            return Ok(self.route_without_home(entry, &db.get(entry.home)?, None));
        };
        let worker = &home.worker;
        let obstacle = match self.missing_capability(db, worker, entry)? {
            Some(missing) if worker.status == WorkerStatus::Online => Some(Route::Lacks(
                missing,
                capabilities::wait_reason(worker, missing),
            )),
            _ => home.unavailable.clone().map(Route::Waits),
        };
        if obstacle.is_some() {
            return Ok(self.route_without_home(entry, worker, obstacle));
        }
        if self.settings.pull_requests || !worker.has(Capability::MergeQueue) {
            return Ok(Route::Single);
        }
        let is_usable = |site: &&Site| {
            site.worker.id == worker.id
                || (self.may_help(site, entry, worker)
                    && site.unavailable.is_none()
                    && !site.record.cannot_reach)
        };
        let usable = self.sites.iter().filter(is_usable);
        Ok(Route::Batch(usable.map(|site| site.worker.id).collect()))
    }

    /// `obstacle` is what keeps the home from testing the entry, unless the home was revoked.
    fn route_without_home(&self, entry: &Entry, home: &Worker, obstacle: Option<Route>) -> Route {
        let helpers = || {
            let sites = self.sites.iter();
            sites.filter(|site| self.may_help(site, entry, home))
        };
        let usable = helpers().filter(|site| site.unavailable.is_none());
        let usable: Vec<_> = usable.map(|site| site.worker.id).collect();
        if !usable.is_empty() {
            return Route::Batch(usable);
        }
        let helper_obstacle = helpers().find_map(|site| site.unavailable.clone());
        obstacle
            .or(helper_obstacle.map(Route::Waits))
            .unwrap_or_else(|| {
                Route::Impossible(format!(
                    "The worker {} was revoked. Move the agent to another worker, or reassign the task.",
                    home.name
                ))
            })
    }

    fn may_help(&self, site: &Site, entry: &Entry, home: &Worker) -> bool {
        let worker = &site.worker;
        let repo = self.settings.repo.as_deref().unwrap_or_default();
        // On another machine, the same path is another repository.
        let is_path = repo.starts_with('/') || repo.starts_with("file://");
        let has_same_isolation = if entry.is_sandboxed {
            worker.has(Capability::Sandbox)
        } else {
            !worker.sandbox_required && !entry.is_untrusted
        };
        site.may_help
            && worker.id != home.id
            && has_same_isolation
            && (!is_path || worker.hostname == home.hostname)
            && entry
                .agent_owner
                .is_some_and(|owner| access::can_place_agents(owner, worker))
    }

    fn missing_capability(
        &self,
        db: &Db,
        worker: &Worker,
        entry: &Entry,
    ) -> Result<Option<Capability>> {
        let settings = &self.settings;
        let required = if settings.pull_requests {
            poll_pr::forge_capability(settings)
        } else if entry.is_sandboxed && !worker.has(Capability::Sandbox) {
            Capability::Sandbox
        } else {
            Capability::Repositories
        };
        if !worker.has(required) {
            return Ok(Some(required));
        }
        if worker.has(Capability::Revisions) {
            return Ok(None);
        }
        // An older worker would merge everything that the commit contains.
        let stack = stack::resolve_current(db, &db.get(entry.task)?)?;
        let needs_revisions = !stack.left_out.is_empty()
            || settings.directory.is_some()
            || settings.delete_merged_branches
            || settings.merge_strategy != MergeStrategy::Merge;
        Ok(needs_revisions.then_some(Capability::Revisions))
    }
}

fn unavailable_reason(db: &Db, queue: &Queue, worker: &Worker) -> Result<Option<Waiting>> {
    if let Some(offline) = wait_reason::offline(worker) {
        return Ok(Some(offline));
    }
    if let Some(paused) = repository_pause::blocked_reason(db, queue.project, worker)? {
        return Ok(Some(paused));
    }
    disk_space::blocked_reason(db, worker.id)
}

/// Whether no worker but its home could test a queued task.
pub fn waits_for_home(db: &Db, task: TaskId) -> Result<bool> {
    let Some(entry) = merge_queue::find_entry(db, task)? else {
        return Ok(false);
    };
    let context = QueueContext::load(db, db.get(entry.queue)?)?;
    Ok(!matches!(context.route(db, &entry)?, Route::Batch(_)))
}

/// The capabilities that a worker lacks, and that entries wait for.
pub fn awaited_capabilities(db: &Db, worker: &Worker) -> Result<Vec<Capability>> {
    let mut awaited = Vec::new();
    for queue in merge_queue::list_unsettled(db, worker.org)? {
        if queue.planning != Planning::Blocked {
            continue;
        }
        let entries = merge_queue::list_front(db, queue.id)?;
        let context = QueueContext::load(db, queue)?;
        for entry in entries.iter().filter(|entry| entry.home == worker.id) {
            if let Route::Lacks(missing, _) = context.route(db, entry)? {
                awaited.push(missing);
            }
        }
    }
    Ok(awaited)
}
