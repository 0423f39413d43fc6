//! Which work starts next, and on which worker.

mod dispatch_check;
mod elastic_teams;
mod failover;
mod placement;
mod queueing;
