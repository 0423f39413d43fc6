//! Repository settings of projects, the code changes and revisions of tasks, merge queues, and
//! pauses.

pub mod changes;
pub mod folders;
pub mod merge_checks;
pub mod merge_queue;
pub mod pauses;
pub mod revisions;
pub mod settings;
pub mod warm;
