//! Authentication and authorization: who the caller is, and what the caller may do.
//! `db::reads::visibility` decides what the caller may see.

pub mod access;
pub mod caller;
pub mod commands;
pub mod session_access;
pub mod task_rights;
pub mod untrusted;
