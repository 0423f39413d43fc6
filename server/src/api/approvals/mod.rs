//! The operations on approvals and approval rules.

pub mod handlers;
mod hosts;
pub mod rules;
pub mod views;
