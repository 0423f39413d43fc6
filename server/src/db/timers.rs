use belay_protocol::ids::{
    ActorId, AttentionId, JobId, OrgId, ProviderPauseId, ReminderId, RunId, ScheduleId, TaskId, WorkItemId,
};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::store::{Db, Json, Topic, Tx};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timer {
    /// A held item may be tried again.
    Release(WorkItemId),
    /// A concluded run has had its time to exit.
    ForceExit(RunId),
    /// A paused account or runtime may start its next run.
    ProviderPause(ProviderPauseId),
    /// An attention item has gone unanswered.
    Remind(AttentionId),
    /// The worker of an agent with work has been away for long enough to act on.
    Watch(ActorId),
    /// The same for the worker that checks or merges a task.
    WatchJob(TaskId),
    /// Budgets may have renewed.
    NewDay(OrgId),
    /// A queued job may start.
    Job(JobId),
    /// A schedule ticks.
    Schedule(ScheduleId),
    /// An agent's own reminder is due.
    Reminder(ReminderId),
    /// An agent has had something to reflect on for long enough.
    Reflect(ActorId),
    Prune,
}

/// Wakes the timer loop.
pub const TOPIC: Topic = Topic("timers", Uuid::nil());

pub fn set(tx: &Tx, timer: Timer, due_at: Time) -> Result<()> {
    tx.wake(TOPIC);
    tx.execute("INSERT OR REPLACE INTO timers (timer, due_at) VALUES (?, ?)", &[&Json(timer), &due_at]).map(drop)
}

/// Leaves a timer that is already set where it is.
pub fn set_once(tx: &Tx, timer: Timer, due_at: Time) -> Result<()> {
    let pending: bool = tx.value("SELECT EXISTS (SELECT 1 FROM timers WHERE timer = ?)", &[&Json(timer)])?;
    if pending { Ok(()) } else { set(tx, timer, due_at) }
}

pub fn due_at(db: &Db, timer: Timer) -> Result<Option<Time>> {
    db.maybe_value("SELECT due_at FROM timers WHERE timer = ?", &[&Json(timer)])
}

pub fn clear(tx: &Tx, timer: Timer) -> Result<()> {
    tx.execute("DELETE FROM timers WHERE timer = ?", &[&Json(timer)]).map(drop)
}

pub fn next(db: &Db) -> Result<Option<(Timer, Time)>> {
    db.row("SELECT timer, due_at FROM timers ORDER BY due_at", &[], |row| {
        Ok((row.get::<_, Json<Timer>>(0)?.0, row.get(1)?))
    })
}
