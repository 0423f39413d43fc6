//! TODO

pub mod fire;
pub mod handlers;
pub mod reminders;
