//! The memory and CPU time that processes have used, from the kernel's accounting.

use belay_protocol::worker::Resources;
use nix::libc;
use nix::sys::resource::{UsageWho, getrusage};

/// macOS counts a process's memory in bytes, and Linux in KiB.
const MEMORY_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub fn from_rusage(usage: &libc::rusage) -> Resources {
    let millis = |time: libc::timeval| time.tv_sec as u64 * 1000 + time.tv_usec as u64 / 1000;
    Resources {
        peak_memory_bytes: usage.ru_maxrss as u64 * MEMORY_UNIT,
        cpu_ms: millis(usage.ru_utime) + millis(usage.ru_stime),
    }
}

/// The CPU time of all descendants that have been reaped, and the peak memory of the largest.
pub fn resources_of_children() -> Resources {
    getrusage(UsageWho::RUSAGE_CHILDREN)
        .map_or(Resources::default(), |usage| from_rusage(usage.as_ref()))
}
