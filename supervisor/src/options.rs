//! The supervisor's arguments and its one variable.

use std::ffi::OsString;
use std::path::PathBuf;

use belay_protocol::limits;

use crate::sweep::Method;

/// Set to `portable`, this makes a supervisor on Linux find descendants as it does on macOS.
pub const SWEEP_VARIABLE: &str = "BELAY_SWEEP";

pub const USAGE: &str = "usage: belay supervise FOLDER [--cap BYTES]\nA worker starts this for each agent.";

pub struct Options {
    pub folder: PathBuf,
    /// With this much in the journal, the child's output is no longer read.
    pub cap: u64,
    pub method: Method,
}

impl Options {
    pub fn parse(args: &[OsString]) -> Option<Self> {
        let (folder, cap) = match args {
            [folder] => (folder, limits::JOURNAL_BYTES),
            [folder, flag, cap] if flag == "--cap" => (folder, cap.to_str()?.parse().ok()?),
            _ => return None,
        };
        if folder.as_encoded_bytes().starts_with(b"-") {
            return None;
        }
        let portable = !cfg!(target_os = "linux") || std::env::var_os(SWEEP_VARIABLE).is_some_and(|v| v == "portable");
        Some(Self { folder: folder.into(), cap, method: if portable { Method::Portable } else { Method::Subreaper } })
    }
}
