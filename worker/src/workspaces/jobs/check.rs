//! Runs a project's check, for the submit and merge jobs.
//!
//! Checks of one project run side by side, so they can get in each other's way: two may want the
//! same port or database. A check that fails beside another is therefore run again alone.

use std::fs::File;
use std::io::Write;

use belay_protocol::worker::{Script, Workspace};
use sha2::{Digest, Sha256};

use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{JobError, Result, failed, report_status};
use crate::workspaces::script::{self, ScriptKind};
use crate::workspaces::slow_step::report_if_slow;
use crate::workspaces::working_copy::WorkingCopy;

const OTHER_CHECKS: &str = "another check of the project";

/// Whether a check may run beside other checks of its project.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Yes, and the merge queue decides whether a failure needs another run.
    Shared,
    /// Yes, but it runs again alone if it fails there.
    RetryAlone,
    Alone,
}

/// Sets up and checks HEAD of a folder whose work is all committed, and discards what the check
/// changes.
pub fn check_head(
    copy: &mut WorkingCopy,
    workspace: &Workspace,
    check: &Script,
    sharing: Sharing,
) -> Result<()> {
    let context = copy.context;
    take_turn(context, check, sharing, || {
        let head = copy.git.head()?;
        copy.record.has_run_commands = true;
        copy.with_rollback(|copy| {
            if copy.record.discard && context.tracks_setup {
                copy.set_up_from_snapshot(workspace)?;
            } else {
                copy.set_up(workspace)?;
            }
            run_once(context, check, copy.record.port)?;
            copy.discard_changes(&head)
        })
    })
}

/// Checks a folder that has no repository.
pub fn check_plain_folder(context: &WorkspaceContext, check: &Script) -> Result<()> {
    take_turn(context, check, Sharing::RetryAlone, || {
        run_once(context, check, script::find_free_port())
    })
}

fn run_once(context: &WorkspaceContext, check: &Script, port: u16) -> Result<()> {
    match script::run(context, ScriptKind::Check, check, port)? {
        Some(reason) => Err(failed(reason)),
        None => Ok(()),
    }
}

fn take_turn(
    context: &WorkspaceContext,
    check: &Script,
    sharing: Sharing,
    mut attempt: impl FnMut() -> Result<()>,
) -> Result<()> {
    let project = check.variables.get("BELAY_PROJECT");
    let project = hex::encode(&Sha256::digest(project.map_or("", String::as_str))[..8]);
    // Each running check shares `running`. Whoever holds `entry` keeps further checks from starting.
    let running = context.open_lock(&format!("checks-{project}"))?;
    let entry = context.open_lock(&format!("checks-{project}-entry"))?;

    report_if_slow(OTHER_CHECKS, || entry.lock())?;
    if sharing == Sharing::Alone {
        report_if_slow(OTHER_CHECKS, || running.lock())?;
        return attempt();
    }
    let started_alone = running.try_lock().is_ok();
    if started_alone {
        running.set_len(0)?;
    }
    report_if_slow(OTHER_CHECKS, || running.lock_shared())?;
    let starts = count_start(&running)?;
    entry.unlock()?;

    let result = attempt();
    let ran_alone = started_alone && running.metadata()?.len() == starts;
    if ran_alone || sharing == Sharing::Shared || !matches!(result, Err(JobError::Failed(_))) {
        return result;
    }
    report_status("Another check of the project ran meanwhile, so this one runs again alone.");
    running.unlock()?;
    report_if_slow(OTHER_CHECKS, || entry.lock().and_then(|()| running.lock()))?;
    attempt()
}

/// The lock file has one byte for each check that has started. Returns their number.
fn count_start(mut running: &File) -> Result<u64> {
    running.write_all(b".")?;
    Ok(running.metadata()?.len())
}
