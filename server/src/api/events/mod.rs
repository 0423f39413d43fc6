//! TODO

pub mod event_stream;
pub mod handlers;
