//! Moves queues forward: applies outcomes to tasks, asks the planner, and starts its candidates.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use belay_protocol::api::{MergeState, WorkerStatus};
use belay_protocol::ids::{ProjectId, TaskId, WorkerId};
use belay_protocol::time::Time;

use super::candidates::Batch;
use super::planner::{self, Snapshot, Step};
use super::routes::{QueueContext, Route};
use super::{entries, results};
use crate::Result;
use crate::db::jobs::{Job, JobState};
use crate::db::repositories::merge_queue::{
    self, Entry, Landing, Outcome, Planning, Purpose, Queue, Standing,
};
use crate::db::tasks;
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::admission;
use crate::services::jobs::queue as job_queue;
use crate::services::spending::org_pause;
use crate::store::{Db, Tx};

const MAX_BATCH: usize = 100;
const MAX_CANDIDATES_PER_ROUND: usize = 8;

/// Advances the queues of a worker's organization that have changed, or that may be waiting for
/// this worker. It is part of dispatch, so a candidate takes a free slot before a run can.
pub fn advance_queues(tx: &Tx, worker: &Worker) -> Result<()> {
    for queue in merge_queue::list_unsettled(tx, worker.org)? {
        let may_be_awaited =
            worker.status == WorkerStatus::Online && admission::no_free_slot(tx, worker)?.is_none();
        if queue.planning == Planning::Changed || may_be_awaited {
            advance(tx, queue.id, worker.id)?;
        }
    }
    Ok(())
}

/// Gives every worker another chance, because a person may have fixed what it failed at.
pub fn handle_project_change(tx: &Tx, project: ProjectId) -> Result<()> {
    for queue in merge_queue::list_for_project(tx, project)? {
        merge_queue::forget_history(tx, queue.id)?;
        merge_queue::request_planning(tx, queue.id)?;
    }
    Ok(())
}

/// A write that runs out of budget leaves the queue as it is, and the dispatch that it requests for
/// `dispatched` continues in a later write.
fn advance(tx: &Tx, id: i64, dispatched: WorkerId) -> Result<()> {
    loop {
        if tx.is_over_budget() {
            tx.request_dispatch(dispatched);
            return Ok(());
        }
        if !results::apply_next_outcome(tx, id)? {
            let context = QueueContext::load(tx, tx.get(id)?)?;
            let front = Front::load(tx, &context, tx.now)?;
            if !tidy(tx, &context, &front)? && !take_step(tx, &context, &front)? {
                return finish(tx, &context, &front);
            }
        }
        merge_queue::set_planning(tx, id, Planning::Changed)?;
        tx.run_reactions_without_dispatch()?;
    }
}

/// The entries at the front of a queue, each with its route.
pub(super) struct Front {
    pub entries: Vec<Entry>,
    pub routes: Vec<Route>,
    /// The index of each entry's group, unless it cannot be tested now.
    pub group_of: Vec<Option<usize>>,
    pub groups: Vec<Group>,
    /// For each entry, the entries ahead whose stacks share a task with its own.
    follows: Vec<Vec<usize>>,
}

/// What entries must have in common to share a candidate.
#[derive(PartialEq, Eq)]
pub(super) struct Group {
    check: Option<String>,
    is_sandboxed: bool,
    is_untrusted: bool,
    workers: Vec<WorkerId>,
    pub max_batch: usize,
}

impl Front {
    pub fn load(db: &Db, context: &QueueContext, now: Time) -> Result<Self> {
        let mut front = Self {
            entries: merge_queue::list_front(db, context.queue.id)?,
            routes: Vec::new(),
            group_of: Vec::new(),
            groups: Vec::new(),
            follows: Vec::new(),
        };
        let is_batching = context.settings.merge_batching && !context.queue.was_refused;
        let candidates = context.live_jobs(now).filter_map(Job::candidate);
        let under_test: Vec<(_, HashSet<TaskId>)> = candidates
            .map(|candidate| (candidate, candidate.included_tasks().collect()))
            .collect();
        let mut last_with_task = HashMap::<TaskId, usize>::new();
        for (own, entry) in front.entries.iter().enumerate() {
            let follows: Vec<usize> = entry
                .stack()
                .filter_map(|task| last_with_task.insert(task, own))
                .collect();
            // Two candidates must not both land a task, because the second would apply it again.
            let is_held = follows.iter().any(|ahead| front.group_of[*ahead].is_none())
                || under_test.iter().any(|(candidate, included)| {
                    entry.stack().any(|task| included.contains(&task))
                        && !candidate.contains(entry.id)
                });
            let route = context.route(db, entry)?;
            let group = |workers, max_batch| Group {
                check: context.check_of(entry).map(str::to_owned),
                is_sandboxed: entry.is_sandboxed,
                is_untrusted: entry.is_untrusted,
                workers,
                max_batch,
            };
            let group = match &route {
                Route::Batch(workers) if is_batching && !entry.asked_for_host => {
                    Some(group(workers.clone(), MAX_BATCH))
                }
                Route::Batch(workers) => Some(group(workers.clone(), 1)),
                Route::Single => Some(group(vec![entry.home], 1)),
                Route::Lacks(..) | Route::Waits(_) | Route::Impossible(_) => None,
            };
            let index = group.filter(|_| !is_held).map(|group| {
                let known = front.groups.iter().position(|known| *known == group);
                known.unwrap_or_else(|| {
                    front.groups.push(group);
                    front.groups.len() - 1
                })
            });
            front.group_of.push(index);
            front.routes.push(route);
            front.follows.push(follows);
        }
        Ok(front)
    }

