//! The server: it stores all state and makes all decisions.
//!
//! `docs/architecture.md` describes the layers, and `tests/layers.rs` enforces them.

mod admin;
mod api;
mod app;
mod background;
mod backoff;
mod blob_store;
pub mod config;
mod db;
mod integrations;
mod keys;
mod metrics;
mod reactions;
mod server;
mod services;
#[cfg(test)]
mod simulation;
mod store;
mod transport;
mod worker_link;

use belay_protocol::errors::Problem;

pub use crate::admin::certificates::check as check_certificate;
pub use crate::admin::{backup, local_admin as operator};
pub use crate::config::Config;
pub use crate::server::Server;

type Result<T, E = Problem> = std::result::Result<T, E>;
