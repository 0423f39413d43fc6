//! TODO

pub mod oidc;
pub mod senders;
