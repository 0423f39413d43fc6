//! When a schedule ticks. It reads no clock.

use belay_protocol::errors::Code;
use belay_protocol::limits::clip;
use belay_protocol::time::Time;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;

use crate::{Error, Result};

const CRON_BYTES: usize = 500;
const UPCOMING: usize = 5;

pub struct Timetable {
    ticks: Ticks,
    zone: TimeZone,
}

enum Ticks {
    Once(Time),
    Cron(Box<Cron>),
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::invalid_input(detail)
}

impl Timetable {
    pub fn new(cron: Option<&str>, at: Option<Time>, timezone: &str) -> Result<Self> {
        let zone = TimeZone::get(timezone).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            let name = clip(timezone, 100);
            invalid(format!("The server knows no time zone `{name}`. Give a name such as `Europe/Berlin`."))
        })?;
        let ticks = match (cron, at) {
            (Some(cron), None) => Ticks::Cron(Box::new(parse(cron)?)),
            (None, Some(at)) => Ticks::Once(at),
            _ => return Err(invalid("Give either `cron` or `at`.")),
        };
        Ok(Self { ticks, zone })
    }

    pub fn after(&self, time: Time) -> Option<Time> {
        match &self.ticks {
            Ticks::Once(at) => (*at > time).then_some(*at),
            Ticks::Cron(cron) => {
                let next = cron.find_next_occurrence(&time.timestamp().to_zoned_datetime(self.zone.clone()), false);
                next.ok().map(|next| Time::from_millis(next.timestamp().as_millisecond()))
            }
        }
    }

    /// The tick `first`, and the next few.
    pub fn upcoming(&self, first: Option<Time>) -> Vec<Time> {
        std::iter::successors(first, |time| self.after(*time)).take(UPCOMING).collect()
    }

    pub fn on_the_clock(&self, time: Time) -> String {
        time.timestamp().to_zoned_datetime(self.zone.clone()).strftime("%a %Y-%m-%d %H:%M:%S %Z").to_string()
    }
}

fn parse(cron: &str) -> Result<Cron> {
    if cron.len() > CRON_BYTES {
        return Err(Error::new(Code::LimitExceeded, format!("`cron` is over the limit of {CRON_BYTES} bytes.")));
    }
    // As in Vixie cron, a list of times such as `30 2,14` runs once for each, also on a day when the clocks change.
    let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(cron).map_err(|error| {
        let error = error.to_string();
        invalid(format!("`cron` is wrong: {}. `0 9 * * MON-FRI` is 09:00 on weekdays.", error.trim_end_matches('.')))
    })
}
