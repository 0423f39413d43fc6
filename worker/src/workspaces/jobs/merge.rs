//! The merge job: applies a revision's own changes to the base branch, runs the check on the
//! result, and pushes exactly what was checked.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::merge::Strategy;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Disposable, JobResult, Merge, Workspace};

use super::check::check_head;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::mirror::{CommitRange, Mirror, PushOutcome};
use crate::workspaces::outcome::{
    Conflict, JobError, Result, failed, job_result, refused, report_status, required,
    unsupported_spec,
};
use crate::workspaces::working_copy::WorkingCopy;

/// How many times the base branch may move during the check before the job gives up and tells a
/// user.
const MAX_MERGE_ATTEMPTS: u32 = 5;
/// Names the revision in the commits that land it, so that a repeated job finds them.
const REVISION_TRAILER: &str = "Belay-Revision";

pub fn run(context: &WorkspaceContext, merge: &Merge) -> Result<JobResult> {
    let workspace = required(merge.workspace.as_ref())?;
    let Some(Checkout::Disposable(checkout)) = &workspace.checkout else {
        return Err(unsupported_spec());
    };
    let at_base = Workspace {
        checkout: Some(Checkout::Disposable(Disposable {
            commit: None,
            discard: true,
        })),
        ..workspace.clone()
    };
    let mut copy = WorkingCopy::open(context, &at_base)?;
    copy.mirror.fetch_once()?;
    let base = copy
        .mirror
        .base_branch(required(workspace.repository.as_ref())?)?;
    copy.record.base = base.clone();
    let Some(commit) = copy
        .mirror
        .find_commit(required(checkout.commit.as_ref())?)?
    else {
        return Ok(job_result(
            Verdict::Resubmit,
            "The task's branch was deleted.",
        ));
    };

    for _ in 0..MAX_MERGE_ATTEMPTS {
        copy.fetch()?;
        let tip = copy.base_tip()?;
        let range = copy
            .mirror
            .range(&commit, merge.excluded.iter().chain([&tip]))?;
        let merged = |copy: &WorkingCopy, merge_commit: String, detail: String| {
            copy.mirror.delete_merged_branches(&merge.delete_branches);
            Ok(JobResult {
                commit: Some(merge_commit),
                ..job_result(Verdict::Merged, detail)
            })
        };
        let merged_as = |commit: &str| format!("Merged into {base} as {commit:.10}.");

        if let Some(landed) = find_earlier_merge(&mut copy, &range, &tip)? {
            return merged(&copy, landed.clone(), merged_as(&landed));
        }
        if let Some(branch) = &merge.branch
            && let Some(reason) = describe_moved_branch(&copy.mirror, branch, &commit)?
        {
            return Ok(job_result(Verdict::Resubmit, reason));
        }
        report_status(format!("Merging {commit:.10} into {base}."));
        copy.reset_to(&tip)?;
        if let Some(conflict) = apply(&mut copy, merge, &range, &tip)? {
            return Err(conflict.into_error(&base));
        }
        let mut result = copy.import_head()?;
        // The signing key is outside the sandbox.
        if context.is_confined() && copy.mirror.git.signs_commits()? {
            result = copy.mirror.sign_commits(&result, &[&tip, &range.head])?;
            copy.reset_to(&result)?;
        }
        if result == tip {
            return merged(
                &copy,
                tip,
                format!("{base} has all of these changes already."),
            );
        }
        if let Some(check) = &merge.check {
            check_head(&mut copy, workspace, check).map_err(|error| match error {
                JobError::Failed(reason) => failed(format!("Once merged with {base}: {reason}")),
                other => other,
            })?;
        }

        // The result descends from `tip`, so this is never a force-push. Naming `tip` keeps the push
        // from restoring commits that were removed from the base branch during the check.
        match copy.mirror.push(&base, Some(&tip), Some(&result))? {
            PushOutcome::Pushed => return merged(&copy, result.clone(), merged_as(&result)),
            PushOutcome::Rejected(reason) => {
                return Err(refused(explain_rejected_push(
                    &copy, &reason, &range, &tip,
                )?));
            }
            PushOutcome::BranchMoved => {
                report_status(format!("{base} has moved meanwhile."));
                copy.mirror.fetch()?;
            }
        }
    }
    Err(refused(format!(
        "{base} moved {MAX_MERGE_ATTEMPTS} times while this was being checked. \
         Merge it again when the branch is less busy."
    )))
}

