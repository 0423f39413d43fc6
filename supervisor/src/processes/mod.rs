//! What the operating system says about its processes.

mod living;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use living::Living;
pub use system::describe;

/// Every process but the zombies.
pub fn living() -> Vec<Living> {
    system::ids().into_iter().filter_map(describe).collect()
}

/// Whether the process was started with `entry`, a `NAME=value`, in its environment.
pub fn carries(pid: i32, entry: &str) -> bool {
    system::environment(pid).is_some_and(|all| all.split(|byte| *byte == 0).any(|one| one == entry.as_bytes()))
}
