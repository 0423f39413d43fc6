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
        .build();
    parser.parse(cron).map_err(|error| {
        let error = error.to_string();
        Error::invalid_input(format!(
            "`cron` is invalid: {}. For example, `0 9 * * MON-FRI` is 09:00 on weekdays.",
            error.trim_end_matches('.')
        ))
    })
}
