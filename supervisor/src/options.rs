//! The supervisor's command-line arguments and its one environment variable.

use std::ffi::OsString;
use std::path::PathBuf;

use belay_protocol::limits;

use crate::sweep::SweepMethod;

/// When set to `portable`, a supervisor on Linux finds descendants the way it does on macOS.
pub const SWEEP_VARIABLE: &str = "BELAY_SWEEP";

pub const USAGE: &str = "usage: belay supervise FOLDER [--cap BYTES]\n\
                         A worker starts this for each agent.";

pub struct Options {
    pub folder: PathBuf,
    /// When the journal reaches this many bytes, the supervisor stops reading the child's output.
    pub max_journal_bytes: u64,
    pub sweep_method: SweepMethod,
}

impl Options {
    pub fn parse(args: &[OsString]) -> Option<Self> {
        let (folder, max_journal_bytes) = match args {
            [folder] => (folder, limits::MAX_JOURNAL_BYTES),
            [folder, flag, max_journal_bytes] if flag == "--cap" => {
                (folder, max_journal_bytes.to_str()?.parse().ok()?)
            }
            _ => return None,
        };
        if folder.as_encoded_bytes().starts_with(b"-") {
            return None;
        }
        let portable = !cfg!(target_os = "linux")
            || std::env::var_os(SWEEP_VARIABLE).is_some_and(|value| value == "portable");
        let sweep_method = if portable {
            SweepMethod::Portable
        } else {
            SweepMethod::Subreaper
        };
        Some(Self {
            folder: folder.into(),
            max_journal_bytes,
            sweep_method,
        })
    }
}
