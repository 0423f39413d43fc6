//! The scheduler: decides which worker an agent runs on and which work starts next, and explains
//! why other work is waiting.

pub mod dispatch;
pub mod elastic;
pub mod failover;
pub mod job_failover;
pub mod missing_capabilities;
pub mod placement;
pub mod team_queue;
pub mod waiting;
