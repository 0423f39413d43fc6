//! Destinations, the messages on their way to them, and the log that those become.

pub mod destinations;
pub mod queue;
pub mod settings;
