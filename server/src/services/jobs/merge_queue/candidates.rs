//! Builds the specs of a batch's candidates, and starts their jobs.

use std::collections::HashMap;

use belay_protocol::api::{MergeState, MergeStrategy};
use belay_protocol::ids::{ActorId, TaskId, WorkerId};
use belay_protocol::worker as wire;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::merge::Strategy;
use belay_protocol::worker::workspace::Checkout;
use prost::Message;
use sha2::{Digest, Sha256};

use super::routes::QueueContext;
use crate::db::identity::actors;
use crate::db::jobs::{self, Job, JobKind};
use crate::db::repositories::merge_queue::{
    Candidate, CandidateCheck, Entry, Landing, Member, Purpose,
};
use crate::db::repositories::revisions::{self, Revision};
use crate::db::repositories::{changes, merge_checks};
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::kinds::{cleanup, poll_pr};
use crate::services::jobs::spec::{self, Commands};
use crate::services::jobs::start;
use crate::services::revisions::landing::branches_to_delete;
use crate::services::revisions::messages::{merge_message, trailers};
use crate::services::revisions::stack::{self, Stack};
use crate::services::workspace_names;
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

/// A batch ends where its entries, which have commit messages, reach this size.
const MAX_BATCH_BYTES: usize = 512 * 1024;

struct BatchEntry<'a> {
    entry: &'a Entry,
    task: Task,
    agent: ActorId,
    landing: Landing,
    spec: wire::CandidateEntry,
}

/// Entries that share a check, read once for all the candidates that are prefixes of them.
pub struct Batch<'a> {
    context: &'a QueueContext,
    entries: Vec<BatchEntry<'a>>,
    /// Whether it is one entry for [`super::routes::Route::Single`].
    is_single: bool,
}

