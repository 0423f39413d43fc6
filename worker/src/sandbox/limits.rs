//! Counts a sandbox's memory and processes from inside it, and says when they pass a limit.

use std::fs;

use belay_protocol::worker::Resources;
use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

use super::SandboxConfig;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub memory_mib: u32,
    pub processes: u32,
}

impl From<&SandboxConfig> for Limits {
    fn from(config: &SandboxConfig) -> Self {
        Self {
            memory_mib: config.memory_mib.get(),
            processes: config.processes.get(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Memory,
    Processes,
}

impl Limits {
    pub fn memory_bytes(self) -> u64 {
        u64::from(self.memory_mib) * MIB
    }

    /// Completes a sentence such as "The check …".
    pub fn describe(self, reached: Limit) -> String {
        let (limit, setting) = match reached {
            Limit::Memory => (format!("{} MiB of memory", self.memory_mib), "memory_mib"),
            Limit::Processes => (
                format!("{} processes and threads", self.processes),
                "processes",
            ),
        };
        format!(
            "was killed at the sandbox's limit of {limit}. To raise it, set `{setting}` under \
             [sandbox] in the worker's worker.toml"
        )
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    pub peak_memory_bytes: u64,
    pub cpu_ms: u64,
    /// Whether anything runs besides the first process.
    pub has_processes: bool,
    /// The limit for which processes were killed since the last measurement.
    pub reached: Option<Limit>,
}

#[derive(Default)]
pub struct Monitor {
    pub limits: Option<Limits>,
    peak_memory_bytes: u64,
    reached: Option<Limit>,
}

/// Whether this is the first process of a process namespace, so that all others are the sandbox's.
pub fn has_own_processes() -> bool {
    std::process::id() == 1
}

impl Monitor {
    pub fn is_over_limit(&mut self) -> bool {
        let Some(limits) = self.limits else {
            return false;
        };
        let pids = list_other_processes();
        let statuses: Vec<_> = pids
            .iter()
            .map(|pid| read_proc_file(pid, "status"))
            .collect();
        let threads: u64 = statuses
            .iter()
            .map(|status| sum_fields(status, &["Threads"]))
            .sum();
        if threads > limits.processes.into() {
            self.reached = Some(Limit::Processes);
            return true;
        }

        let upper_bound =
            |status: &String| sum_fields(status, &["RssAnon", "RssShmem", "VmSwap"]) * KIB;
        let shared_files = shared_memory_bytes();
        let mut memory = shared_files + statuses.iter().map(upper_bound).sum::<u64>();
        // That counts a page once for each process that shares it. The exact count costs more.
        if memory > limits.memory_bytes() {
            let mut private = 0;
            let mut shared = 0;
            for (pid, status) in pids.iter().zip(&statuses) {
                let exact = read_proc_file(pid, "smaps_rollup");
                if exact.is_empty() {
                    private += upper_bound(status);
                }
                private += sum_fields(&exact, &["Pss_Anon", "SwapPss"]) * KIB;
                shared += sum_fields(&exact, &["Pss_Shmem"]) * KIB;
            }
            memory = private + shared.max(shared_files);
        }
        self.peak_memory_bytes = self.peak_memory_bytes.max(memory);
        if memory > limits.memory_bytes() && !pids.is_empty() {
            self.reached = Some(Limit::Memory);
            return true;
        }
        false
    }

    pub fn take_usage(&mut self) -> Usage {
        let Resources {
            peak_memory_bytes,
            cpu_ms,
        } = belay_supervisor::resources_of_children();
        Usage {
            // A short process can fall between two counts.
            peak_memory_bytes: self.peak_memory_bytes.max(peak_memory_bytes),
            cpu_ms,
            has_processes: !list_other_processes().is_empty(),
            reached: self.reached.take(),
        }
    }
}

fn list_other_processes() -> Vec<String> {
    if !has_own_processes() {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.parse().is_ok_and(|pid: u32| pid != 1))
        .collect()
}

/// Empty if the process has exited.
fn read_proc_file(pid: &str, name: &str) -> String {
    let bytes = fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Adds up lines such as `RssAnon:  120 kB`.
fn sum_fields(text: &str, names: &[&str]) -> u64 {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields
        .filter(|(name, _)| names.contains(name))
        .filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok())
        .sum()
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
fn shared_memory_bytes() -> u64 {
    statvfs("/dev/shm").map_or(0, |disk| {
        (disk.blocks() - disk.blocks_free()) as u64 * disk.fragment_size() as u64
    })
}
