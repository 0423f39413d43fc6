//! The time that transactions are stamped with, which the simulation can move forward.

use belay_protocol::time::Time;

#[cfg(not(test))]
pub fn now() -> Time {
    Time::now()
}

#[cfg(test)]
static JUMPED: std::sync::Mutex<std::time::Duration> =
    std::sync::Mutex::new(std::time::Duration::ZERO);

#[cfg(test)]
pub fn now() -> Time {
    Time::now() + *JUMPED.lock().unwrap()
}

#[cfg(test)]
pub fn jump_clock(by: std::time::Duration) {
    *JUMPED.lock().unwrap() += by;
}
