//! Processes on Linux, from `/proc`.

use std::sync::LazyLock;

use belay_protocol::supervisor::Process;

use super::living::Living;

/// Start times count from the boot, so they tell processes apart only together with this.
static BOOT: LazyLock<u64> = LazyLock::new(|| {
    let id = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    u64::from(crc32fast::hash(&id)) << 32
});

pub fn ids() -> Vec<i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn describe(pid: i32) -> Option<Living> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes first, in brackets, and may hold anything.
    let fields: Vec<&str> =
        str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?.split_whitespace().collect();
    let (state, parent, group) = (*fields.first()?, fields.get(1)?, fields.get(2)?);
    let (threads, started) = (*fields.get(17)?, fields.get(19)?);
    // A process whose first thread has exited shows as a zombie while the others run.
    if state == "X" || (state == "Z" && threads == "1") {
        return None;
    }
    let process = Process { pid, birth: *BOOT ^ started.parse::<u64>().ok()? };
    Some(Living { process, parent: parent.parse().ok()?, group: group.parse().ok()? })
}

pub fn environment(pid: i32) -> Option<Vec<u8>> {
    std::fs::read(format!("/proc/{pid}/environ")).ok()
}
