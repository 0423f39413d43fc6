//! Hands a checkout's guidance to the CLI that is about to start, and reports what was left out.

use std::path::{Path, PathBuf};

use super::context::WorkspaceContext;
use super::git::Git;
use super::outcome::{Result, report_status};
use crate::adapters::guidance::{self, Handover};
use crate::untrusted_folder::UntrustedFolder;

pub fn hand_over(
    context: &WorkspaceContext,
    git: &Git,
    directory: &str,
    scratch: &Path,
) -> Result<Handover> {
    let tracked = list_tracked_files(git)?;
    let (handover, left_out) = guidance::prepare(scratch, &context.folder(), directory, &tracked)?;
    let scratch = UntrustedFolder::open(scratch)?;
    for (path, text) in &handover.files {
        scratch.replace(path, text)?;
    }
    if let Some(left_out) = left_out {
        report_status(left_out);
    }
    Ok(handover)
}

fn list_tracked_files(git: &Git) -> Result<Vec<PathBuf>> {
    let list = |option: &str| {
        let mut arguments = vec!["ls-files", "-z", option, "--"];
        arguments.extend(guidance::SEARCH_PATTERNS);
        git.fields(&arguments, None)
    };
    // A damaged submodule must not stop the run that would repair it.
    let files = list("--recurse-submodules").or_else(|_| list("--cached"))?;
    Ok(files.into_iter().map(PathBuf::from).collect())
}
