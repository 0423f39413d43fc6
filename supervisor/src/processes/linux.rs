//! Processes on Linux, from `/proc`.

use std::sync::LazyLock;

use belay_protocol::supervisor::Process;

use super::info::ProcessInfo;

/// A hash of the boot id. Start times count from boot, so they identify a process only together
/// with this.
static BOOT_ID_HASH: LazyLock<u64> = LazyLock::new(|| {
    let id = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    u64::from(crc32fast::hash(&id)) << 32
});

pub fn pids() -> Vec<i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub fn describe(pid: i32) -> Option<ProcessInfo> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // Skip the command name, which is in parentheses and may contain any character.
    let fields: Vec<&str> = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..])
        .ok()?
        .split_whitespace()
        .collect();
    let state = *fields.first()?;
    let parent = fields.get(1)?;
    let group = fields.get(2)?;
    let threads = *fields.get(17)?;
    let started = fields.get(19)?;
    // A process whose first thread has exited shows as a zombie while the others run.
    if state == "X" || (state == "Z" && threads == "1") {
        return None;
    }
    let process = Process {
        pid,
        birth: *BOOT_ID_HASH ^ started.parse::<u64>().ok()?,
    };
    Some(ProcessInfo {
        process,
        parent: parent.parse().ok()?,
        group: group.parse().ok()?,
    })
}

pub fn environment(pid: i32) -> Option<Vec<u8>> {
    std::fs::read(format!("/proc/{pid}/environ")).ok()
}
