//! The time that transactions are stamped with, which the simulation can set.

use belay_protocol::time::Time;

#[cfg(not(test))]
pub fn now() -> Time {
    Time::now()
}

#[cfg(test)]
static FROZEN: std::sync::Mutex<Option<Time>> = std::sync::Mutex::new(None);

#[cfg(test)]
pub fn now() -> Time {
    FROZEN.lock().unwrap().unwrap_or_else(Time::now)
}

/// Stops the clock at a time. With `None`, it is the real clock again.
#[cfg(test)]
pub fn set_clock(time: Option<Time>) {
    *FROZEN.lock().unwrap() = time;
}
