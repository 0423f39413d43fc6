//! The server: all truth and all decisions.
//!
//! Imports point one way: the transports (`http`, `grpc`, `mcp`), then `app`, then `contexts`, then `store`.

mod app;
mod backoff;
pub mod backup;
mod certificates;
pub mod config;
mod contexts;
mod crowd;
mod data_folder;
mod grpc;
mod http;
mod keys;
mod listener;
mod mcp;
mod metrics;
mod oidc;
mod program;
mod senders;
mod server;
mod store;

use belay_protocol::errors::Problem;

pub use crate::app::operator;
pub use crate::certificates::check as check_certificate;
pub use crate::config::Config;
pub use crate::server::Server;

type Result<T, E = Problem> = std::result::Result<T, E>;
