//! Notification destinations and settings, and the queue of notifications, which is also the
//! delivery log.

pub mod daily_reports;
pub mod destinations;
pub mod queue;
pub mod settings;
