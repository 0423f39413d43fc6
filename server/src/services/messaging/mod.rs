//! Posting messages, and delivering them to agents.

pub mod delivery;
pub mod posting;
