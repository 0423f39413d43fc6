//! TODO

pub mod accounts;
pub mod actors;
pub mod members;
pub mod oidc;
pub mod passwords;
pub mod sign_in;
