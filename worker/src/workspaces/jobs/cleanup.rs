//! The cleanup job: removes a worktree, unless it holds work that exists nowhere else.

use std::fs;

use belay_protocol::worker::JobResult;
use belay_protocol::worker::job_result::Verdict;

use crate::workspaces::context::{WorkspaceContext, remove_folder};
use crate::workspaces::git::Git;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::{Result, job_result, refused};
use crate::workspaces::record::{WorktreeRecord, describe_unsaved_work, is_saved};

pub fn run(context: &WorkspaceContext) -> Result<JobResult> {
    let folder = context.folder();
    // A folder without a record is not a worktree, so its files may exist nowhere else. It is
    // removed only if it is empty.
    let Some(mut record) = WorktreeRecord::load(context)? else {
        let _ = fs::remove_dir(&folder);
        return Ok(job_result(Verdict::Done, ""));
    };
    let mirror = Mirror::for_url(context, &record.url, record.mirror_layout);
    let git = Git::worktree(context, mirror.path());
    if record.is_complete
        && context.has_files()
        && let Some(unsaved_work) = describe_unsaved_work(&git, &record)?
    {
        return Err(refused(format!(
            "{} holds {unsaved_work}.",
            folder.display()
        )));
    }
    record.is_complete = false;
    record.save(context)?;
    remove_folder(&folder)?;

    let _lock = mirror.lock()?;
    remove_folder(&git.git_dir)?;
    if let Some(branch) = record
        .branch
        .as_ref()
        .map(|name| format!("refs/heads/{name}"))
        && let Some(tip) = mirror.git.resolve_commit(&branch)?
        && is_saved(&mirror.git, &tip, &record)?
    {
        mirror.git.run(&["update-ref", "-d", &branch])?;
    }
    fs::remove_file(WorktreeRecord::path(context))?;
    Ok(job_result(Verdict::Done, ""))
}
