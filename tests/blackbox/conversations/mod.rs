//! Conversations, and which agents their messages wake.

mod channels;
mod claude_code;
mod context_usage;
mod delivery;
mod full_width;
mod questions;
mod slash_commands;
mod wake_budgets;
