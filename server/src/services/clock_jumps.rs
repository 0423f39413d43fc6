//! Notices that the wall clock has jumped, and corrects what was computed from its earlier readings.
//!
//! A jump forward looks the same as an outage or a suspended machine, so timers treat it as time
//! that has passed. Only deletions wait, because they cannot be undone.

use std::time::Duration;

use belay_protocol::api::ExecutionStatus;
use belay_protocol::ids;
use belay_protocol::time::Time;

use crate::Result;
use crate::db::clock::{self, MAX_READING_INTERVAL, deadlines};
use crate::db::schedules::{self, Schedule, executions};
use crate::db::timers::{self, Timer};
use crate::db::workers;
use crate::store::{Db, Tx};

/// A smaller step back is an ordinary adjustment of the clock.
pub const TOLERANCE: Duration = Duration::from_secs(1);
/// As in cron, a jump back of up to this size does not repeat a schedule's last execution.
const MAX_SMALL_JUMP: Duration = Duration::from_hours(3);

/// Call it at the server's start, before any id is created.
pub fn reconcile_at_start(tx: &Tx) -> Result<()> {
    // Queues are ordered by id, so new ids must sort after those that a later clock gave out.
    if let Some(clock) = clock::find(tx)?
        && clock.highest_at > tx.now
    {
        let after_all_ids = clock.highest_at + MAX_READING_INTERVAL;
        ids::continue_after(after_all_ids);
        clock::set_highest(tx, after_all_ids)?;
    }
    reconcile(tx)?;
    reschedule_all(tx, Duration::ZERO)
}

/// Compares the clock with its last stored reading, handles a jump, and stores the new reading.
pub fn reconcile(tx: &Tx) -> Result<()> {
    let read_at = clock::find(tx)?.map_or(tx.now, |clock| clock.read_at);
    let backward = read_at.since(tx.now);
    let forward = tx.now.since(read_at);
    if backward > TOLERANCE {
        tracing::warn!("the clock was set back, from {read_at} to {}", tx.now);
        handle_jump_back(tx, backward)?;
    }
    if forward <= MAX_READING_INTERVAL {
        return clock::record_reading(tx, forward);
    }
    clock::record_gap(tx, forward)?;
    for (timer, due_at) in timers::undo_move_back(tx, forward)? {
        follow_moved_timer(tx, timer, due_at)?;
    }
    clock::record_reading(tx, Duration::ZERO)
}

/// Handles a clock that was set back by at least `jump`. Repeating it changes nothing.
pub fn handle_jump_back(tx: &Tx, jump: Duration) -> Result<()> {
    for (timer, due_at) in timers::move_back(tx, jump)? {
        follow_moved_timer(tx, timer, due_at)?;
    }
    deadlines::clamp_passed_times(tx)?;
    reschedule_all(tx, jump)?;
    for worker in workers::list_online(tx)? {
        tx.request_dispatch(worker.id);
    }
    Ok(())
}

fn follow_moved_timer(tx: &Tx, timer: Timer, due_at: Time) -> Result<()> {
    match timer {
        // The date may have changed, and budgets with it.
        Timer::NewDay(_) => timers::set(tx, timer, tx.now),
        _ => deadlines::copy_from_timer(tx, timer, due_at),
    }
}

fn reschedule_all(tx: &Tx, jump: Duration) -> Result<()> {
    for schedule in schedules::list_unpaused(tx)? {
        if let Some(next_at) = earlier_execution(tx, &schedule, tx.now, jump)? {
            schedules::set_next_at(tx, schedule.id, Some(next_at))?;
        }
    }
    Ok(())
}

/// The next execution by the present clock, if the schedule would otherwise miss it.
fn earlier_execution(
    db: &Db,
    schedule: &Schedule,
    now: Time,
    jump: Duration,
) -> Result<Option<Time>> {
    let Ok(timetable) = schedule.timetable() else {
        return Ok(None);
    };
    let Some(first) = timetable.next_after(now) else {
        return Ok(None);
    };
    let would_miss_it = match schedule.next_at {
        Some(next_at) if jump > MAX_SMALL_JUMP => first < next_at,
        Some(next_at) => timetable
            .next_after(first)
            .is_some_and(|second| second < next_at),
        None if schedule.cron.is_some() => true,
        // A one-time schedule gets its turn again only if the wrong clock made it skip that turn.
        None => executions::find_latest(db, schedule.id.0)?
            .is_some_and(|latest| latest.outcome == ExecutionStatus::Skipped && latest.at > now),
    };
    Ok(would_miss_it.then_some(first))
}
