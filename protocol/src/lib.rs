//! The contracts between Belay's components: API operations, events, errors, and the wire formats
//! of workers and supervisors. This crate also has the few helpers that must behave the same in
//! several components, such as secret masking and the MCP tools. It depends on no other Belay
//! crate.

#[macro_use]
mod macros;

pub mod api;
pub mod bridge;
pub mod capabilities;
pub mod config_file;
pub mod disk;
pub mod errors;
pub mod events;
pub mod hosts;
pub mod ids;
pub mod limits;
#[cfg(feature = "grpc")]
pub mod mask;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod openapi;
pub mod skills;
pub mod supervisor;
pub mod time;
#[cfg(feature = "grpc")]
pub mod tls;
pub mod tokens;
pub mod worker;

/// The Belay version of this binary.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
