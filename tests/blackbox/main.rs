//! Black-box tests: each reaches Belay through the shipped binary.

#[cfg(target_os = "linux")]
mod chaos;
mod command_line;
mod compatibility;
mod contract;
mod conversations;
mod files;
mod limits;
mod mcp;
mod notifications;
mod operating;
mod overnight;
mod people;
mod real_project;
mod repositories;
mod roles;
mod runtimes;
mod search;
mod secrets;
mod skills;
mod snapshots;
mod spending;
mod support;
mod tasks;
mod teammates;
mod workers;
