//! The operations of the API, with one module for each area. Each operation is declared once. The
//! router, the OpenAPI document, the MCP tools and the clients are all derived from the
//! declarations. Everything is re-exported from this module.
//!
//! An operation has one input type. Over HTTP, the fields named in the route are path parameters.
//! The other fields are in the JSON body, or in the query string if there is no JSON body.
//!
//! Input types deny unknown fields, so that a typo is reported. Output types allow them, so that an
//! older client can read a newer server's responses.
//!
//! Doc comments on operations and types become the OpenAPI and MCP tool descriptions. A
//! `#[schemars(rename)]` attribute keeps a published schema name that differs from the Rust name.

#[macro_use]
mod core;

mod activity;
mod agents;
mod approvals;
mod conversations;
mod events;
mod files;
mod identity;
mod inbox;
mod issues;
mod memory;
mod models;
mod notifications;
mod projects;
mod report;
mod repositories;
mod roles;
mod runs;
mod schedules;
mod search;
mod secrets;
mod skills;
mod spending;
mod tasks;
mod teams;
mod triggers;
mod tunnels;
mod watchdog;
mod workers;

pub use self::activity::*;
pub use self::agents::*;
pub use self::approvals::*;
pub use self::conversations::*;
pub use self::core::*;
pub use self::events::*;
pub use self::files::*;
pub use self::identity::*;
pub use self::inbox::*;
pub use self::issues::*;
pub use self::memory::*;
pub use self::models::*;
pub use self::notifications::*;
pub use self::projects::*;
pub use self::report::*;
pub use self::repositories::*;
pub use self::roles::*;
pub use self::runs::*;
pub use self::schedules::*;
pub use self::search::*;
pub use self::secrets::*;
pub use self::skills::*;
pub use self::spending::*;
pub use self::tasks::*;
pub use self::teams::*;
pub use self::triggers::*;
pub use self::tunnels::*;
pub use self::watchdog::*;
pub use self::workers::*;
