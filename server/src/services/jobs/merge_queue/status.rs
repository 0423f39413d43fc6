//! Says what each entry of a queue waits for, and for how long.

use std::collections::HashMap;

use belay_protocol::api::{MergeEntryState, Waiting, WaitingReason};
use belay_protocol::ids::TaskId;

use super::advance::Front;
use super::routes::{QueueContext, Route};
use crate::Result;
use crate::db::jobs::Job;
use crate::db::repositories::merge_queue::{self, Entry, Queue, Standing};
use crate::db::tasks;
use crate::db::timers::{self, Timer};
use crate::services::admission;
use crate::services::jobs::watchdog;
use crate::services::spending::org_pause;
use crate::services::wait_reason::{self, waiting};
use crate::store::{self, Db};

pub struct QueueStatus {
    pub entries: Vec<EntryStatus>,
    /// The candidates whose results the queue waits for.
    pub jobs: Vec<Job>,
}

pub struct EntryStatus {
    pub entry: Entry,
    pub state: MergeEntryState,
    pub waiting: Option<Waiting>,
    pub expected_wait_seconds: Option<u32>,
}

/// `check_seconds` is the time that a candidate usually takes.
pub fn describe(db: &Db, queue: Queue, check_seconds: Option<u32>) -> Result<QueueStatus> {
    let now = store::now();
    let context = QueueContext::load(db, queue)?;
    let front = Front::load(db, &context, now)?;
    let typical = check_seconds.unwrap_or_default();
    let seconds_left = |job: &Job| {
        let elapsed = now.since(job.due_at.unwrap_or(now)).as_secs();
        typical.saturating_sub(elapsed as u32).max(1)
    };
    let mut busy_seconds = context.live_jobs(now).map(seconds_left).max().unwrap_or(0);
    // For each group: the room in its last batch, and when that batch ends.
    let mut batches = HashMap::<usize, (usize, u32)>::new();

    let mut entries = Vec::new();
    for (index, entry) in front.entries.iter().enumerate() {
        let waiting = wait_reason(db, &context, entry, &front.routes[index])?;
        let own_job = candidates_of(&context, entry).map(seconds_left).min();
        let is_moving = waiting.as_ref().is_none_or(|waiting| {
            matches!(
                waiting.reason,
                WaitingReason::MergeQueue | WaitingReason::NoOutput
            )
        });
        let seconds = match (own_job, front.group_of[index]) {
            (None, Some(group)) => {
                let (room, ends_after) = batches.entry(group).or_default();
                if *room == 0 {
                    busy_seconds += typical;
                    (*room, *ends_after) = (front.groups[group].max_batch, busy_seconds);
                }
                *room -= 1;
                Some(*ends_after)
            }
            _ => own_job,
        };
        entries.push(EntryStatus {
            entry: entry.clone(),
            state: match (entry.standing, own_job) {
                (Standing::Suspect, _) => MergeEntryState::Suspect,
                (_, Some(_)) => MergeEntryState::Testing,
                (_, None) => MergeEntryState::Waiting,
            },
            waiting,
            expected_wait_seconds: seconds.filter(|_| is_moving && check_seconds.is_some()),
        });
    }
    Ok(QueueStatus {
        entries,
        jobs: context.live_jobs(now).cloned().collect(),
    })
}

/// Why a task in a merge queue is not making progress.
pub fn task_wait_reason(db: &Db, task: TaskId) -> Result<Option<Waiting>> {
    let Some(entry) = merge_queue::find_entry(db, task)? else {
        return Ok(None);
    };
    let context = QueueContext::load(db, db.get(entry.queue)?)?;
    wait_reason(db, &context, &entry, &context.route(db, &entry)?)
}

fn candidates_of<'a>(context: &'a QueueContext, entry: &Entry) -> impl Iterator<Item = &'a Job> {
    let id = entry.id;
    let jobs = context.live_jobs(store::now());
    jobs.filter(move |job| job.candidate().is_some_and(|own| own.contains(id)))
}

fn wait_reason(
    db: &Db,
    context: &QueueContext,
    entry: &Entry,
    route: &Route,
) -> Result<Option<Waiting>> {
    let queue = &context.queue;
    let own_job = candidates_of(context, entry).min_by_key(|job| context.lost_at(job));
    if let Some(job) = own_job
        && let Some(worker) = context.worker(job.worker)
    {
        return match wait_reason::offline(worker) {
            Some(offline) => Ok(Some(offline)),
            None => watchdog::wait_reason(db, job, worker),
        };
    }
    let workers = match route {
        Route::Waits(reason) => return Ok(Some(reason.clone())),
        Route::Lacks(_, reason) => return Ok(reason.clone()),
        Route::Batch(workers) => &workers[..],
        Route::Single | Route::Impossible(_) => std::slice::from_ref(&entry.home),
    };
    if let Some(paused) = org_pause::blocked_reason(db, queue.org)? {
        return Ok(Some(paused));
    }
    if let Some(due_at) = timers::due_at(db, Timer::MergeRetry(queue.id))? {
        return Ok(wait_reason::retry_at(WaitingReason::Retry, due_at));
    }

    let is_suspect = entry.standing == Standing::Suspect;
    let is_idle = context.live_jobs(store::now()).next().is_none();
    if is_idle || is_suspect {
        let is_home_usable = workers.contains(&entry.home);
        let worker = if is_home_usable {
            entry.home
        } else {
            workers[0]
        };
        if let Some(full) = admission::no_free_slot(db, &db.get(worker)?)? {
            return Ok(Some(full));
        }
    }
    let first = merge_queue::find_first_other(db, entry)?;
    let key = first.as_ref().map(|first| tasks::key(first.number));
    let is_ahead = |first: &Entry| (first.position, first.id) < (entry.position, entry.id);
    let detail = match &key {
        _ if is_suspect => "It seems to fail the check, and waits to be checked again.".to_owned(),
        Some(key) if first.as_ref().is_some_and(is_ahead) => {
            format!("Waiting for {key} to be merged first.")
        }
        _ => "It is next in the merge queue, once the running checks have ended.".to_owned(),
    };
    let on = key.filter(|_| first.as_ref().is_some_and(is_ahead));
    Ok(waiting(WaitingReason::MergeQueue, on.as_deref(), detail))
}
