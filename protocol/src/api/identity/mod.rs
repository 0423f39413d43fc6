//! Identity: accounts, sign-in, members, and the actors (people and agents) of an organization.

pub(super) mod accounts;
pub(super) mod actors;
pub(super) mod members;
pub(super) mod oidc;

pub use accounts::*;
pub use actors::*;
pub use members::*;
pub use oidc::*;