impl<'a> Batch<'a> {
    pub fn load(
        db: &Db,
        context: &'a QueueContext,
        members: Vec<&'a Entry>,
        is_single: bool,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        let mut bytes = 0;
        // The index of the entry that lands each task.
        let mut landed_by = HashMap::<TaskId, u32>::new();
        for (index, entry) in (0..).zip(members) {
            // Applying it again would bring back what the task that builds on it has removed.
            if landed_by.contains_key(&entry.task) {
                break;
            }
            let loaded = load_entry(db, context, entry, &landed_by)?;
            bytes += loaded.spec.encoded_len();
            if index > 0 && bytes > MAX_BATCH_BYTES {
                break;
            }
            let included = loaded.landing.included.iter().map(|revision| revision.task);
            for task in included.chain([entry.task]) {
                landed_by.entry(task).or_insert(index);
            }
            entries.push(loaded);
        }
        Ok(Self {
            context,
            entries,
            is_single,
        })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Starts the candidate that has the first `length` entries. Its job belongs to the last.
    pub fn start(&self, tx: &Tx, length: usize, worker: WorkerId, purpose: Purpose) -> Result<()> {
        let QueueContext {
            queue, settings, ..
        } = self.context;
        let entries = &self.entries[..length];
        let last = &entries[length - 1];
        let worker: Worker = tx.get(worker)?;
        let member = |loaded: &BatchEntry| Member {
            entry: loaded.entry.id,
            task: loaded.task.id,
            landing: loaded.landing.clone(),
        };
        let candidate = Candidate {
            queue: queue.id,
            purpose,
            members: entries.iter().map(member).collect(),
            is_home: entries.iter().any(|loaded| loaded.entry.home == worker.id),
            check: self.check(last.entry),
            settings: self.context.candidate_settings(last.entry),
        };

        let folder = find_free_folder(tx, self.context, worker.id, last.entry.is_sandboxed)?;
        let repository = spec::repository(tx, settings, &worker, Some(&last.task))?
            .ok_or_else(|| Error::internal("a candidate has no repository"))?;
        let work = if settings.pull_requests {
            open_pull_request(tx, self.context, repository, last)?
        } else {
            // The project's merges share their folders, so those belong to no task.
            cleanup::record_folder_use(tx, &worker, queue.project, None, &folder)?;
            self.merge_spec(tx, repository, entries, &candidate)?
        };
        let job = Job {
            task: Some(last.task.id),
            faults: queue.faults,
            candidate: Some(Json(candidate)),
            ..Job::new(
                tx,
                queue.org,
                JobKind::Merge,
                worker.id,
                queue.project,
                folder,
            )
        };
        jobs::insert(tx, &job)?;
        start::send(tx, &job, work)?;
        // The others follow as the write's budget allows.
        tasks::set_merge_state(
            tx,
            Initiator::System,
            last.task.id,
            Some(MergeState::Merging),
        )
    }

    fn check(&self, entry: &Entry) -> Option<CandidateCheck> {
        let command = self.context.check_of(entry).filter(|_| !self.is_single)?;
        let settings = &self.context.settings;
        let inputs = serde_json::json!([
            command,
            settings.repo,
            settings.setup,
            settings.directory,
            entry.is_sandboxed,
            entry.is_untrusted,
        ]);
        Some(CandidateCheck {
            command: command.to_owned(),
            fingerprint: hex::encode(&Sha256::digest(inputs.to_string())[..16]),
        })
    }

    fn merge_spec(
        &self,
        db: &Db,
        repository: wire::Repository,
        entries: &[BatchEntry],
        candidate: &Candidate,
    ) -> Result<Work> {
        let settings = &self.context.settings;
        let last = &entries[entries.len() - 1];
        let commands = Commands::new(db, settings, Some(&last.task), Some(last.agent))?;
        let checkout = Checkout::Disposable(wire::Disposable {
            commit: last.landing.commit.clone().filter(|_| self.is_single),
            discard: true,
        });
        let workspace = spec::workspace(db, &commands, repository, checkout, last.agent)?;
        let mut check = commands.script(settings.check_command_for(&last.task));
        let strategy = match settings.merge_strategy {
            MergeStrategy::Merge => Strategy::Merge,
            MergeStrategy::Squash => Strategy::Squash,
            MergeStrategy::Rebase => Strategy::Rebase,
        };
        if self.is_single {
            let entry = last.spec.clone();
            return Ok(Work::Merge(wire::Merge {
                workspace: Some(workspace),
                check,
                strategy: strategy.into(),
                message: entry.message,
                excluded: entry.excluded,
                branch: entry.branch,
                trailers: entry.trailers,
                keep_message: entry.keep_message,
                delete_branches: entry.delete_branches,
            }));
        }

        if let Some(check) = &mut check {
            let keys: Vec<_> = entries.iter().map(|loaded| loaded.task.key()).collect();
            check
                .variables
                .insert("BELAY_TASKS".to_owned(), keys.join(" "));
        }
        let passed_trees = match &candidate.check {
            Some(check) => {
                merge_checks::list_passed_trees(db, settings.project, &check.fingerprint)?
            }
            None => Vec::new(),
        };
        Ok(Work::Candidate(wire::Candidate {
            workspace: Some(workspace),
            check,
            strategy: strategy.into(),
            entries: entries.iter().map(|loaded| loaded.spec.clone()).collect(),
            passed_trees,
            checks_once: candidate.purpose != Purpose::Round,
            checks_alone: candidate.purpose == Purpose::ConfirmAlone,
        }))
    }
}

fn load_entry<'a>(
    db: &Db,
    context: &QueueContext,
    entry: &'a Entry,
    landed_by: &HashMap<TaskId, u32>,
) -> Result<BatchEntry<'a>> {
    let settings = &context.settings;
    let task: Task = db.get(entry.task)?;
    let changes = changes::find(db, task.id)?
        .ok_or_else(|| Error::internal("a queued task has no changes"))?;
    let stack = match revisions::find_current(db, task.id)? {
        Some(revision) => {
            stack::resolve_after(db, &revision, |task| landed_by.contains_key(&task))?
        }
        None => Stack::default(),
    };
    let mut all_trailers = trailers(db, &task, changes.agent)?.to_vec();
    for included in &stack.included {
        all_trailers.extend(trailers(db, &db.get(included.task)?, included.agent)?);
    }
    let landing = Landing {
        commit: changes.submitted_commit.clone(),
        included: stack.included.iter().map(Revision::key).collect(),
    };
    let spec = wire::CandidateEntry {
        commit: changes.submitted_commit.clone().unwrap_or_default(),
        author: actors::name(db, changes.agent)?,
        message: merge_message(&task, &changes, settings.merge_strategy),
        keep_message: changes.merge_message.is_some(),
        trailers: all_trailers,
        delete_branches: branches_to_delete(db, settings, &task, &stack)?,
        needs: stack.follows.iter().map(|task| landed_by[task]).collect(),
        excluded: stack.excluded_commits,
        branch: changes.branch,
    };
    Ok(BatchEntry {
        entry,
        task,
        agent: changes.agent,
        landing,
        spec,
    })
}

/// The lowest numbers are used most, so their set-up is most often still current.
fn find_free_folder(
    db: &Db,
    context: &QueueContext,
    worker: WorkerId,
    sandboxed: bool,
) -> Result<String> {
    let mut number = 1;
    loop {
        let folder = workspace_names::merge_folder(context.queue.project, sandboxed, number);
        if jobs::find_started_in_folder(db, worker, &folder)?.is_none() {
            return Ok(folder);
        }
        number += 1;
    }
}

/// Also records what the pull request lands, for the poll that finds it merged.
fn open_pull_request(
    tx: &Tx,
    context: &QueueContext,
    repository: wire::Repository,
    loaded: &BatchEntry,
) -> Result<Work> {
    changes::update(tx, Initiator::System, &loaded.task, |changes| {
        changes.merging_commit = loaded.landing.commit.clone();
        changes.merging_with = Json(loaded.landing.included.clone());
    })?;
    let poll = poll_pr::pull_request_spec(tx, &context.settings, repository, loaded.task.clone())?;
    Ok(Work::PullRequest(wire::PullRequest { open: true, ..poll }))
}
