//! A sandbox's cgroup, with which the kernel holds its limits between two of the monitor's counts.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::limits::{Limit, Limits};

pub struct Cgroup {
    path: PathBuf,
    /// A process joins by writing to it.
    pub processes_file: File,
    seen_kills: u64,
    seen_refused_forks: u64,
}

impl Cgroup {
    pub fn create(parent: &Path, name: &str, limits: Limits) -> anyhow::Result<Self> {
        let path = parent.join(format!("belay-{name}"));
        let create = || {
            fs::write(parent.join("cgroup.subtree_control"), "+memory +pids")?;
            // A helper that was killed has left it.
            let _ = fs::remove_dir(&path);
            fs::create_dir(&path)?;
            fs::write(path.join("memory.max"), limits.memory_bytes().to_string())?;
            fs::write(path.join("memory.oom.group"), "1")?;
            // A kernel without swap has no such file.
            let _ = fs::write(path.join("memory.swap.max"), "0");
            // At this limit a fork only fails. The monitor must see more, to end the run.
            fs::write(
                path.join("pids.max"),
                (u64::from(limits.processes) + 1).to_string(),
            )?;
            File::options().write(true).open(path.join("cgroup.procs"))
        };
        let processes_file = create().with_context(|| {
            format!(
                "cannot create a cgroup in {}. `cgroup` under [sandbox] must name a cgroup v2 folder \
                 that has no processes, and that is delegated to this user with the controllers \
                 `memory` and `pids`",
                parent.display()
            )
        })?;
        Ok(Self {
            path,
            processes_file,
            seen_kills: 0,
            seen_refused_forks: 0,
        })
    }

    /// The limit that the kernel has enforced since the last call, if any.
    pub fn take_reached_limit(&mut self) -> Option<Limit> {
        let kills = self.count_events("memory.events", "oom_kill ");
        let refused_forks = self.count_events("pids.events", "max ");
        let has_killed = std::mem::replace(&mut self.seen_kills, kills) < kills;
        let has_refused =
            std::mem::replace(&mut self.seen_refused_forks, refused_forks) < refused_forks;
        if has_killed {
            return Some(Limit::Memory);
        }
        has_refused.then_some(Limit::Processes)
    }

    fn count_events(&self, file: &str, prefix: &str) -> u64 {
        let events = fs::read_to_string(self.path.join(file)).unwrap_or_default();
        let count = events.lines().find_map(|line| line.strip_prefix(prefix));
        count.and_then(|count| count.parse().ok()).unwrap_or(0)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}
