//! Gives a CLI the guidance of its repository: instruction files, rules, skills and deny lists.
//!
//! A CLI that ignores a checkout's settings usually ignores its guidance too, and no CLI reads the
//! files of every other. So an adapter leaves a request in the run's scratch folder, and the
//! workspace helper calls [`prepare`] once the checkout exists. Nothing that is handed over runs a
//! program or grants a permission.

mod checkout;
pub mod deny_lists;
pub mod instructions;
pub mod skills;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use belay_protocol::worker::Launch;
use serde::{Deserialize, Serialize};

pub use self::checkout::{Checkout, SEARCH_PATTERNS};
use self::deny_lists::CommandPrefix;
use super::process_spec::LaunchContext;
use super::{acp, claude, codex};
use crate::saved_state;

const REQUEST_FILE: &str = "guidance.json";

/// The CLI that gets the guidance.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    Claude(claude::guidance::Options),
    Codex,
    Acp(acp::guidance::Options),
}

#[derive(Serialize, Deserialize)]
struct Request {
    reader: Reader,
    trusted: bool,
}

/// What a CLI gets from a checkout.
#[derive(Default)]
pub struct Handover {
    /// To write in the scratch folder before the CLI starts.
    pub files: Vec<(PathBuf, String)>,
    /// To add to the CLI's environment.
    pub env: Vec<(String, String)>,
    /// Text for the CLI's adapter to send.
    pub instructions: Option<String>,
    /// The CLI must read no instruction file itself. `instructions` has those that are safe.
    pub replaces_own_files: bool,
    /// Commands for the CLI's adapter to deny.
    pub forbidden_commands: Vec<CommandPrefix>,
}

/// The file that asks the workspace helper for guidance.
pub fn request_file(context: &LaunchContext, reader: Reader, trusted: bool) -> (PathBuf, String) {
    let request = saved_state::encode(&Request { reader, trusted });
    (context.scratch.join(REQUEST_FILE), request)
}

/// The folder of a run that has no repository, and so no workspace helper, if the folder exists.
pub fn folder_without_repository(launch: &Launch, context: &LaunchContext) -> Option<Checkout> {
    if launch.workspace.is_some() {
        return None;
    }
    Checkout::open(context.folder, "", launch.trust_repository, &[]).ok()
}

/// Answers the request in `scratch`, if there is one. Also returns a sentence on what was left out.
/// `tracked` has the repository's files that match [`SEARCH_PATTERNS`].
pub fn prepare(
    scratch: &Path,
    root: &Path,
    directory: &str,
    tracked: &[PathBuf],
) -> io::Result<(Handover, Option<String>)> {
    let request: Request = match std::fs::read(scratch.join(REQUEST_FILE)) {
        Ok(json) => saved_state::decode(&json).map_err(io::Error::other)?,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Default::default()),
        Err(error) => return Err(error),
    };
    let checkout = Checkout::open(root, directory, request.trusted, tracked)?;
    let handover = match request.reader {
        Reader::Claude(options) => claude::guidance::prepare(&checkout, scratch, options),
        Reader::Codex => codex::guidance::prepare(&checkout),
        Reader::Acp(options) => acp::guidance::prepare(&checkout, scratch, &options),
    };
    Ok((handover, checkout.describe_left_out()))
}
