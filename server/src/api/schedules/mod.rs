//! API handlers for schedules and reminders, and the execution of due schedules.

pub mod fire;
pub mod handlers;
pub mod reminders;
