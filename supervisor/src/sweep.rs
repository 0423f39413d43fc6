//! A sweep finds and kills every descendant of a launch. CLIs run each shell command in its own
//! process session, so signaling one process group would miss them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use belay_protocol::supervisor::{MARKER, Process, Spawned};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

use crate::processes::{self, ProcessInfo};

/// The time between SIGTERM and SIGKILL.
const TERMINATION_GRACE: Duration = Duration::from_secs(3);
/// A process that survives SIGKILL this long is stuck in the kernel, and will run no more of its
/// own code.
const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// The time between passes. Polling is needed because only the exit of a direct child causes a
/// signal.
pub const PASS_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SweepMethod {
    /// Orphans become the supervisor's children, so its process tree contains every descendant.
    Subreaper,
    /// Searches the process tree, the child's process group, and all processes with the launch's
    /// marker variable, each with its descendants.
    Portable,
}

pub struct Sweep {
    marker: Option<String>,
    /// The child's process group and session. A group id alone may have been reused.
    group: Option<(i32, Pid)>,
    /// A process stays in this set even after its parent dies.
    found: HashSet<Process>,
    terminated: HashSet<Process>,
    started: Instant,
}

/// Ends every descendant of this process, with SIGTERM and then SIGKILL.
pub fn kill_descendants() {
    let mut sweep = Sweep::with_targets(None, None);
    while !sweep.run_pass() {
        std::thread::sleep(PASS_INTERVAL);
    }
}

impl Sweep {
    pub fn new(sweep_method: SweepMethod, launch: &str, spawned: Spawned) -> Self {
        match sweep_method {
            SweepMethod::Subreaper => Self::with_targets(None, None),
            SweepMethod::Portable => Self::with_targets(Some(launch), Some(spawned)),
        }
    }

    /// Kills what a dead supervisor left running. Its child's pid may have been reused since.
    pub fn kill_abandoned(launch: &str, spawned: Option<Spawned>) {
        // In a copy of a data folder, the journal names a child whose supervisor is alive.
        if let Some(Spawned {
            child: Some(child),
            session,
        }) = spawned
            && processes::describe(child.pid)
                .is_some_and(|info| info.process == child && info.parent == session)
        {
            return;
        }
        let is_reused = |child: Process| {
            processes::describe(child.pid).is_some_and(|current| current.process != child)
        };
        let mut sweep = Self::with_targets(
            Some(launch),
            spawned.filter(|spawned| !spawned.child.is_some_and(is_reused)),
        );
        while !sweep.run_pass() {
            std::thread::sleep(PASS_INTERVAL);
        }
    }

    fn with_targets(launch: Option<&str>, spawned: Option<Spawned>) -> Self {
        let child = spawned.and_then(|spawned| spawned.child);
        Self {
            marker: launch.map(|launch| format!("{MARKER}={launch}")),
            group: child
                .zip(spawned)
                .map(|(child, spawned)| (child.pid, Pid::from_raw(spawned.session))),
            found: child.into_iter().collect(),
            terminated: HashSet::new(),
            started: Instant::now(),
        }
    }

    /// Signals the remaining processes. Returns true once the sweep is finished.
    pub fn run_pass(&mut self) -> bool {
        // Scan twice: one scan misses a process that forks and exits during it, and also misses its
        // child.
        (self.signal_all() && self.signal_all())
            || self.started.elapsed() > TERMINATION_GRACE + KILL_TIMEOUT
    }

    /// Returns true if there is no process left to wait for.
    fn signal_all(&mut self) -> bool {
        let mut none_left = true;
        for process in self.find_descendants() {
            let pid = Pid::from_raw(process.pid);
            let result = if self.started.elapsed() > TERMINATION_GRACE {
                kill(pid, Signal::SIGKILL)
            } else if self.terminated.insert(process) {
                kill(pid, Signal::SIGTERM).and_then(|()| kill(pid, Signal::SIGCONT))
            } else {
                kill(pid, None)
            };
            // Do not wait for a process of another user, such as one that `sudo` started.
            none_left &= result == Err(nix::Error::EPERM);
        }
        none_left
    }

    /// Parents come before their children, so that a shell is killed before it can start its next
    /// command.
    fn find_descendants(&mut self) -> Vec<Process> {
        let own_pid = getpid().as_raw();
        let mut others: Vec<ProcessInfo> = processes::list()
            .into_iter()
            .filter(|info| info.process.pid != own_pid)
            .collect();
        let mut descendants: Vec<ProcessInfo> = others
            .extract_if(.., |info| {
                info.parent == own_pid || self.belongs_to_launch(info)
            })
            .collect();
        let mut next = 0;
        while let Some(parent) = descendants.get(next).map(|info| info.process.pid) {
            descendants.extend(others.extract_if(.., |info| info.parent == parent));
            next += 1;
        }
        let pids: HashSet<i32> = descendants.iter().map(|info| info.process.pid).collect();
        descendants.sort_by_key(|info| pids.contains(&info.parent));
        self.found
            .extend(descendants.iter().map(|info| info.process));
        descendants.into_iter().map(|info| info.process).collect()
    }

    fn belongs_to_launch(&self, info: &ProcessInfo) -> bool {
        self.found.contains(&info.process)
            || self.group.is_some_and(|(group, session)| {
                info.group == group && getsid(Some(Pid::from_raw(info.process.pid))) == Ok(session)
            })
            || self
                .marker
                .as_ref()
                .is_some_and(|marker| processes::has_env_entry(info.process.pid, marker))
    }
}
