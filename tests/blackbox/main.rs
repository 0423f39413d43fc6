//! Black-box tests, filed by area. Each uses Belay through the built binary.

mod admin;
mod agents;
mod approvals;
#[cfg(target_os = "linux")]
mod chaos;
mod cli;
mod compatibility;
mod contract;
mod conversations;
mod costs;
mod files;
mod identity;
mod issues;
mod limits;
mod mcp;
mod memory;
mod notifications;
mod real_project;
mod report;
mod repositories;
mod roles;
mod runtimes;
#[cfg(target_os = "linux")]
mod sandbox;
mod scheduler;
mod schedules;
mod search;
mod secrets;
mod skills;
mod snapshots;
mod spending;
mod support;
mod tasks;
mod triggers;
#[cfg(target_os = "linux")]
mod tunnels;
mod watchdog;
mod workers;

/// The benchmarks share the harness in `support`, which reads this.
const IS_BENCHMARK: bool = false;
