//! API handlers that manage triggers, and the webhook endpoint that fires them.

pub mod handlers;
pub mod webhook;
