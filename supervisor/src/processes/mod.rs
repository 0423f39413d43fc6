//! Lists and inspects the operating system's processes.

mod info;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

pub use info::ProcessInfo;
pub use system::describe;

/// All processes except zombies.
pub fn list() -> Vec<ProcessInfo> {
    system::pids().into_iter().filter_map(describe).collect()
}

/// Whether the process was started with `entry`, a `NAME=value`, in its environment.
pub fn has_env_entry(pid: i32, entry: &str) -> bool {
    any_env_entry(pid, |variable| variable == entry.as_bytes())
}

/// Whether any `NAME=value` that the process was started with matches.
pub fn any_env_entry(pid: i32, matches: impl Fn(&[u8]) -> bool) -> bool {
    let Some(environment) = system::environment(pid) else {
        return false;
    };
    environment.split(|byte| *byte == 0).any(matches)
}
