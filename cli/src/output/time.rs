//! Formats times for people to read.

use belay_protocol::time::Time;

/// Formats the time since `time` in its largest unit, such as `5m ago`.
pub fn time_ago(time: Time) -> String {
    let seconds = Time::now().since(time).as_secs();
    match seconds {
        0..60 => format!("{seconds}s ago"),
        60..3600 => format!("{}m ago", seconds / 60),
        3600..86_400 => format!("{}h ago", seconds / 3600),
        _ => format!("{}d ago", seconds / 86_400),
    }
}

/// Formats a date and time in this machine's time zone.
pub fn local_time(time: Time) -> String {
    time.timestamp()
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}
