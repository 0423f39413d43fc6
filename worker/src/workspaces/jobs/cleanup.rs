//! The cleanup job: removes a folder, unless it holds work that exists nowhere else.

use std::fs;

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{Cleanup, JobResult};

use super::archive;
use crate::warm_folders::{self, OWNER_FILE, READY_FILE};
use crate::workspaces::context::{WorkspaceContext, remove_path};
use crate::workspaces::outcome::{Result, job_result, refused};
use crate::workspaces::plain_folder::BASELINE_FILE;
use crate::workspaces::script::{self, ScriptKind};
use crate::workspaces::working_copy::{FolderRecord, WorkingCopy};

/// The record is last, so that an interrupted cleanup is repeated.
const STATE_FILES: [&str; 13] = [
    READY_FILE,
    BASELINE_FILE,
    "config",
    "damaged",
    "generated",
    "inputs",
    "shared",
    "snapshot",
    "snapshot-files",
    "tar",
    "tmp",
    OWNER_FILE,
    "json",
];

pub fn run(context: &WorkspaceContext, request: &Cleanup) -> Result<JobResult> {
    let folder = context.folder();
    let Some(mut record) = FolderRecord::load(context)? else {
        return clean_plain_folder(context, request);
    };
    if record.is_complete && context.has_files() {
        let copy = WorkingCopy::open_existing(context, record)?;
        if let Some(unsaved_work) = copy.describe_unsaved_work()? {
            return Err(refused(format!(
                "{} holds {unsaved_work}.",
                folder.display()
            )));
        }
        if let Some(teardown) = &request.teardown
            && copy.record.has_run_commands
            && let Some(reason) =
                script::run(context, ScriptKind::Teardown, teardown, copy.record.port)?
        {
            return Err(refused(reason));
        }
        remove_path(&copy.linked_worktree_git_dir())?;
        record = copy.record;
    }
    record.is_complete = false;
    record.save(context)?;
    remove_folder_and_state(context)
}

/// The files of a folder without a repository exist nowhere else, until the server has an archive.
fn clean_plain_folder(context: &WorkspaceContext, request: &Cleanup) -> Result<JobResult> {
    let Some(request) = &request.archive else {
        let _ = fs::remove_dir(context.folder());
        return Ok(job_result(Verdict::Done, ""));
    };
    let result = archive::run(context, request)?;
    if result.archive.is_some() {
        return Ok(result);
    }
    remove_folder_and_state(context)
}

pub(super) fn remove_folder_and_state(context: &WorkspaceContext) -> Result<JobResult> {
    if let Some(isolation) = &context.isolation {
        isolation.finish();
    }
    remove_path(&context.folder())?;
    remove_path(&context.data_dir.sandbox_folder(&context.folder_name))?;
    if let Some(owner) = warm_folders::find_owner(&context.data_dir, &context.folder_name) {
        let link = context.data_dir.work_folder(&owner);
        if link.is_symlink() {
            fs::remove_file(link)?;
        }
    }
    for extension in STATE_FILES {
        remove_path(&context.state_file(extension))?;
    }
    Ok(job_result(Verdict::Done, ""))
}
