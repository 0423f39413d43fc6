//! Detects stalled work and reports it to a person.
//!
//! Deadlines count the time for which a worker's stream shows it to be up, and not clock time. So
//! no deadline passes while the worker sleeps or is disconnected, or while the server is down.

use std::time::Duration;

use belay_protocol::api::{
    InboxItemKind, Lifecycle, TaskState, Waiting, WaitingReason, WorkKind, WorkState,
};
use belay_protocol::time::Time;
use belay_protocol::worker::HEARTBEAT_INTERVAL;

use super::retry;
use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::{self, InboxItem};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::watchdog::{self, Deadlines};
use crate::db::workers::Worker;
use crate::db::{agents, approvals};
use crate::domain_events::Initiator;
use crate::services::wait_reason::waiting;
use crate::services::{inbox_audience, run_control};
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

/// Counts a worker's uptime against the deadlines of its agents and runs.
pub fn count_uptime(tx: &Tx, worker: &Worker, deadlines: &Deadlines, seconds: u32) -> Result<()> {
    for agent in agents::list_unconfirmed_on_worker(tx, worker.id)? {
        count_for_agent(tx, &agent, deadlines, seconds)?;
    }
    for run in runs::list_live_on_worker(tx, worker.id)? {
        count_for_run(tx, &run, deadlines, seconds)?;
    }
    Ok(())
}

/// The part of the last `seconds` that came after `start`. That is all of them if the clock has
/// been set back since, so that no deadline waits for the clock to catch up.
pub fn uptime_since(tx: &Tx, start: Time, seconds: u32) -> u32 {
    if start > tx.now {
        return seconds;
    }
    let elapsed = tx.now.since(start).as_secs();
    seconds.min(elapsed.try_into().unwrap_or(u32::MAX))
}

/// An agent that does not start fails, and one that does not stop is taken to have stopped.
fn count_for_agent(
    tx: &Tx,
    agent: &agents::Agent,
    deadlines: &Deadlines,
    seconds: u32,
) -> Result<()> {
    let is_stopping = agent.lifecycle == Lifecycle::Stopping;
    // The run has a deadline of its own.
    if is_stopping && runs::find_live_for_agent(tx, agent.id)?.is_some() {
        return Ok(());
    }
    if agents::add_unconfirmed_seconds(tx, agent.id, seconds)? < deadlines.start_seconds {
        return Ok(());
    }
    let transition = if is_stopping {
        agents::AgentTransition::Stopped
    } else {
        agents::AgentTransition::Fail(format!(
            "Its worker did not confirm its start within {}.",
            format_duration(deadlines.start_seconds)
        ))
    };
    agents::apply(tx, Initiator::System, agent.id, transition)
}

fn count_for_run(tx: &Tx, run: &Run, deadlines: &Deadlines, seconds: u32) -> Result<()> {
    if !approvals::list_pending_for_run(tx, run.id)?.is_empty() {
        return Ok(());
    }
    if run.state == RunState::Concluded {
        // Its timer may have passed while it waited for an approval that the CLI then withdrew.
        return run_control::ensure_exit_timer(tx, run.id);
    }
    let quiet_since = run.last_output_at.unwrap_or(run.started_at);
    runs::add_quiet_seconds(tx, run.id, uptime_since(tx, quiet_since, seconds))?;
    sync_silent_run_item(tx, Initiator::System, &tx.get(run.id)?)?;
    if run.state == RunState::Working {
        let worked = uptime_since(tx, run.started_at, seconds);
        count_run_time(tx, run, deadlines.task_seconds, worked)?;
    }
    Ok(())
}

/// Stops work that has run for too long. A task's time is that of all its attempts.
fn count_run_time(tx: &Tx, run: &Run, limit: u32, seconds: u32) -> Result<()> {
    let item: WorkItem = tx.get(run.item)?;
    let reason = format!(
        "It has run for {}, which is the limit for a {}.",
        format_duration(limit),
        item.kind
    );
    if let (WorkKind::Task, Some(task)) = (item.kind, item.task)
        && tx.get::<Task>(task)?.state == TaskState::Running
    {
        if tasks::count_worked(tx, task, seconds)? >= limit {
            tasks::apply(
                tx,
                Initiator::System,
                task,
                TaskTransition::Block,
                Some(reason),
            )?;
        }
    } else if work_items::count_worked(tx, item.id, seconds)? >= limit {
        run_control::stop(tx, Initiator::System, run.id, WorkState::Failed)?;
        retry::escalate_to_person(tx, Initiator::System, &item, &reason)?;
    }
    Ok(())
}

/// Says what is wrong with a run that has been silent for too long, or that does not stop.
fn describe_silence(db: &Db, run: &Run) -> Result<Option<String>> {
    if run.state == RunState::Ended || run.quiet_seconds == 0 {
        return Ok(None);
    }
    let deadlines = watchdog::get_or_default(db, run.org)?;
    let is_stopping = run.state == RunState::Stopping;
    let limit = deadlines.quiet_limit(is_stopping);
    if run.quiet_seconds < limit {
        return Ok(None);
    }
    let agent = actors::name(db, run.agent)?;
    let duration = format_duration(limit);
    let on_task = match &run.task_key {
        Some(key) => format!(" on {key}"),
        None => String::new(),
    };
    if is_stopping {
        return Ok(Some(format!(
            "The run of {agent}{on_task} has not stopped after {duration}. \
             Retry to go on without waiting for it."
        )));
    }
    Ok(Some(format!(
        "{agent} has printed nothing{on_task} for {duration}."
    )))
}

pub fn wait_reason(db: &Db, run: &Run) -> Result<Option<Waiting>> {
    let detail = describe_silence(db, run)?;
    Ok(detail.and_then(|detail| waiting(WaitingReason::NoOutput, None, detail)))
}

/// Opens an inbox item for a run that has been silent for too long, and closes the item when the
/// run prints again or ends. The run is not stopped, because it may be waiting for a long build.
pub fn sync_silent_run_item(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    let kind = InboxItemKind::SilentRun;
    let Some(mut summary) = describe_silence(tx, run)? else {
        return inbox::upsert_or_close(tx, initiator, kind, run.id.0, None);
    };
    let conversation = if run.state == RunState::Stopping {
        inbox_audience::for_held_up_agent(tx, run.agent, run.conversation, run.task)?
    } else {
        Some(run.conversation)
    };
    if conversation.is_some()
        && let Some(step) = &run.step_text
    {
        summary += &format!(" Its last step: {step}");
    }
    let item = InboxItem {
        conversation,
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
