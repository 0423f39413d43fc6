//! Organizations, the people and agents in them, and their credentials.

pub mod accounts;
pub mod actors;
pub mod idempotency;
pub mod invitations;
pub mod members;
pub mod oidc_identities;
pub mod orgs;
pub mod sign_in_links;
pub mod throttle;
pub mod tokens;
