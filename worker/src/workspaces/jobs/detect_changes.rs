//! The job that tells whether a folder's files have changed since its task was completed.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{DetectChanges, JobResult};

use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{Result, job_result};
use crate::workspaces::plain_folder;
use crate::workspaces::working_copy::{FolderRecord, WorkingCopy};

pub fn run(context: &WorkspaceContext, request: &DetectChanges) -> Result<JobResult> {
    let has_changed = match FolderRecord::load(context)? {
        None => plain_folder::differs_from_baseline(context)?,
        // The published commit stands, whatever became of the folder.
        Some(record) if !record.is_complete || !context.has_files() => false,
        Some(record) => {
            let copy = WorkingCopy::open_existing(context, record)?;
            copy.git.resolve_commit("HEAD")? != request.commit
                || copy.has_staged_changes()?
                || !copy.list_unstaged_work()?.is_empty()
        }
    };
    let verdict = if has_changed {
        Verdict::Resubmit
    } else {
        Verdict::Done
    };
    Ok(job_result(verdict, ""))
}
