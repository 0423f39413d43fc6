//! Durable timers: at most one due time for each [`Timer`] value. `background::timers` fires them.

use std::time::Duration;

use belay_protocol::ids::{
    ActorId, ApprovalId, DestinationId, InboxItemId, JobId, OrgId, ProjectId, ProviderPauseId,
    ReminderId, RepositoryPauseId, RunId, ScheduleId, TaskId, TeamId, WorkItemId, WorkerId,
};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::domain_events::{Cascade, Initiator};
use crate::store::{Db, Json, Topic, Tx};

/// A timer's JSON is its primary key, and a row that cannot be parsed stops every timer. So the
/// serialized form of a variant must never change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Timer {
    /// A held work item may be tried again.
    #[serde(rename = "release")]
    ReleaseHold(WorkItemId),
    /// A run whose work is done has had enough time to exit.
    #[serde(rename = "force_exit")]
    ForceExit(RunId),
    /// An approval may have kept its agent from other work for too long.
    #[serde(rename = "park")]
    ParkApproval(ApprovalId),
    /// A paused account or runtime may start its next run.
    #[serde(rename = "provider_pause")]
    ProviderPause(ProviderPauseId),
    /// An inbox item is still unanswered.
    #[serde(rename = "remind")]
    Escalate(InboxItemId),
    /// A destination's daily report is due.
    #[serde(rename = "daily_report")]
    DailyReport(DestinationId),
    /// Tasks have changed files or run commands that the search index lacks.
    #[serde(rename = "index_history")]
    IndexHistory,
    /// An agent has work, and its worker has been offline long enough for failover.
    #[serde(rename = "watch")]
    AgentFailover(ActorId),
    /// The worker that checks or merges a task has been offline long enough for failover.
    #[serde(rename = "watch_job")]
    JobFailover(TaskId),
    /// An elastic team may need agents made, changed, moved or archived.
    #[serde(rename = "elastic_team")]
    ElasticTeam(TeamId),
    /// A day has ended, so budgets may have renewed.
    #[serde(rename = "new_day")]
    NewDay(OrgId),
    /// A queued job may start.
    #[serde(rename = "job")]
    Job(JobId),
    /// A merge queue may start candidates again, after one that ended without a result.
    #[serde(rename = "merge_retry")]
    MergeRetry(i64),
    /// A candidate's worker has been offline long enough for its merge queue to use others.
    #[serde(rename = "merge_failover")]
    MergeFailover(i64),
    /// A project's warm folders on a worker may need attention.
    #[serde(rename = "warm_pool")]
    WarmPool(ProjectId, WorkerId),
    /// A worker may try a paused repository again.
    #[serde(rename = "repository_pause")]
    RepositoryPause(RepositoryPauseId),
    /// A schedule's next execution is due.
    #[serde(rename = "schedule")]
    Schedule(ScheduleId),
    /// A reminder that an agent set for itself is due.
    #[serde(rename = "reminder")]
    AgentReminder(ReminderId),
    /// An agent has waited long enough to reflect on its recent work.
    #[serde(rename = "reflect")]
    Reflect(ActorId),
    /// A write ran out of budget, and its cascade continues at the record with this id.
    #[serde(rename = "cascade")]
    Cascade(Cascade, Initiator, Uuid),
    /// A write ran out of budget before it could dispatch work to this worker.
    #[serde(rename = "dispatch")]
    Dispatch(WorkerId),
    /// A write ran out of budget before it could send pending inputs to this run.
    #[serde(rename = "deliver")]
    Deliver(RunId),
    /// Rows past their retention period may be deleted.
    #[serde(rename = "prune")]
    Prune,
}

/// Wakes the timer loop.
pub const TOPIC: Topic = Topic("timers", Uuid::nil());

/// Sets a timer, replacing any earlier due time.
pub fn set(tx: &Tx, timer: Timer, due_at: Time) -> Result<()> {
    tx.wake(TOPIC);
    tx.execute(
        "INSERT OR REPLACE INTO timers (timer, due_at, set_at) VALUES (?, ?, ?)",
        &[&Json(timer), &due_at, &tx.now],
    )?;
    Ok(())
}

/// Sets a timer, unless it is already set.
pub fn set_once(tx: &Tx, timer: Timer, due_at: Time) -> Result<()> {
    let pending: bool = tx.value(
        "SELECT EXISTS (SELECT 1 FROM timers WHERE timer = ?)",
        &[&Json(timer)],
    )?;
    if pending {
        Ok(())
    } else {
        set(tx, timer, due_at)
    }
}

/// Sets a timer, unless it is already due by then.
pub fn set_no_later_than(tx: &Tx, timer: Timer, at: Time) -> Result<()> {
    if due_at(tx, timer)?.is_some_and(|due_at| due_at <= at) {
        return Ok(());
    }
    set(tx, timer, at)
}

pub fn due_at(db: &Db, timer: Timer) -> Result<Option<Time>> {
    db.maybe_value("SELECT due_at FROM timers WHERE timer = ?", &[&Json(timer)])
}

