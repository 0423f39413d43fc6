//! The merge job: applies the entries of a candidate to the base branch, runs the check on the
//! result, and pushes exactly what was checked.
//!
//! Other candidates of the same queue may push meanwhile. The job then builds on the new tip, and
//! has no need to check again if that gives the same files.

mod build;
mod history;

use std::collections::BTreeMap;

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{
    Candidate, CandidateEntry, CandidateResult, Disposable, JobResult, Merge, Workspace,
};

use self::build::Build;
use super::check::{Sharing, check_head};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::mirror::PushOutcome;
use crate::workspaces::outcome::{
    JobError, Result, failed, job_result, refused, report_status, required, unsupported_spec,
};
use crate::workspaces::working_copy::WorkingCopy;

/// How many times the base branch may move during the check before the job gives up and tells a
/// user.
const MAX_CHECKS: usize = 5;
/// The same for moves that need no new check.
const MAX_PUSHES: u32 = 30;

pub fn run(context: &WorkspaceContext, candidate: &Candidate) -> Result<JobResult> {
    let sharing = if candidate.checks_alone {
        Sharing::Alone
    } else {
        Sharing::Shared
    };
    test(context, candidate, sharing)
}

/// Runs the job that a server sends before it knows that this worker builds candidates.
pub fn run_single(context: &WorkspaceContext, merge: Merge) -> Result<JobResult> {
    let workspace = required(merge.workspace)?;
    let Some(Checkout::Disposable(checkout)) = &workspace.checkout else {
        return Err(unsupported_spec());
    };
    let entry = CandidateEntry {
        commit: required(checkout.commit.clone())?,
        author: workspace.author.clone(),
        message: merge.message,
        keep_message: merge.keep_message,
        trailers: merge.trailers,
        excluded: merge.excluded,
        branch: merge.branch,
        delete_branches: merge.delete_branches,
        needs: Vec::new(),
    };
    let candidate = Candidate {
        workspace: Some(workspace),
        check: merge.check,
        strategy: merge.strategy,
        entries: vec![entry],
        ..Candidate::default()
    };
    let mut result = test(context, &candidate, Sharing::RetryAlone)?;
    let entry = result
        .candidate
        .take()
        .and_then(|mut details| details.entries.pop());
    Ok(match entry {
        Some(entry) if result.verdict() == Verdict::Merged => JobResult {
            verdict: entry.verdict,
            detail: entry.detail,
            commit: entry.commit,
            ..result
        },
        _ => result,
    })
}

fn test(context: &WorkspaceContext, candidate: &Candidate, sharing: Sharing) -> Result<JobResult> {
    let mut details = CandidateResult::default();
    let result = match land(context, candidate, sharing, &mut details) {
        Ok(result) => result,
        // The caller looks for damage, and tries again.
        Err(error @ JobError::Unexplained(_)) => return Err(error),
        Err(error) => error.into(),
    };
    Ok(JobResult {
        candidate: Some(details),
        ..result
    })
}

/// Opens the folder in which candidates are built and checked, on the base branch.
fn open_folder<'a>(
    context: &'a WorkspaceContext,
    workspace: &Workspace,
) -> Result<WorkingCopy<'a>> {
    let at_base = Workspace {
        checkout: Some(Checkout::Disposable(Disposable {
            commit: None,
            discard: true,
        })),
        ..workspace.clone()
    };
    let mut copy = WorkingCopy::open(context, &at_base)?;
    copy.mirror.fetch_once()?;
    let repository = required(workspace.repository.as_ref())?;
    copy.record.base = copy.mirror.base_branch(repository)?;
    Ok(copy)
}

fn land(
    context: &WorkspaceContext,
    candidate: &Candidate,
    sharing: Sharing,
    details: &mut CandidateResult,
) -> Result<JobResult> {
    let workspace = required(candidate.workspace.as_ref())?;
    let mut copy = open_folder(context, workspace)?;
    let base = copy.record.base.clone();
    for _ in 0..MAX_PUSHES {
        copy.fetch()?;
        let tip = copy.base_tip()?;
        let build = Build::new(&mut copy, candidate, &tip)?;
        details.entries = build.report(&base, false);
        if build.head == tip {
            return Ok(finish(&copy, candidate, details, build));
        }

        let has_passed = |trees: &[String]| trees.contains(&build.tree);
        match &candidate.check {
            None => {}
            Some(_) if has_passed(&candidate.passed_trees) || has_passed(&details.passed_trees) => {
                report_status("These files have passed the check already.");
            }
            Some(_) if candidate.checks_once && !details.passed_trees.is_empty() => {
                return Ok(job_result(Verdict::Done, format!("{base} has moved.")));
            }
            Some(_) if details.passed_trees.len() == MAX_CHECKS => break,
            Some(check) => {
                copy.reset_to(&build.head)?;
                match check_head(&mut copy, workspace, check, sharing) {
                    Err(JobError::Failed(reason)) => {
                        details.failed_tree = Some(build.tree);
                        return Err(failed(format!("Once merged with {base}: {reason}")));
                    }
                    other => other?,
                }
                details.passed_trees.push(build.tree.clone());
            }
        }

        // The result descends from `tip`, so this is never a force-push. Naming `tip` keeps the push
        // from restoring commits that were removed from the base branch during the check.
        match copy.mirror.push(&base, Some(&tip), Some(&build.head))? {
            PushOutcome::Pushed => return Ok(finish(&copy, candidate, details, build)),
            PushOutcome::Rejected(reason) => {
                return Err(refused(explain_rejected_push(&copy, &reason, &build)));
            }
            PushOutcome::BranchMoved => {
                report_status(format!("{base} has moved meanwhile."));
                copy.mirror.fetch()?;
            }
        }
    }
    Err(refused(format!(
        "{base} moved {MAX_CHECKS} times or more while this was being checked. \
         Merge it again when the branch is less busy."
    )))
}

/// Ends a job whose build is the tip of the base branch.
fn finish(
    copy: &WorkingCopy,
    candidate: &Candidate,
    details: &mut CandidateResult,
    build: Build,
) -> JobResult {
    let base = &copy.record.base;
    details.entries = build.report(base, true);
    let mut branches = BTreeMap::new();
    for (entry, result) in candidate.entries.iter().zip(&details.entries) {
        if result.verdict() == Verdict::Merged {
            branches.extend(entry.delete_branches.clone());
        }
    }
    copy.mirror.delete_merged_branches(&branches);
    let detail = format!("{base} is at {:.10}.", build.head);
    JobResult {
        commit: Some(build.head),
        ..job_result(Verdict::Merged, detail)
    }
}

/// Says so if a task's branch has a tip other than the commit that was reviewed.
pub fn describe_moved_branch(branch: &str, tip: Option<&str>, commit: &str) -> Option<String> {
    let tip = tip.filter(|tip| *tip != commit)?;
    Some(format!(
        "Someone has pushed {tip:.10} to {branch} since {commit:.10} was reviewed."
    ))
}

fn explain_rejected_push(copy: &WorkingCopy, reason: &str, build: &Build) -> String {
    let base = &copy.record.base;
    if !reason.contains("checked out") {
        return format!(
            "{reason}\n\nIf {base} is protected, set the project's `pull_requests`. Then merge this \
             task again."
        );
    }
    let mut remedy = "Switch to another branch there".to_owned();
    if let Some(commit) = &build.mergeable_by_hand {
        remedy += &format!(", or run `git merge {commit:.12}` yourself");
    }
    format!(
        "{base} is checked out in {}, and Belay never touches your checkout. {remedy}. Then merge \
         this task again.",
        copy.mirror.url
    )
}
