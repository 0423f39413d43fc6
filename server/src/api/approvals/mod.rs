//! The operations on approvals and approval rules.

pub mod handlers;
pub mod rules;
pub mod views;
