//! What happens to a run after the scheduler has launched it: its output, approval requests, exit
//! and retries. The commands that the server sends to a run are in `services::run_control`.

pub mod approval_parking;
pub mod approval_requests;
pub mod cli_questions;
pub mod context_usage;
pub mod credentials;
pub mod exit;
pub mod follow_ups;
pub mod host_access;
pub mod host_decisions;
pub mod interrupt;
pub mod output;
pub mod output_limits;
pub mod plan_first;
mod read_only;
pub mod retry;
pub mod watchdog;
