//! What each organization, agent and task spent on each UTC day, and the dates of budget periods.

use belay_protocol::api::{BudgetPeriod, BudgetUnit};
use belay_protocol::time::Time;
use jiff::civil::Date;
use jiff::tz::Offset;
use uuid::Uuid;

use crate::Result;
use crate::store::{Db, Tx};

const DAY_MILLIS: i64 = 86_400_000;

#[derive(Clone, Copy, Default)]
pub struct Charge {
    pub tokens: i64,
    pub micro_usd: i64,
    pub wakes: i64,
}

pub fn add_charge(tx: &Tx, subject: Uuid, charge: Charge) -> Result<()> {
    tx.execute(
        "INSERT INTO ledger (subject, day, tokens, micro_usd, wakes) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET tokens = tokens + ?3, micro_usd = micro_usd + ?4, wakes = wakes + ?5",
        &[subject.as_bytes(), &days_since_epoch(tx.now), &charge.tokens, &charge.micro_usd, &charge.wakes],
    )?;
    Ok(())
}

/// What was spent in the period that contains `now`.
pub fn spent_in_period(
    db: &Db,
    subject: Uuid,
    unit: BudgetUnit,
    period: BudgetPeriod,
    now: Time,
) -> Result<i64> {
    let column = match unit {
        BudgetUnit::Tokens => "tokens",
        BudgetUnit::Usd => "micro_usd",
        BudgetUnit::Wakes => "wakes",
    };
    // The upper bound leaves out what a wrong clock charged to a day in the future.
    let (first_day, length) = period_days(period, now).unwrap_or((0, i64::MAX));
    let sql = format!(
        "SELECT coalesce(sum({column}), 0) FROM ledger WHERE subject = ? AND day >= ? AND day < ?"
    );
    db.value(
        &sql,
        &[subject.as_bytes(), &first_day, &(first_day + length)],
    )
}

pub fn renews_at(period: BudgetPeriod, now: Time) -> Option<Time> {
    period_days(period, now)
        .map(|(first_day, length)| Time::from_millis((first_day + length) * DAY_MILLIS))
}

fn days_since_epoch(time: Time) -> i64 {
    time.millis() / DAY_MILLIS
}

/// The first day and the length of the period that contains `now`.
fn period_days(period: BudgetPeriod, now: Time) -> Option<(i64, i64)> {
    let date: Date = Offset::UTC.to_datetime(now.timestamp()).date();
    let (elapsed, length) = match period {
        BudgetPeriod::Day => (0, 1),
        BudgetPeriod::Week => (date.weekday().to_monday_zero_offset(), 7),
        BudgetPeriod::Month => (date.day() - 1, date.days_in_month()),
        BudgetPeriod::Total => return None,
    };
    Some((days_since_epoch(now) - i64::from(elapsed), length.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_renew_at_the_next_utc_boundary() {
        let time = |text: &str| serde_json::from_value::<Time>(text.into()).unwrap();
        for (period, now, renews) in [
            (
                BudgetPeriod::Day,
                "2028-02-28T23:59:59Z",
                "2028-02-29T00:00:00Z",
            ),
            (
                BudgetPeriod::Day,
                "2028-02-29T00:00:00Z",
                "2028-03-01T00:00:00Z",
            ),
            (
                BudgetPeriod::Week,
                "2028-02-27T12:00:00Z",
                "2028-02-28T00:00:00Z",
            ),
            (
                BudgetPeriod::Week,
                "2028-02-28T00:00:00Z",
                "2028-03-06T00:00:00Z",
            ),
            (
                BudgetPeriod::Month,
                "2028-02-01T00:00:00Z",
                "2028-03-01T00:00:00Z",
            ),
            (
                BudgetPeriod::Month,
                "2028-12-31T23:00:00Z",
                "2029-01-01T00:00:00Z",
            ),
        ] {
            assert_eq!(
                renews_at(period, time(now)),
                Some(time(renews)),
                "{period} at {now}"
            );
        }
    }
}
