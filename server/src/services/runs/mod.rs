//! TODO

pub mod approval_requests;
pub mod context_usage;
pub mod credentials;
pub mod exit;
pub mod interrupt;
pub mod output;
pub mod skill_folders;
pub mod watchdog;
