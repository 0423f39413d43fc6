//! Which work starts next, and on which worker.

mod failover;
mod queueing;
