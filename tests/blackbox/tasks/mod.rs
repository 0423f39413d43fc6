//! Tasks, issues and agents, through their lifecycles.

mod agents;
mod approvals;
mod issues;
mod lifecycle;
mod lists;
mod queueing;
