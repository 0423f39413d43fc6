//! Repository settings of projects, the code changes and revisions of tasks, and pauses.

pub mod changes;
pub mod folders;
pub mod pauses;
pub mod revisions;
pub mod settings;
