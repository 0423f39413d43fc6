//! Operations on a project's repository settings, and on a task's diff and merge.

pub mod handlers;
pub mod project_settings;
