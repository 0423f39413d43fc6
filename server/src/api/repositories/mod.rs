//! Operations on a project's repository settings, and on a task's revisions, diff and merge.

pub mod diffs;
mod folders;
pub mod handlers;
mod merge_queue;
pub mod project_settings;
mod revert;
pub mod revisions;
