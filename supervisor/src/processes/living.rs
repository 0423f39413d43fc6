//! What is known of a process on any system.

use belay_protocol::supervisor::Process;

pub struct Living {
    pub process: Process,
    pub parent: i32,
    pub group: i32,
}
