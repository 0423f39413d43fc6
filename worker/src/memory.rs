//! Measures the machine's memory, by which the server spreads a team's agents.

use belay_protocol::worker::Memory;

const MIB: u64 = 1 << 20;
/// Each report is a write on the server, so a smaller change is not one.
const MIN_REPORTED_CHANGE: u64 = 512 * MIB;

/// The memory to report now: `previous`, unless it is far from the truth.
pub fn to_report(limit_mib: Option<u32>, previous: Option<Memory>) -> Option<Memory> {
    let mut memory = measure()?;
    if let Some(limit) = limit_mib.map(|mib| u64::from(mib) * MIB) {
        memory.total_bytes = memory.total_bytes.min(limit);
        memory.available_bytes = memory.available_bytes.min(limit);
    }
    let is_close = |previous: &Memory| {
        let change = previous.available_bytes.abs_diff(memory.available_bytes);
        previous.total_bytes == memory.total_bytes
            && change < MIN_REPORTED_CHANGE.max(previous.available_bytes / 4)
    };
    previous.filter(is_close).or(Some(memory))
}

#[cfg(not(target_os = "macos"))]
fn measure() -> Option<Memory> {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let field = |text: &str, name: &str| -> Option<u64> {
        let mut words = text.split_whitespace().skip_while(|word| *word != name);
        words.nth(1)?.parse().ok()
    };
    let info = read("/proc/meminfo")?;
    let mut memory = Memory {
        total_bytes: field(&info, "MemTotal:")? * 1024,
        available_bytes: field(&info, "MemAvailable:")? * 1024,
    };
    // In a container, `/proc/meminfo` describes the host.
    let limit = read("/sys/fs/cgroup/memory.max").and_then(|text| text.trim().parse::<u64>().ok());
    if let Some(limit) = limit {
        let used = read("/sys/fs/cgroup/memory.stat").and_then(|stat| field(&stat, "anon"));
        let available = limit.saturating_sub(used.unwrap_or(0));
        memory.total_bytes = memory.total_bytes.min(limit);
        memory.available_bytes = memory.available_bytes.min(available);
    }
    Some(memory)
}

#[cfg(target_os = "macos")]
fn measure() -> Option<Memory> {
    let output = std::process::Command::new("/usr/sbin/sysctl")
        .args(["-n", "hw.memsize", "kern.memorystatus_level"])
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.lines().map(|line| line.parse::<u64>().ok());
    let total_bytes = numbers.next()??;
    let available_percent = numbers.next()??;
    Some(Memory {
        total_bytes,
        available_bytes: total_bytes / 100 * available_percent,
    })
}
