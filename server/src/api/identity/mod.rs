//! Accounts, organizations and their members, and signing in.

pub mod accounts;
pub mod actors;
pub mod members;
pub mod oidc;
pub mod organizations;
mod passwords;
pub mod sign_in;
