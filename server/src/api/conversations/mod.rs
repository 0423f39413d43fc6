//! TODO

pub mod handlers;
pub mod message_views;
pub mod messages;
pub mod slash_commands;
pub mod views;
pub mod wake_budgets;
