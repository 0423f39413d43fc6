//! The cleanup job: removes a folder, unless it holds work that exists nowhere else.

use std::fs;

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{Cleanup, JobResult};

use crate::workspaces::context::{WorkspaceContext, remove_path};
use crate::workspaces::outcome::{Result, job_result, refused};
use crate::workspaces::script::{self, ScriptKind};
use crate::workspaces::working_copy::{FolderRecord, WorkingCopy};

/// The record is last, so that an interrupted cleanup is repeated.
const STATE_FILES: [&str; 5] = ["config", "damaged", "generated", "tmp", "json"];

pub fn run(context: &WorkspaceContext, request: &Cleanup) -> Result<JobResult> {
    let folder = context.folder();
    // A folder without a record is not a working copy, so its files may exist nowhere else. It is
    // removed only if it is empty.
    let Some(mut record) = FolderRecord::load(context)? else {
        let _ = fs::remove_dir(&folder);
        return Ok(job_result(Verdict::Done, ""));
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
    remove_path(&folder)?;
    for extension in STATE_FILES {
        remove_path(&context.state_file(extension))?;
    }
    Ok(job_result(Verdict::Done, ""))
}
