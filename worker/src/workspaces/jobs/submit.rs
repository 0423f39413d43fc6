//! The submit job: commits a task's remaining changes, runs the check, and publishes the branch.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Diff, JobResult, Script, Submit, Workspace};

use super::check::run_check;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::git::Git;
use crate::workspaces::outcome::{
    JobError, Result, code_block, conflict, failed, job_result, refused, report_status,
    unsupported_spec,
};
use crate::workspaces::process::MAX_STDOUT_BYTES;
use crate::workspaces::worktree::Worktree;

pub fn run(context: &WorkspaceContext, request: &Submit) -> Result<JobResult> {
    let Some(workspace) = &request.workspace else {
        run_check(context, request.check.as_ref())?;
        return Ok(job_result(Verdict::Done, ""));
    };
    let Some(Checkout::Branch(wanted)) = &workspace.checkout else {
        return Err(unsupported_spec());
    };
    let mut worktree = Worktree::open(context, workspace)?;
    ensure_no_unfinished_operation(&worktree.git)?;
    worktree.commit_all(&request.message)?;
    worktree.fetch()?;
    let branch = prepare_branch(&mut worktree, wanted)?;
    if let Some(files) = worktree.merge_required_commits(wanted)? {
        return Err(conflict("the work that it builds on", &files));
    }

    let commit = worktree.git.head()?;
    let base = worktree.base_tip()?;
    let diff = Some(compute_diff(&worktree.git, &base, &commit)?);
    let outcome = set_up_and_check(&mut worktree, workspace, request.check.as_ref())
        .and_then(|()| publish(&mut worktree, &base, &commit, &branch));
    Ok(match outcome {
        Ok(()) => JobResult {
            commit: Some(commit),
            branch: Some(branch),
            diff,
            ..job_result(Verdict::Done, "")
        },
        Err(JobError(result)) => JobResult { diff, ..*result },
    })
}

fn set_up_and_check(
    worktree: &mut Worktree,
    workspace: &Workspace,
    check: Option<&Script>,
) -> Result<()> {
    worktree.set_up(workspace)?;
    let outcome = run_check(worktree.git.context, check);
    // All work is already committed, so this only keeps the check's files out of the next commit.
    if check.is_some() {
        worktree.git.discard_changes()?;
    }
    outcome
}

fn publish(worktree: &mut Worktree, base: &str, commit: &str, branch: &str) -> Result<()> {
    // A commit that is already on the base branch needs no branch of its own.
    if !worktree.git.contains(base, commit)? {
        if let Some(reason) = worktree.mirror.push(commit, branch)? {
            return Err(refused(reason));
        }
        report_status(format!("Published {branch} at {commit:.10}."));
    }
    worktree.record.saved_commit = Some(commit.to_owned());
    worktree.record.save(worktree.git.context)
}

/// Fails if a commit would publish conflict markers, or half of a rebase.
fn ensure_no_unfinished_operation(git: &Git) -> Result<()> {
    if ["rebase-merge", "rebase-apply"]
        .iter()
        .any(|state| git.git_dir.join(state).exists())
    {
        return Err(failed(
            "A rebase is still in progress in the folder. Finish it or abort it.",
        ));
    }
    if git.is_merging() || !git.run(&["ls-files", "--unmerged"])?.is_empty() {
        let marked_files = git.run(&["diff", "--name-only", "-G^(<{7}|>{7}) ", "HEAD"])?;
        if !marked_files.is_empty() {
            return Err(failed(format!(
                "Conflict markers are left in:\n\n{}",
                code_block(&marked_files)
            )));
        }
    }
    Ok(())
}

/// Puts HEAD on the task's branch, so that the branch can be pushed without force. Returns the
/// branch's name.
fn prepare_branch(worktree: &mut Worktree, wanted: &Branch) -> Result<String> {
    let git = worktree.git.clone();
    let mut name = worktree
        .record
        .branch
        .clone()
        .unwrap_or_else(|| wanted.name.clone());
    match git.remote_tip(&name)? {
        Some(tip) if git.contains("HEAD", &tip)? => {}
        // The agent has rewritten its published commits. Keep its files, and keep the old commits
        // in the history.
        Some(tip) if worktree.record.saved_commit.as_ref() == Some(&tip) => {
            git.run(&[
                "merge",
                "--quiet",
                "--no-ff",
                "--strategy=ours",
                "-m",
                &format!("Supersede {tip:.10}"),
                &tip,
            ])?;
        }
        Some(tip) if worktree.is_published_branch(&name, wanted)? => {
            let description = format!("what someone else pushed to {name}");
            if let Some(files) = git.merge(&tip, &format!("Merge {description}"))? {
                return Err(conflict(&description, &files));
            }
        }
        Some(_) => name = worktree.unused_branch_name(&name)?,
        None => {}
    }
    let reference = format!("refs/heads/{name}");
    git.run(&["update-ref", &reference, "HEAD"])?;
    git.run(&["symbolic-ref", "HEAD", &reference])?;
    worktree.record.branch = Some(name.clone());
    worktree.record.save(git.context)?;
    Ok(name)
}

/// Computes the diff in a fixed format, whatever the machine's git configuration says.
fn compute_diff(git: &Git, base: &str, commit: &str) -> Result<Diff> {
    let merge_base = git.try_run(&["merge-base", base, commit], "")?;
    if merge_base.failure.is_some() {
        return Err(failed(
            "The folder's commits share no history with the base branch.",
        ));
    }
    let merge_base = String::from_utf8_lossy(&merge_base.stdout)
        .trim()
        .to_owned();
    let diff_arguments = |format_flag| {
        [
            "diff-tree",
            "-r",
            "--find-renames",
            format_flag,
            &merge_base,
            commit,
        ]
    };
    let mut diff = Diff::default();
    for line in git.run(&diff_arguments("--numstat"))?.lines() {
        let mut counts = line
            .split('\t')
            .map(|count| count.parse::<u32>().unwrap_or(0));
        diff.files += 1;
        diff.additions = diff.additions.saturating_add(counts.next().unwrap_or(0));
        diff.deletions = diff.deletions.saturating_add(counts.next().unwrap_or(0));
    }
    // The limit applies to the text, in which each invalid UTF-8 byte takes three bytes.
    diff.text =
        String::from_utf8_lossy(&git.try_run(&diff_arguments("--patch"), "")?.stdout).into_owned();
    diff.cut = diff.text.len() > MAX_STDOUT_BYTES;
    if diff.cut {
        diff.text.truncate(
            memchr::memrchr(b'\n', &diff.text.as_bytes()[..MAX_STDOUT_BYTES])
                .map_or(0, |end| end + 1),
        );
    }
    Ok(diff)
}