    fn workers_of(&self, index: usize) -> &[WorkerId] {
        match self.group_of[index] {
            Some(group) => &self.groups[group].workers,
            None => &[],
        }
    }

    /// Another worker may fail a check for its own reasons, so a suspect goes home if it can.
    fn confirming_workers(&self, index: usize) -> &[WorkerId] {
        let home = &self.entries[index].home;
        match self.workers_of(index) {
            workers if workers.contains(home) => std::slice::from_ref(home),
            workers => workers,
        }
    }
}

fn is_in(job: &Job, entry: &Entry) -> bool {
    job.candidate().is_some_and(|own| own.contains(entry.id))
}

/// Whether a job has nothing left to land, or would land it under settings that have changed.
fn is_obsolete(db: &Db, context: &QueueContext, front: &Front, job: &Job) -> Result<bool> {
    let Some(candidate) = job.candidate() else {
        return Ok(false);
    };
    let entries = front.entries.iter();
    let mut remaining = entries.filter(|entry| is_in(job, entry)).peekable();
    if remaining.peek().is_none() && merge_queue::list_remaining(db, candidate)?.is_empty() {
        return Ok(true);
    }
    let has_other_settings = candidate.settings.is_some()
        && remaining.any(|entry| context.candidate_settings(entry) != candidate.settings);
    Ok(has_other_settings || (candidate.members.len() > 1 && !context.settings.merge_batching))
}

/// Handles whatever the planner should not see. Returns whether it has changed anything.
fn tidy(tx: &Tx, context: &QueueContext, front: &Front) -> Result<bool> {
    let mut has_changed = false;
    for job in &context.jobs {
        if job.state != JobState::Stopping && is_obsolete(tx, context, front, job)? {
            job_queue::cancel(tx, job)?;
            has_changed = true;
        }
    }
    for (entry, route) in front.entries.iter().zip(&front.routes) {
        let base = (entry.own_base.as_ref())
            .or(context.settings.base.as_ref())
            .or(entry.first_base.as_ref());
        let is_under_test = || context.live_jobs(tx.now).any(|job| is_in(job, entry));
        if base != context.queue.base.as_ref() {
            entries::sync_entry(tx, &tx.get(entry.task)?)?;
        } else if let Route::Impossible(reason) = route
            && !is_under_test()
        {
            entries::withdraw(tx, entry)?;
            let landing = Landing {
                commit: None,
                included: Vec::new(),
            };
            let outcome = Outcome::Blocked(reason.clone());
            merge_queue::insert_outcome(tx, entry.queue, entry.task, &landing, &outcome)?;
        } else if entry.merge_state == Some(MergeState::Queued) && is_under_test() {
            let merging = Some(MergeState::Merging);
            tasks::set_merge_state(tx, Initiator::System, entry.task, merging)?;
        } else {
            continue;
        }
        has_changed = true;
        tx.run_reactions_without_dispatch()?;
        if tx.is_over_budget() {
            break;
        }
    }
    Ok(has_changed)
}

/// The free slots of each worker that any entry could use.
type FreeSlots = BTreeMap<WorkerId, usize>;

/// Carries out the planner's next step. Returns whether there was one.
fn take_step(tx: &Tx, context: &QueueContext, front: &Front) -> Result<bool> {
    let queue = &context.queue;
    // A user who pauses the organization expects the base branch to stop changing too.
    if org_pause::blocked_reason(tx, queue.org)?.is_some()
        || timers::due_at(tx, Timer::MergeRetry(queue.id))?.is_some()
    {
        return Ok(false);
    }
    let usable: BTreeSet<_> = front
        .groups
        .iter()
        .flat_map(|group| &group.workers)
        .collect();
    let mut free = FreeSlots::new();
    for worker in usable {
        free.insert(*worker, context.free_slots(tx, *worker)?);
    }
    let Some(step) = planner::plan(&snapshot(tx, context, front, &free)) else {
        return Ok(false);
    };
    let (batch, lengths, purpose) = match step {
        Step::Suspect(index) => return mark_suspect(tx, queue, &front.entries[index]),
        Step::Confirm(index) if front.entries[index].confirmations > 1 => {
            (vec![index], vec![1], Purpose::Confirm)
        }
        Step::Confirm(index) => (vec![index], vec![1], Purpose::ConfirmAlone),
        Step::Test { batch, lengths } => (batch, lengths, Purpose::Round),
    };

    let first = batch[0];
    let workers = match purpose {
        Purpose::Round => front.workers_of(first),
        Purpose::Confirm | Purpose::ConfirmAlone => front.confirming_workers(first),
    };
    let members = batch[..lengths[0]].iter();
    let members: Vec<&Entry> = members.map(|index| &front.entries[*index]).collect();
    let is_single = matches!(front.routes[first], Route::Single);
    let batch = Batch::load(tx, context, members, is_single)?;
    let mut load = HashMap::<WorkerId, usize>::new();
    for job in context.live_jobs(tx.now) {
        *load.entry(job.worker).or_default() += 1;
    }
    let mut started = Vec::new();
    for length in lengths {
        let length = length.min(batch.len());
        let usable = workers.iter().filter(|worker| free[*worker] > 0);
        let is_away = |worker: &WorkerId| *worker != front.entries[first].home;
        let best = usable.min_by_key(|worker| (load.get(*worker).copied(), is_away(worker)));
        if let Some(&worker) = best
            && !started.contains(&length)
        {
            batch.start(tx, length, worker, purpose)?;
            free.entry(worker).and_modify(|slots| *slots -= 1);
            *load.entry(worker).or_default() += 1;
            started.push(length);
        }
    }
    Ok(!started.is_empty())
}

