//! The time of day at which a destination gets the report.

use belay_protocol::events::Event;
use belay_protocol::ids::DestinationId;
use belay_protocol::time::Time;

use super::destinations::Destination;
use crate::Result;
use crate::db::schedules::cron::Timetable;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

record! {
    DailyReport in "daily_reports" {
        destination: DestinationId,
        hour: i8,
        minute: i8,
        timezone: String,
        /// The end of the period of the last report that was queued.
        last_at: Option<Time>,
    }
}

pub fn find(db: &Db, destination: DestinationId) -> Result<Option<DailyReport>> {
    db.find("WHERE destination = ?", &[&destination])
}

/// Replaces a destination's setting. `None` turns the report off.
pub fn set(
    tx: &Tx,
    initiator: Initiator,
    destination: &Destination,
    report: Option<&DailyReport>,
) -> Result<()> {
    delete(tx, destination.id)?;
    if let Some(report) = report {
        tx.insert(report)?;
        schedule_next(tx, report)?;
    }
    let event = Event::DestinationUpdated {
        destination: destination.name.clone(),
    };
    tx.publish(initiator, destination.org, Scope::Org, event);
    Ok(())
}

pub(super) fn delete(tx: &Tx, destination: DestinationId) -> Result<()> {
    let sql = "DELETE FROM daily_reports WHERE destination = ?";
    tx.execute(sql, &[&destination])?;
    timers::clear(tx, Timer::DailyReport(destination))
}

/// Fails if the time zone is unknown.
pub fn schedule_next(tx: &Tx, report: &DailyReport) -> Result<()> {
    let cron = format!("{} {} * * *", report.minute, report.hour);
    match Timetable::new(Some(&cron), None, &report.timezone)?.next_after(tx.now) {
        Some(next_at) => timers::set(tx, Timer::DailyReport(report.destination), next_at),
        None => Ok(()),
    }
}

pub fn record_queued(tx: &Tx, destination: DestinationId) -> Result<()> {
    let sql = "UPDATE daily_reports SET last_at = ? WHERE destination = ?";
    tx.execute(sql, &[&tx.now, &destination])?;
    Ok(())
}
