//! The merge job: merges a submitted commit with the base branch, runs the check on the result, and
//! pushes exactly what was checked.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{JobResult, Merge};

use super::check::run_check;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{
    Result, conflict, job_result, refused, report_status, required, unsupported_spec,
};
use crate::workspaces::worktree::Worktree;

/// How many times the base branch may move during the check before the job gives up and tells a
/// user.
const MAX_MERGE_ATTEMPTS: u32 = 5;

pub fn run(context: &WorkspaceContext, merge: &Merge) -> Result<JobResult> {
    let workspace = required(merge.workspace.as_ref())?;
    let Some(Checkout::Disposable(checkout)) = &workspace.checkout else {
        return Err(unsupported_spec());
    };
    let mut worktree = Worktree::open(context, workspace)?;
    worktree.fetch()?;
    let base = worktree
        .mirror
        .base_branch(required(workspace.repository.as_ref())?)?;
    let commit = worktree
        .mirror
        .resolve(required(checkout.commit.as_ref())?)?;
    let merged = |merge_commit: String| {
        let detail = format!("Merged into {base} as {merge_commit:.10}.");
        Ok(JobResult {
            commit: Some(merge_commit),
            ..job_result(Verdict::Merged, detail)
        })
    };

    for _ in 0..MAX_MERGE_ATTEMPTS {
        let tip = worktree.mirror.tip(&base)?;
        // Already merged, by an interrupted earlier attempt or by a user.
        if worktree.git.contains(&tip, &commit)? {
            return merged(tip);
        }
        report_status(format!("Merging {commit:.10} into {base}."));
        worktree.reset_to(&tip)?;
        if let Some(files) = worktree.git.merge(&commit, &merge.message)? {
            return Err(conflict(&base, &files));
        }
        let result = worktree.git.head()?;
        if merge.check.is_some() {
            worktree.set_up(workspace)?;
        }
        if let Err(mut error) = run_check(context, merge.check.as_ref()) {
            error.0.detail = format!("Once merged with {base}: {}", error.0.detail);
            return Err(error);
        }

        let Some(reason) = worktree.mirror.push(&result, &base)? else {
            return merged(result);
        };
        if worktree.mirror.fetch().is_err() || worktree.mirror.tip(&base)? == tip {
            return Err(refused(explain_rejected_push(
                &reason,
                &base,
                &worktree.record.url,
                &commit,
            )));
        }
        report_status(format!("{base} has moved meanwhile."));
    }
    Err(refused(format!(
        "{base} moved {MAX_MERGE_ATTEMPTS} times while this was being checked. \
         Merge it again when the branch is less busy."
    )))
}

fn explain_rejected_push(reason: &str, base: &str, url: &str, commit: &str) -> String {
    if reason.contains("checked out") {
        return format!(
            "{base} is checked out in {url}, and Belay never touches your checkout. Run `git merge {commit:.12}` \
             there, or switch to another branch. Then merge this task again."
        );
    }
    format!(
        "{reason}\n\nIf {base} is protected, set the project's `pull_requests`. \
         Then merge this task again."
    )
}
