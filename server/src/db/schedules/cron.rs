//! Computes when a schedule is due. This module never reads the clock.

use belay_protocol::errors::Code;
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;

use crate::{Error, Result};

const MAX_CRON_BYTES: usize = 500;
const UPCOMING_COUNT: usize = 5;

pub struct Timetable {
    recurrence: Recurrence,
    zone: TimeZone,
}

enum Recurrence {
    Once(Time),
    Cron(Box<Cron>),
}

impl Timetable {
    pub fn new(cron: Option<&str>, at: Option<Time>, timezone: &str) -> Result<Self> {
        let zone = TimeZone::get(timezone)
            .ok()
            .filter(|zone| !zone.is_unknown())
            .ok_or_else(|| {
                let name = truncate(timezone, 100);
                Error::invalid_input(format!(
                    "Unknown time zone `{name}`. Give a name such as `Europe/Berlin`."
                ))
            })?;
        let recurrence = match (cron, at) {
            (Some(cron), None) => Recurrence::Cron(Box::new(parse(cron)?)),
            (None, Some(at)) => Recurrence::Once(at),
            _ => return Err(Error::invalid_input("Give either `cron` or `at`.")),
        };
        Ok(Self { recurrence, zone })
    }

    pub fn next_after(&self, time: Time) -> Option<Time> {
        match &self.recurrence {
            Recurrence::Once(at) => (*at > time).then_some(*at),
            Recurrence::Cron(cron) => {
                let next = cron.find_next_occurrence(
                    &time.timestamp().to_zoned_datetime(self.zone.clone()),
                    false,
                );
                next.ok()
                    .map(|next| Time::from_millis(next.timestamp().as_millisecond()))
            }
        }
    }

    /// The time `first`, and the next few times after it.
    pub fn upcoming(&self, first: Option<Time>) -> Vec<Time> {
        std::iter::successors(first, |time| self.next_after(*time))
            .take(UPCOMING_COUNT)
            .collect()
    }

    pub fn format_local(&self, time: Time) -> String {
        time.timestamp()
            .to_zoned_datetime(self.zone.clone())
            .strftime("%a %Y-%m-%d %H:%M:%S %Z")
            .to_string()
    }
}

fn parse(cron: &str) -> Result<Cron> {
    if cron.len() > MAX_CRON_BYTES {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("`cron` is over the limit of {MAX_CRON_BYTES} bytes."),
        ));
    }
    // As in Vixie cron, a list of times such as `30 2,14` runs once for each time, even on a day
    // when daylight saving time starts or ends.
    let parser = CronParser::builder()
        .year(Year::Disallowed)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        // Accepts a step with only a start, such as `5/20`.
        .sloppy_ranges(true)
        .build();
    parser
        .parse(&end_weekday_steps_on_saturday(cron))
        .map_err(|error| {
            let error = error.to_string();
            Error::invalid_input(format!(
                "`cron` is invalid: {}. For example, `0 9 * * MON-FRI` is 09:00 on weekdays.",
                error.trim_end_matches('.')
            ))
        })
}

/// The parser's weekdays run to 7, which is Sunday again, so `MON/2` would include Sunday.
fn end_weekday_steps_on_saturday(cron: &str) -> String {
    let Some((other_fields, weekdays)) = cron.trim().rsplit_once(char::is_whitespace) else {
        return cron.to_owned();
    };
    let is_one_day =
        |start: &str| !start.is_empty() && start.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let entries: Vec<_> = weekdays
        .split(',')
        .map(|entry| match entry.split_once('/') {
            Some(("7", step)) => format!("0-6/{step}"),
            Some((start, step)) if is_one_day(start) => format!("{start}-6/{step}"),
            _ => entry.to_owned(),
        })
        .collect();
    format!("{other_fields} {}", entries.join(","))
}
