//! What a helper reports about its sandbox. The reports travel through the journal on stderr,
//! because stdout belongs to the CLI.
//!
//! A report is [`MARKER`], JSON and a newline. Journals store these, so the format must not change.
//! A confined process cannot forge one, since its stderr passes through [`relay_stderr`].

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

/// ASCII's record separator.
pub const MARKER: u8 = 0x1e;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// `decision` is a `HostAccess.Decision`.
    Host {
        host: String,
        decision: i32,
        text: String,
    },
    /// A line for the run's activity.
    Notice(String),
    /// The run was killed at a limit.
    LimitReached(String),
    /// The sandbox or the CLI did not start.
    NotStarted(String),
    Usage {
        peak_memory_bytes: u64,
        cpu_ms: u64,
    },
}

impl Report {
    pub fn send(&self) {
        let json = serde_json::to_vec(self).expect("a report is plain data");
        // If the write fails, the supervisor has died, and the next one will kill this process.
        let _ = io::stderr().write_all(&[&[MARKER], &json[..], b"\n"].concat());
    }
}

/// Copies a confined process's stderr to this process's, until it closes.
pub fn relay_stderr(mut source: impl Read) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = source.read(&mut buffer) {
        let chunk = &mut buffer[..count];
        for byte in chunk.iter_mut().filter(|byte| **byte == MARKER) {
            *byte = b' ';
        }
        let _ = io::stderr().write_all(chunk);
    }
}