/// Says so if a task's branch has a tip other than the commit that was reviewed.
pub fn describe_moved_branch(
    mirror: &Mirror,
    branch: &str,
    commit: &str,
) -> Result<Option<String>> {
    Ok(mirror
        .find_tip(branch)?
        .filter(|tip| tip != commit)
        .map(|tip| {
            format!("Someone has pushed {tip:.10} to {branch} since {commit:.10} was reviewed.")
        }))
}

/// Finds the commit with which an interrupted earlier job, or a person, has landed the range.
fn find_earlier_merge(
    copy: &mut WorkingCopy,
    range: &CommitRange,
    tip: &str,
) -> Result<Option<String>> {
    if copy.mirror.git.contains(tip, &range.head)? {
        return Ok(Some(tip.to_owned()));
    }
    let trailer = format!("--grep=^{REVISION_TRAILER}: {}$", range.head);
    let search = [
        "rev-list",
        "-1",
        "--first-parent",
        &trailer,
        tip,
        "--not",
        &range.head,
    ];
    let candidate = copy.mirror.git.run(&search)?;
    if candidate.is_empty() {
        return Ok(None);
    }
    // Anyone can write a trailer, so the commit must also have the change.
    copy.reset_to(&candidate)?;
    let conflict = copy.apply_change(&copy.mirror.range_start(range)?, &range.head)?;
    let has_change = conflict.is_none() && !copy.has_staged_changes()?;
    Ok(has_change.then_some(candidate))
}

fn apply(
    copy: &mut WorkingCopy,
    merge: &Merge,
    range: &CommitRange,
    tip: &str,
) -> Result<Option<Conflict>> {
    let mut trailers = merge.trailers.clone();
    trailers.push(format!("{REVISION_TRAILER}: {}", range.head));
    let message = copy.add_trailers(&merge.message, &trailers)?;
    match merge.strategy() {
        Strategy::Merge if builds_only_on(&copy.mirror, range, tip)? => {
            let last_message = copy
                .mirror
                .git
                .run(&["log", "-1", "--format=%B", &range.head])?;
            let has_trailer = |trailer: &String| last_message.lines().any(|line| line == trailer);
            let may_fast_forward = !merge.keep_message && merge.trailers.iter().all(has_trailer);
            copy.merge(&range.head, &message, may_fast_forward)
        }
        Strategy::Merge if merge.keep_message => copy.squash(range, &message),
        Strategy::Merge | Strategy::Rebase => copy.rebase(range, &message, &trailers),
        Strategy::Squash => copy.squash(range, &message),
    }
}

/// If not, `git merge` would also bring in whatever else the range builds on.
fn builds_only_on(mirror: &Mirror, range: &CommitRange, tip: &str) -> Result<bool> {
    for parent in &range.parents {
        if !mirror.git.contains(tip, parent)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn explain_rejected_push(
    copy: &WorkingCopy,
    reason: &str,
    range: &CommitRange,
    tip: &str,
) -> Result<String> {
    let base = &copy.record.base;
    if !reason.contains("checked out") {
        return Ok(format!(
            "{reason}\n\nIf {base} is protected, set the project's `pull_requests`. Then merge this \
             task again."
        ));
    }
    let mut remedy = "Switch to another branch there".to_owned();
    if builds_only_on(&copy.mirror, range, tip)? {
        remedy += &format!(", or run `git merge {:.12}` yourself", range.head);
    }
    Ok(format!(
        "{base} is checked out in {}, and Belay never touches your checkout. {remedy}. Then merge \
         this task again.",
        copy.mirror.url
    ))
}
