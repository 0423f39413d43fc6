//! Every contract between Belay's parts: the operations of the API, its events and errors, and the
//! wire formats of workers and supervisors. It also holds the little that both sides must do alike, such as
//! masking secrets and offering tools. It depends on nothing of ours.

#[macro_use]
mod macros;

pub mod api;
pub mod config_file;
pub mod disk;
pub mod errors;
pub mod events;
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

/// The release that this binary was built from.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
