//! The event stream, the audit trail, and the status of the outbox consumers.

pub mod event_stream;
pub mod handlers;
