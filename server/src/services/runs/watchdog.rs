//! Detects stalled work and reports it to a person.
//!
//! Deadlines count the time for which a worker's stream shows it to be up, and not clock time. So
//! no deadline passes while the worker sleeps or is disconnected, or while the server is down.

use std::time::Duration;

use belay_protocol::api::{InboxItemKind, TaskState};
use belay_protocol::ids::WorkerId;
use belay_protocol::time::Time;
use belay_protocol::worker::HEARTBEAT_INTERVAL;

use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::{self, InboxItem};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::db::{agents, approvals, watchdog};
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

/// Less uptime than this is not worth a database write.
const MIN_COUNTED_SECONDS: u64 = 2;

/// Measures a worker's uptime from the frames on one stream.
#[derive(Default)]
pub struct UptimeCounter {
    last_frame: Option<Time>,
    uncounted: Duration,
}

impl UptimeCounter {
    /// Records a frame. Returns the whole seconds of uptime to count, once there are enough.
    pub fn record_frame(&mut self, now: Time) -> Option<u32> {
        if let Some(last_frame) = self.last_frame.replace(now) {
            let gap = now.since(last_frame);
            // A longer gap means that the worker or the server was asleep.
            if gap <= HEARTBEAT_INTERVAL * 3 / 2 {
                self.uncounted += gap;
            }
        }
        let seconds = self.uncounted.as_secs();
        if seconds < MIN_COUNTED_SECONDS {
            return None;
        }
        self.uncounted -= Duration::from_secs(seconds);
        seconds.try_into().ok()
    }
}

/// Whether a worker has a live run or a starting agent. An idle worker needs no database write.
pub fn has_deadlines(db: &Db, worker: WorkerId) -> Result<bool> {
    Ok(runs::count_live_on_worker(db, worker)? > 0
        || !agents::list_starting_on_worker(db, worker)?.is_empty())
}

/// Counts a worker's uptime against the deadlines of its agents, runs and tasks.
pub fn count_uptime(tx: &Tx, worker: &Worker, seconds: u32) -> Result<()> {
    let deadlines = watchdog::get_or_default(tx, worker.org)?;
    for agent in agents::list_starting_on_worker(tx, worker.id)? {
        if agents::add_starting_seconds(tx, agent.id, seconds)? >= deadlines.start_seconds {
            let reason = format!(
                "Its worker did not confirm its start within {}.",
                format_duration(deadlines.start_seconds)
            );
            agents::apply(
                tx,
                Initiator::System,
                agent.id,
                agents::AgentTransition::Fail(reason),
            )?;
        }
    }

    let uptime_since =
        |start: Time| seconds.min(tx.now.since(start).as_secs().try_into().unwrap_or(u32::MAX));
    for run in runs::list_live_on_worker(tx, worker.id)? {
        if run.state == RunState::Concluded
            || !approvals::list_pending_for_run(tx, run.id)?.is_empty()
        {
            continue;
        }
        runs::add_quiet_seconds(
            tx,
            run.id,
            uptime_since(run.last_output_at.unwrap_or(run.started_at)),
        )?;
        sync_silent_run_item(tx, Initiator::System, &tx.get(run.id)?)?;

        if let Some(task) = run.task
            && run.state == RunState::Working
            && tx.get::<Task>(task)?.state == TaskState::Running
            && tasks::count_worked(tx, task, uptime_since(run.started_at))?
                >= deadlines.task_seconds
        {
            let reason = format!(
                "It has run for {}, which is the limit for a task.",
                format_duration(deadlines.task_seconds)
            );
            tasks::apply(
                tx,
                Initiator::System,
                task,
                TaskTransition::Block,
                Some(reason),
            )?;
        }
    }
    Ok(())
}

/// Opens an inbox item for a run that has been silent for too long, and closes the item when the
/// run prints again or ends. The run is not stopped, because it may be waiting for a long build.
pub fn sync_silent_run_item(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    let kind = InboxItemKind::SilentRun;
    let limit = watchdog::get_or_default(tx, run.org)?.silence_seconds;
    if run.state == RunState::Ended || run.quiet_seconds < limit {
        return inbox::upsert_or_close(tx, initiator, kind, run.id.0, None);
    }
    let agent_name = actors::name(tx, run.agent)?;
    let on_task = run
        .task_key
        .as_ref()
        .map(|key| format!(" on {key}"))
        .unwrap_or_default();
    let last_step = run
        .step_text
        .as_ref()
        .map(|text| format!(" Its last step: {text}"))
        .unwrap_or_default();
    let summary = format!(
        "{agent_name} has printed nothing{on_task} for {}.{last_step}",
        format_duration(limit)
    );
    let item = InboxItem {
        conversation: Some(run.conversation),
        agent: Some(run.agent),
        ..InboxItem::new(tx, run.org, kind, run.id.0, &summary)
    };
    inbox::upsert_or_close(tx, initiator, kind, run.id.0, Some(item))
}

/// Formats a duration in the largest unit that divides it, such as "2 hours" or "90 seconds".
pub fn format_duration(seconds: u32) -> String {
    let (count, unit) = if seconds.is_multiple_of(3600) {
        (seconds / 3600, "hour")
    } else if seconds.is_multiple_of(60) {
        (seconds / 60, "minute")
    } else {
        (seconds, "second")
    };
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {unit}{plural}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uptime_is_counted_in_whole_seconds_and_leaves_out_sleep() {
        let mut counter = UptimeCounter::default();
        let hour = 3_600_000;
        let frames = [
            (0, None),
            (1_500, None),
            (2_500, Some(2)),
            (hour, None),
            (hour + 1_500, Some(2)),
        ];
        for (millis, expected) in frames {
            assert_eq!(
                counter.record_frame(Time::from_millis(millis)),
                expected,
                "at {millis} ms"
            );
        }
    }

    #[test]
    fn a_duration_uses_the_largest_exact_unit() {
        for (seconds, expected) in [
            (1, "1 second"),
            (90, "90 seconds"),
            (60, "1 minute"),
            (7200, "2 hours"),
        ] {
            assert_eq!(format_duration(seconds), expected);
        }
    }
}
