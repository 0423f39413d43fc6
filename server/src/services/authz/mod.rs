//! TODO

pub mod access;
pub mod caller;
pub mod commands;
pub mod task_rights;
pub mod untrusted;
