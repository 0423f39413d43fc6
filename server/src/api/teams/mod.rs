//! The operations on teams of agents.

pub mod elastic;
pub mod handlers;