/// Whether a cascade is waiting to continue.
pub fn has_cascade(db: &Db, cascade: Cascade) -> Result<bool> {
    db.value(
        r#"SELECT EXISTS (SELECT 1 FROM timers
           WHERE timer > '{"cascade":[' || ?1 || ',' AND timer < '{"cascade":[' || ?1 || '-')"#,
        &[&Json(cascade)],
    )
}

pub fn clear(tx: &Tx, timer: Timer) -> Result<()> {
    tx.execute("DELETE FROM timers WHERE timer = ?", &[&Json(timer)])?;
    Ok(())
}

/// Returns the earliest timer and its due time.
pub fn next(db: &Db) -> Result<Option<(Timer, Time)>> {
    db.row(
        "SELECT timer, due_at FROM timers ORDER BY due_at",
        &[],
        read_timer,
    )
}

fn read_timer(row: &rusqlite::Row) -> rusqlite::Result<(Timer, Time)> {
    let Json(timer) = row.get(0)?;
    Ok((timer, row.get(1)?))
}

/// Follows a clock that was set back by at least `jump`: each timer that was set after the present
/// time keeps its remaining wait. Returns those timers with their new due times. A schedule's timer
/// stays, because it stands for a date and not for a wait.
pub fn move_back(tx: &Tx, jump: Duration) -> Result<Vec<(Timer, Time)>> {
    let sql = "UPDATE timers SET due_at = due_at - max(?2, set_at - ?1),
                   moved_back_millis = moved_back_millis + max(?2, set_at - ?1),
                   set_at = set_at - max(?2, set_at - ?1)
               WHERE set_at > ?1 AND timer ->> 'schedule' IS NULL RETURNING timer, due_at";
    let jump_millis = i64::try_from(jump.as_millis()).unwrap_or(i64::MAX);
    tx.wake(TOPIC);
    tx.rows(sql, &[&tx.now, &jump_millis], read_timer)
}

/// Undoes up to `jump` of [`move_back`], for a clock that was set back by mistake and is right
/// again. Returns the timers that moved, with their new due times.
pub fn undo_move_back(tx: &Tx, jump: Duration) -> Result<Vec<(Timer, Time)>> {
    let sql = "UPDATE timers SET due_at = due_at + min(?1, moved_back_millis),
                   set_at = set_at + min(?1, moved_back_millis),
                   moved_back_millis = moved_back_millis - min(?1, moved_back_millis)
               WHERE moved_back_millis > 0 RETURNING timer, due_at";
    let jump_millis = i64::try_from(jump.as_millis()).unwrap_or(i64::MAX);
    tx.wake(TOPIC);
    tx.rows(sql, &[&jump_millis], read_timer)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "01890a5d-ac96-774b-bcce-b302099a8057";

    fn check(timer: Timer, stored: &str) {
        assert_eq!(serde_json::to_string(&timer).unwrap(), stored);
        let parsed: Timer = serde_json::from_str(stored).unwrap();
        assert_eq!(format!("{parsed:?}"), format!("{timer:?}"));
    }

    #[test]
    fn every_timer_keeps_its_stored_text() {
        let id = Uuid::parse_str(ID).unwrap();
        let cases = [
            (Timer::ReleaseHold(WorkItemId(id)), "release"),
            (Timer::ForceExit(RunId(id)), "force_exit"),
            (Timer::ParkApproval(ApprovalId(id)), "park"),
            (Timer::ProviderPause(ProviderPauseId(id)), "provider_pause"),
            (Timer::Escalate(InboxItemId(id)), "remind"),
            (Timer::DailyReport(DestinationId(id)), "daily_report"),
            (Timer::AgentFailover(ActorId(id)), "watch"),
            (Timer::JobFailover(TaskId(id)), "watch_job"),
            (Timer::ElasticTeam(TeamId(id)), "elastic_team"),
            (Timer::NewDay(OrgId(id)), "new_day"),
            (Timer::Job(JobId(id)), "job"),
            (Timer::Schedule(ScheduleId(id)), "schedule"),
            (Timer::AgentReminder(ReminderId(id)), "reminder"),
            (Timer::Reflect(ActorId(id)), "reflect"),
            (Timer::Dispatch(WorkerId(id)), "dispatch"),
            (Timer::Deliver(RunId(id)), "deliver"),
        ];
        for (timer, name) in cases {
            check(timer, &format!(r#"{{"{name}":"{ID}"}}"#));
        }
        check(
            Timer::Cascade(Cascade::StopRuns(OrgId(id)), Initiator::System, id),
            &format!(r#"{{"cascade":[{{"stop_runs":"{ID}"}},"system","{ID}"]}}"#),
        );
        check(Timer::IndexHistory, r#""index_history""#);
        check(Timer::MergeRetry(7), r#"{"merge_retry":7}"#);
        check(Timer::MergeFailover(7), r#"{"merge_failover":7}"#);
        check(
            Timer::WarmPool(ProjectId(id), WorkerId(id)),
            &format!(r#"{{"warm_pool":["{ID}","{ID}"]}}"#),
        );
        check(Timer::Prune, r#""prune""#);
    }
}
