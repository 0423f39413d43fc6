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
mod database_damage;
mod db;
mod domain_events;
mod error;
mod integrations;
mod keys;
mod metrics;
mod reactions;
mod self_binary;
mod server;
mod services;
#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
mod store;
mod transport;
mod worker_link;

pub use crate::admin::certificates::check as check_certificate;
pub use crate::admin::{backup, integrity, local_admin};
pub use crate::config::Config;
use crate::error::{Error, Result};
pub use crate::server::Server;
