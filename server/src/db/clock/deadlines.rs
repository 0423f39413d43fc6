//! Corrects the stored times that work waits for, after the clock has jumped.
//!
//! These statements change only times, and never a state, so they are kept together here and not
//! with each table's other writes. A new column that work waits for needs a statement here, unless
//! the work waits only for a timer.

use belay_protocol::ids::{JobId, RepositoryPauseId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::events;
use crate::db::notifications::queue;
use crate::db::timers::{self, Timer};
use crate::store::Tx;

/// Copies a timer's new due time to the record that shows it.
pub fn copy_from_timer(tx: &Tx, timer: Timer, due_at: Time) -> Result<()> {
    match timer {
        Timer::ReleaseHold(item) => tx.execute(
            "UPDATE work_items SET hold_until = ? WHERE id = ? AND hold_until IS NOT NULL",
            &[&due_at, &item],
        )?,
        Timer::ProviderPause(pause) => tx.execute(
            "UPDATE provider_pauses
             SET resets_at = resets_at + ?1 - until, since = since + ?1 - until, until = ?1
             WHERE id = ?2 AND until IS NOT NULL",
            &[&due_at, &pause],
        )?,
        Timer::RepositoryPause(pause) => tx.execute(
            "UPDATE repository_pauses SET since = since + ?1 - until, until = ?1 WHERE id = ?2",
            &[&due_at, &pause],
        )?,
        Timer::Job(job) => tx.execute(
            "UPDATE jobs SET due_at = ? WHERE id = ? AND due_at IS NOT NULL",
            &[&due_at, &job],
        )?,
        Timer::AgentReminder(reminder) => tx.execute(
            "UPDATE reminders SET at = ? WHERE id = ?",
            &[&due_at, &reminder],
        )?,
        _ => 0,
    };
    Ok(())
}

/// Sets the times that had passed, and now lie in the future again, to the present.
pub fn clamp_passed_times(tx: &Tx) -> Result<()> {
    // Without a timer, a job or a pause was already due.
    for job in tx.values::<JobId>("SELECT id FROM jobs WHERE due_at > ?", &[&tx.now])? {
        clamp_unless_timer_is_set(tx, Timer::Job(job))?;
    }
    let sql = "SELECT id FROM repository_pauses WHERE until > ?";
    for pause in tx.values::<RepositoryPauseId>(sql, &[&tx.now])? {
        clamp_unless_timer_is_set(tx, Timer::RepositoryPause(pause))?;
    }

    for sql in [
        "UPDATE workers SET status_since = ?1 WHERE status_since > ?1",
        "UPDATE provider_pauses SET since = ?1 WHERE since > ?1",
        "UPDATE repository_pauses SET since = ?1 WHERE since > ?1",
        "UPDATE password_tries SET at = ?1 WHERE at > ?1",
        "UPDATE notifications SET tried_at = ?1 WHERE tried_at > ?1",
        // These two are short delays, and an early attempt does no harm.
        "UPDATE notifications SET due_at = ?1 WHERE state = 'pending' AND due_at > ?1",
        "UPDATE cursors SET retry_at = ?1 WHERE retry_at > ?1",
    ] {
        tx.execute(sql, &[&tx.now])?;
    }
    tx.wake(queue::TOPIC);
    tx.wake(events::OUTBOX_TOPIC);
    Ok(())
}

fn clamp_unless_timer_is_set(tx: &Tx, timer: Timer) -> Result<()> {
    if timers::due_at(tx, timer)?.is_some() {
        return Ok(());
    }
    copy_from_timer(tx, timer, tx.now)
}
