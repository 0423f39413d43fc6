//! Repository settings of projects, and the code changes of tasks.

pub mod changes;
pub mod settings;
