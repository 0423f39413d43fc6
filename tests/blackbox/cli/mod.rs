//! The `belay` command, as people and scripts use it.

mod commands;
mod credentials;
mod up_and_down;
mod wait_and_logs;
