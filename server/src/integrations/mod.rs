//! Clients for outside services. They know each service's protocol, and never use the database.

pub mod oidc;
pub mod senders;
