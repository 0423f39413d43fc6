//! Runs: the work items that agents run, and their progress.

mod progress;
pub(super) mod work_items;

pub use progress::*;
pub use work_items::*;
