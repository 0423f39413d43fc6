//! TODO

pub mod dispatch;
pub mod failover;
pub mod placement;
pub mod team_queue;
pub mod waiting;
