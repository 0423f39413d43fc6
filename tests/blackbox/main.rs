//! Black-box tests: each reaches Belay through the shipped binary.

mod api;
#[cfg(target_os = "linux")]
mod chaos;
mod command_line;
mod contract;
mod conversations;
mod files;
mod joining;
mod lanes;
mod limits;
mod mcp;
mod members;
mod notifications;
mod oidc;
mod operating;
mod overnight;
mod queueing;
mod repositories;
mod roles;
mod runtimes;
mod search;
mod secrets;
mod sharing;
mod sign_in;
mod spending;
mod supervisor;
mod support;
mod survival;
mod tasks;
mod teammates;
mod worker_config;
