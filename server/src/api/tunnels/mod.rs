//! Tunnels to a command, a terminal or a port in a task's folder.

pub mod handlers;
mod relay;
