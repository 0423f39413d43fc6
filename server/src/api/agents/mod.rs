//! The operations on agents.

pub mod agent_config;
pub mod handlers;
pub mod views;
