//! Schedules and reminders.

mod cron_forms;
mod executions;
mod reminders;

use crate::support::*;

/// Kills the server, and restarts it with the timers of one kind overdue by `hours`.
async fn restart_with_overdue_timers(belay: &Belay, kind: &str, hours: i64) {
    belay.kill();
    let database = belay.database();
    let offset_millis = hours * 60 * 60 * 1000;
    let sql = "UPDATE timers SET due_at = due_at - ?1 WHERE timer ->> ?2 IS NOT NULL";
    assert!(
        database.execute(sql, (offset_millis, kind)).unwrap() > 0,
        "there is no {kind} timer"
    );
    database
        .execute(
            "UPDATE schedules SET next_at = next_at - ?1",
            [offset_millis],
        )
        .unwrap();
    drop(database);
    belay.restart().await;
}
