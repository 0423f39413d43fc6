//! The operations on conversations, messages, questions, slash commands and wake budgets.

pub mod handlers;
pub mod message_views;
pub mod messages;
pub mod slash_commands;
mod views;
pub mod wake_budgets;
