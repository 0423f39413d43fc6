//! The operations on an agent's work queue, and those by which a run parks its work item.

pub mod handlers;
mod history;
pub mod views;
