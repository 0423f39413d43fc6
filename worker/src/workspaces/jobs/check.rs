//! Runs a project's check command, for the submit and merge jobs.

use belay_protocol::worker::Script;

use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{Result, failed};
use crate::workspaces::process;

/// Succeeds if there is no check.
pub fn run_check(context: &WorkspaceContext, check: Option<&Script>) -> Result<()> {
    let Some(check) = check else { return Ok(()) };
    match process::run_script(context, "check", check)? {
        Some(reason) => Err(failed(reason)),
        None => Ok(()),
    }
}
