//! The timestamp type. It is RFC 3339 in JSON, and milliseconds since the Unix epoch everywhere
//! else.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    /// Clamps to the years 1970 to 9999, because another machine's clock can have any value.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Timestamp::MAX.as_millisecond()))
    }

    /// Parses a point in the past: a duration before `now`, such as `12h`, or a date or a time. One
    /// that has no UTC offset is in `zone`.
    pub fn parse_past(text: &str, now: Self, zone: &TimeZone) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected a duration such as 12h or 7d, a date such as 2026-03-01, \
            or a time such as 2026-03-01T14:00:00Z";
        if let Ok(span) = text.parse::<jiff::Span>() {
            let duration = span
                .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
                .map_err(|_| EXPECTED)?;
            return Ok(now - duration.unsigned_abs());
        }
        let timestamp = match text.parse::<Timestamp>() {
            Ok(timestamp) => timestamp,
            Err(_) => zone
                .to_timestamp(text.parse().map_err(|_| EXPECTED)?)
                .map_err(|_| EXPECTED)?,
        };
        Ok(Self::from_millis(timestamp.as_millisecond()))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }

    /// The time elapsed since `earlier`, or zero if `earlier` is later than `self`.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }
}

fn saturating_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl std::ops::Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(saturating_millis(duration)))
    }
}

impl std::ops::Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(saturating_millis(duration)))
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(deserializer)
            .map(|timestamp| Self::from_millis(timestamp.as_millisecond()))
    }
}

impl schemars::JsonSchema for Time {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "format": "date-time" })
    }
}

#[cfg(feature = "sqlite")]
impl rusqlite::ToSql for Time {
    fn to_sql(&self, to: rusqlite::types::Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

#[cfg(feature = "sqlite")]
impl rusqlite::types::FromSql for Time {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        value.as_i64().map(Self::from_millis)
    }
}
