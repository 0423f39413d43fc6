//! The facts about a live process that are available on every platform.

use belay_protocol::supervisor::Process;

pub struct ProcessInfo {
    pub process: Process,
    pub parent: i32,
    pub group: i32,
}
