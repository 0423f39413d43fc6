//! Value parsers for arguments.

use std::io::Read;

use belay_protocol::time::Time;

/// Returns the argument itself, or all of standard input if the argument is `-`.
pub fn text_or_stdin(argument: &str) -> std::io::Result<String> {
    if argument == "-" {
        read_stdin()
    } else {
        Ok(argument.to_owned())
    }
}

/// Reads all of standard input, without trailing newlines.
pub fn read_stdin() -> std::io::Result<String> {
    let mut text = String::new();
    std::io::stdin().read_to_string(&mut text)?;
    Ok(text.trim_end_matches('\n').to_owned())
}

/// Parses a duration before now, such as `12h`, or a date or a time. One that has no UTC offset is
/// in this machine's time zone.
pub fn past_time(argument: &str) -> Result<Time, &'static str> {
    Time::parse_past(argument, Time::now(), &jiff::tz::TimeZone::system())
}

/// Like [`past_time`], as the API's `since`. A duration stays one, so that it does not depend on
/// this machine's clock.
pub fn since(argument: &str) -> Result<String, &'static str> {
    let time = past_time(argument)?;
    if argument.parse::<jiff::Span>().is_ok() {
        return Ok(argument.to_owned());
    }
    Ok(time.to_string())
}

/// Parses a duration such as `30m`, `12h` or `7d` into seconds.
pub fn duration_seconds(argument: &str) -> Result<u32, &'static str> {
    const EXPECTED: &str =
        "expected a duration in weeks, days, hours, minutes or seconds, such as 7d or 12h";
    let span: jiff::Span = argument.parse().map_err(|_| EXPECTED)?;
    let duration = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .map_err(|_| EXPECTED)?;
    duration.as_secs().try_into().map_err(|_| EXPECTED)
}
