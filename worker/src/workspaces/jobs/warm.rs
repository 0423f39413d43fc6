//! The jobs for warm folders. A warm folder is set up once. It then stays as it is, until a task
//! takes it or it is removed.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{InspectWarm, JobResult, RemoveWarm, Script, Workspace};
use nix::libc;

use super::cleanup::remove_folder_and_state;
use crate::warm_folders::{self, READY_FILE};
use crate::workspaces::context::{WorkspaceContext, remove_path};
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::{Result, job_result, refused, required};
use crate::workspaces::script::{self, ScriptKind};
use crate::workspaces::working_copy::{FolderRecord, WorkingCopy, is_warm_folder_current};

/// Runs and checks get the processor first.
const NICENESS: libc::c_int = 10;

pub fn prepare(context: &WorkspaceContext, workspace: &Workspace) -> Result<JobResult> {
    let done = job_result(Verdict::Done, "");
    if is_taken(context) {
        return Err(refused("A task has taken this folder."));
    }
    if context.state_file(READY_FILE).exists() {
        return Ok(done);
    }
    // SAFETY: it changes only this process's priority.
    unsafe { libc::nice(NICENESS) };
    // A set-up that was killed may have left anything. The port stays, because it may have
    // started a container that is named after it.
    let earlier = FolderRecord::load(context)?;
    if let Some(mut record) = earlier.clone() {
        record.is_complete = false;
        record.is_warm = false;
        record.save(context)?;
    }
    remove_path(&context.folder())?;

    let mut copy = WorkingCopy::open(context, workspace)?;
    if let Some(earlier) = earlier {
        copy.record.port = earlier.port;
    }
    copy.set_up(workspace)?;
    // They would end with this job anyway, but may write in the folder as they do.
    script::end_background_processes(context)?;
    copy.mark_as_warm()?;
    Ok(done)
}

pub fn inspect(context: &WorkspaceContext, request: &InspectWarm) -> Result<JobResult> {
    let workspace = required(request.workspace.as_ref())?;
    let repository = required(workspace.repository.as_ref())?;
    let mirror = Mirror::for_repository(context, repository)?;
    mirror.fetch()?;
    let tip = mirror.tip(&mirror.base_branch(repository)?)?;
    let mut outdated_folders = Vec::new();
    for folder in &request.folders {
        if !warm_folders::is_available(&context.data_dir, folder)
            || !is_warm_folder_current(&mirror, folder, workspace, &tip)?
        {
            outdated_folders.push(folder.clone());
        }
    }
    Ok(JobResult {
        outdated_folders,
        ..job_result(Verdict::Done, "")
    })
}

pub fn remove(context: &WorkspaceContext, request: &RemoveWarm) -> Result<JobResult> {
    if is_taken(context) {
        return Ok(job_result(Verdict::Done, ""));
    }
    remove_path(&context.state_file(READY_FILE))?;
    let torn_down = match &request.teardown {
        Some(teardown) => tear_down(context, teardown),
        None => Ok(()),
    };
    let removed = remove_folder_and_state(context)?;
    torn_down.map(|()| removed)
}

fn tear_down(context: &WorkspaceContext, teardown: &Script) -> Result<()> {
    if let Some(record) = FolderRecord::load(context)?
        && record.has_run_commands
        && context.has_files()
        && let Some(reason) = script::run(context, ScriptKind::Teardown, teardown, record.port)?
    {
        return Err(refused(reason));
    }
    Ok(())
}

/// A server that was restored from a backup may not know it.
fn is_taken(context: &WorkspaceContext) -> bool {
    warm_folders::find_owner(&context.data_dir, &context.folder_name).is_some()
}
