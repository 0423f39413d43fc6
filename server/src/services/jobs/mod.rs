//! Jobs, from queue to end: checking, merging and cleaning, which a worker runs as plain commands.

pub mod kinds;
pub mod outcomes;
pub mod queue;
pub mod reconcile;
pub mod reports;
pub mod spec;
pub mod start;

pub use self::queue::comes_due;
pub use self::reports::{abandon_on_worker, end_lost, receipt, report, wanted_on};
pub use self::start::{start_due, waiting_of};
