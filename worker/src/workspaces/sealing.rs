//! Sealing a task's result: commit what is left, check it, and publish the branch.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Diff, JobResult, Script, Seal};

use super::git::Git;
use super::outcome::{Halt, Result, failed, refused, required, status, verdict};
use super::shell::{self, ANSWER_BYTES};
use super::site::Site;
use super::worktree::Worktree;

pub fn seal(site: &Site, seal: &Seal) -> Result<JobResult> {
    let Some(workspace) = &seal.workspace else {
        return check(site, seal.check.as_ref()).map(|()| verdict(Verdict::Done, ""));
    };
    let Some(Checkout::Branch(wanted)) = &workspace.checkout else { return required(None) };
    let mut worktree = Worktree::open(site, workspace)?;
    refuse_unfinished(&worktree.git)?;
    worktree.commit_all(&seal.message)?;
    worktree.fetch()?;
    let branch = claim_branch(&mut worktree, wanted)?;
    worktree.take_in(wanted)?.map_or(Ok(()), |files| Err(conflict("the work that it builds on", &files)))?;

    let (commit, base) = (worktree.git.head()?, worktree.base_tip()?);
    let diff = Some(diff(&worktree.git, &base, &commit)?);
    let outcome = worktree.set_up(workspace).and_then(|()| {
        let checked = check(site, seal.check.as_ref());
        // All work was committed before, so this only keeps the check's leavings out of the next commit.
        if seal.check.is_some() {
            worktree.git.discard()?;
        }
        checked?;
        // A commit of the base branch itself needs no branch of its own.
        if !worktree.git.contains(&base, &commit)? {
            worktree.mirror.push(&commit, &branch)?.map_or(Ok(()), |why| Err(refused(why)))?;
            status(format!("Published {branch} at {commit:.10}."));
        }
        worktree.record.saved = Some(commit.clone());
        worktree.record.save(site)
    });
    Ok(match outcome {
        Ok(()) => JobResult { commit: Some(commit), branch: Some(branch), diff, ..verdict(Verdict::Done, "") },
        Err(Halt(result)) => JobResult { diff, ..*result },
    })
}

pub fn check(site: &Site, check: Option<&Script>) -> Result<()> {
    let failure = check.map(|check| shell::script(site, "check", check)).transpose()?.flatten();
    failure.map_or(Ok(()), |why| Err(failed(why)))
}

pub fn conflict(with: &str, files: &str) -> Halt {
    failed(format!("It conflicts with {with}, in:\n\n{}", shell::fenced(belay_protocol::limits::clip(files, 8000))))
}

/// Committing now would publish conflict markers, or half of a rebase.
fn refuse_unfinished(git: &Git) -> Result<()> {
    if ["rebase-merge", "rebase-apply"].iter().any(|state| git.directory.join(state).exists()) {
        return Err(failed("A rebase is still in progress in the folder. Finish it or abort it."));
    }
    if git.is_merging() || !git.run(&["ls-files", "--unmerged"])?.is_empty() {
        let marked = git.run(&["diff", "--name-only", "-G^(<{7}|>{7}) ", "HEAD"])?;
        if !marked.is_empty() {
            return Err(failed(format!("Conflict markers are left in:\n\n{}", shell::fenced(&marked))));
        }
    }
    Ok(())
}

/// Puts HEAD on the task's branch, in such a way that pushing it needs no force. Returns the branch's name.
fn claim_branch(worktree: &mut Worktree, wanted: &Branch) -> Result<String> {
    let git = worktree.git.clone();
    let mut name = worktree.record.branch.clone().unwrap_or_else(|| wanted.name.clone());
    match git.remote_tip(&name)? {
        Some(tip) if git.contains("HEAD", &tip)? => {}
        // The agent has rewritten what it published. Its files stand, and the old commits stay in the history.
        Some(tip) if worktree.record.saved.as_ref() == Some(&tip) => {
            git.run(&["merge", "--quiet", "--no-ff", "--strategy=ours", "-m", &format!("Supersede {tip:.10}"), &tip])?;
        }
        Some(tip) if worktree.owns(&name, wanted)? => {
            let theirs = format!("what someone else pushed to {name}");
            git.merge(&tip, &format!("Merge {theirs}"))?.map_or(Ok(()), |files| Err(conflict(&theirs, &files)))?;
        }
        Some(_) => name = worktree.free_name(&name)?,
        None => {}
    }
    let reference = format!("refs/heads/{name}");
    git.run(&["update-ref", &reference, "HEAD"])?;
    git.run(&["symbolic-ref", "HEAD", &reference])?;
    worktree.record.branch = Some(name.clone());
    worktree.record.save(git.site).map(|()| name)
}

/// In one form, whatever the machine's configuration prefers.
fn diff(git: &Git, base: &str, commit: &str) -> Result<Diff> {
    let from = git.attempt(&["merge-base", base, commit], "")?;
    if from.failure.is_some() {
        return Err(failed("The folder's commits share no history with the base branch."));
    }
    let from = String::from_utf8_lossy(&from.stdout).trim().to_owned();
    let compare = |form| ["diff-tree", "-r", "--find-renames", form, &from, commit];
    let mut diff = Diff::default();
    for line in git.run(&compare("--numstat"))?.lines() {
        let mut counts = line.split('\t').map(|count| count.parse::<u32>().unwrap_or(0));
        diff.files += 1;
        diff.additions = diff.additions.saturating_add(counts.next().unwrap_or(0));
        diff.deletions = diff.deletions.saturating_add(counts.next().unwrap_or(0));
    }
    // It is measured as text, in which a byte that is not UTF-8 takes three.
    diff.text = String::from_utf8_lossy(&git.attempt(&compare("--patch"), "")?.stdout).into_owned();
    diff.cut = diff.text.len() > ANSWER_BYTES;
    if diff.cut {
        diff.text.truncate(memchr::memrchr(b'\n', &diff.text.as_bytes()[..ANSWER_BYTES]).map_or(0, |end| end + 1));
    }
    Ok(diff)
}
