//! Runs: the work items that agents run, and their progress.

pub(super) mod history;
mod progress;
pub(super) mod work_items;

pub use history::*;
pub use progress::*;
pub use work_items::*;