fn snapshot(tx: &Tx, context: &QueueContext, front: &Front, free: &FreeSlots) -> Snapshot {
    let mut round = Vec::new();
    let mut being_confirmed = Vec::new();
    for job in context.live_jobs(tx.now) {
        let indexes = 0..front.entries.len();
        let remaining = indexes.filter(|index| is_in(job, &front.entries[*index]));
        match job.candidate().map(|candidate| candidate.purpose) {
            Some(Purpose::Round) => round.push(remaining.collect()),
            _ => being_confirmed.extend(remaining),
        }
    }
    let entry = |(index, entry): (usize, &Entry)| planner::Entry {
        group: front.group_of[index],
        standing: entry.standing,
        can_confirm: !being_confirmed.contains(&index)
            && (front.confirming_workers(index).iter()).any(|worker| free[worker] > 0),
        was_cleared: entry.was_cleared,
        follows: front.follows[index].clone(),
    };
    let group = |group: &Group| {
        // Without a check, a shorter prefix shows nothing.
        let limit = match group.check {
            Some(_) => MAX_CANDIDATES_PER_ROUND,
            None => 1,
        };
        let limit = limit.saturating_sub(round.len());
        let slots = group.workers.iter().map(|worker| free[worker]);
        planner::Group {
            max_batch: group.max_batch,
            free_slots: slots.clone().sum::<usize>().min(limit),
            free_workers: slots.filter(|slots| *slots > 0).count().min(limit),
        }
    };
    Snapshot {
        entries: front.entries.iter().enumerate().map(entry).collect(),
        groups: front.groups.iter().map(group).collect(),
        round,
        is_batching: context.settings.merge_batching,
        landed: context.queue.landed,
        suspects: context.queue.suspects,
    }
}

fn mark_suspect(tx: &Tx, queue: &Queue, entry: &Entry) -> Result<bool> {
    let suspect = Entry {
        standing: Standing::Suspect,
        ..entry.clone()
    };
    merge_queue::save_entry(tx, &suspect)?;
    merge_queue::forget_failures(tx, queue.id)?;
    let queue = Queue {
        suspects: queue.suspects + 1,
        ..queue.clone()
    };
    merge_queue::save(tx, &queue)?;
    Ok(true)
}

/// Records when the queue must be planned next, or deletes it.
fn finish(tx: &Tx, context: &QueueContext, front: &Front) -> Result<()> {
    let queue = &context.queue;
    if queue.planning == Planning::Changed {
        merge_queue::publish_changed(tx, queue.project)?;
        let deadlines = context
            .live_jobs(tx.now)
            .flat_map(|job| context.lost_at(job));
        if let Some(first) = deadlines.min() {
            timers::set(tx, Timer::MergeFailover(queue.id), first)?;
        }
        // A stopped job on a lost worker may keep an empty queue for long.
        if front.entries.is_empty() {
            merge_queue::forget_history(tx, queue.id)?;
        }
        // What waits for the capabilities of these workers may have changed.
        for entry in &front.entries {
            tx.request_dispatch(entry.home);
        }
    }
    if front.entries.is_empty() && context.jobs.is_empty() {
        return merge_queue::delete(tx, queue.id);
    }
    let is_in_round = |job: &Job| {
        job.candidate()
            .is_some_and(|own| own.purpose == Purpose::Round)
    };
    let has_round = context.live_jobs(tx.now).any(is_in_round);
    let waits_for_worker = |(entry, group): (&Entry, &Option<usize>)| {
        let waits_for_round = has_round && group.is_some() && entry.standing != Standing::Suspect;
        !waits_for_round && !context.live_jobs(tx.now).any(|job| is_in(job, entry))
    };
    let planning = if front
        .entries
        .iter()
        .zip(&front.group_of)
        .any(waits_for_worker)
    {
        Planning::Blocked
    } else {
        Planning::Settled
    };
    merge_queue::set_planning(tx, queue.id, planning)
}
