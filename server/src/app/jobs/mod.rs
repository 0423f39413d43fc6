//! Jobs, from queue to end: checking, merging and cleaning, which a worker runs as plain commands.

pub mod aligning;
pub mod cleaning;
pub mod orders;
mod outcomes;
mod queueing;
mod reports;
mod starting;

pub use self::queueing::comes_due;
pub use self::reports::{end_lost, give_up_on, receipt, report, wanted_on};
pub use self::starting::{start_due, waiting_of};
