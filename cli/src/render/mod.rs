//! Text that several commands print, with one module for each area. Text that only one command
//! prints is in that command's module.

pub mod activity;
pub mod agents;
pub mod approvals;
pub mod conversations;
pub mod files;
pub mod identity;
mod json;
pub mod schedules;
pub mod spending;
pub mod tasks;
