//! Notices work that has stalled, and puts it before a person.
//!
//! A deadline on a worker's work is counted in that worker's own signs of life, and not by the clock. So nothing
//! falls due while its machine sleeps, while it is cut off, or while the server is away.

use std::time::Duration;

use belay_protocol::api::{AttentionKind, TaskState};
use belay_protocol::ids::WorkerId;
use belay_protocol::time::Time;
use belay_protocol::worker::HEARTBEAT;

use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::{self, Item};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::lifecycle::Change;
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::db::{agents, approvals, watchdog};
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

/// Adds up the time for which one stream has shown its worker to be awake.
#[derive(Default)]
pub struct Vigil {
    last_frame: Option<Time>,
    uncounted: Duration,
}

impl Vigil {
    /// Notes a frame. Returns the whole seconds that are ready to be counted, when there are enough for a write.
    pub fn frame_at(&mut self, now: Time) -> Option<u32> {
        let gap = self.last_frame.replace(now).map_or(Duration::ZERO, |last| now.since(last));
        // After a longer gap, one side or the other has been asleep.
        if gap <= HEARTBEAT * 3 / 2 {
            self.uncounted += gap;
        }
        let seconds = Some(self.uncounted.as_secs()).filter(|seconds| *seconds >= 2)?;
        self.uncounted -= Duration::from_secs(seconds);
        seconds.try_into().ok()
    }
}

/// Whether a worker has anything with a deadline. An idle one costs no write.
pub fn has_deadlines(db: &Db, worker: WorkerId) -> Result<bool> {
    Ok(runs::count_live_on(db, worker)? > 0 || !agents::starting_on(db, worker)?.is_empty())
}

/// Counts time against the deadlines of all that a worker is doing.
pub fn count(tx: &Tx, worker: &Worker, seconds: u32) -> Result<()> {
    let deadlines = watchdog::of(tx, worker.org)?;
    for agent in agents::starting_on(tx, worker.id)? {
        if agents::count_starting(tx, agent.id, seconds)? >= deadlines.start_seconds {
            let why = format!("Its worker did not confirm its start within {}.", span(deadlines.start_seconds));
            agents::apply(tx, Initiator::System, agent.id, agents::Change::Fail(why))?;
        }
    }
    for run in runs::live_on(tx, worker.id)? {
        if run.state == RunState::Concluded || !approvals::pending_of(tx, run.id)?.is_empty() {
            continue;
        }
        let since = |then: Time| seconds.min(tx.now.since(then).as_secs().try_into().unwrap_or(u32::MAX));
        runs::count_quiet(tx, run.id, since(run.last_output_at.unwrap_or(run.started_at)))?;
        sync_silent_run_item(tx, Initiator::System, &tx.get(run.id)?)?;

        let task = run.task.map(|task| tx.get::<Task>(task)).transpose()?;
        if let Some(task) = task.filter(|task| task.state == TaskState::Running && run.state == RunState::Working)
            && tasks::count_worked(tx, task.id, since(run.started_at))? >= deadlines.task_seconds
        {
            let why = format!("It has run for {}, which is the limit for a task.", span(deadlines.task_seconds));
            tasks::apply(tx, Initiator::System, task.id, Change::Block, Some(why))?;
        }
    }
    Ok(())
}

/// A silent run may only be a long build, so it is not stopped. The item goes when it prints again, or ends.
pub fn sync_silent_run_item(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    let (kind, limit) = (AttentionKind::SilentRun, watchdog::of(tx, run.org)?.silence_seconds);
    let item = if run.state != RunState::Ended && run.quiet_seconds >= limit {
        let on = run.task_key.as_ref().map(|key| format!(" on {key}")).unwrap_or_default();
        let last = run.step_text.as_ref().map(|text| format!(" Its last step: {text}")).unwrap_or_default();
        let summary = format!("{} has printed nothing{on} for {}.{last}", actors::name(tx, run.agent)?, span(limit));
        let item = Item::new(tx, run.org, kind, run.id.0, &summary);
        Some(Item { conversation: Some(run.conversation), agent: Some(run.agent), ..item })
    } else {
        None
    };
    inbox::keep(tx, initiator, kind, run.id.0, item)
}

pub fn span(seconds: u32) -> String {
    let (count, unit) = [(3600, "hour"), (60, "minute")]
        .into_iter()
        .find(|(length, _)| seconds.is_multiple_of(*length))
        .map_or((seconds, "second"), |(length, unit)| (seconds / length, unit));
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
