//! Merging a sealed commit: bring it up to date, check that, and push exactly what was checked.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{JobResult, Merge};

use super::outcome::{Halt, Result, refused, required, status, verdict};
use super::sealing::{check, conflict};
use super::site::Site;
use super::worktree::Worktree;

/// How often the base branch may move during the check before a person is told.
const MOST_ROUNDS: u32 = 5;

pub fn merge(site: &Site, merge: &Merge) -> Result<JobResult> {
    let workspace = required(merge.workspace.as_ref())?;
    let Some(Checkout::Disposable(wanted)) = &workspace.checkout else { return required(None) };
    let mut worktree = Worktree::open(site, workspace)?;
    worktree.fetch()?;
    let base = worktree.mirror.base_of(required(workspace.repository.as_ref())?)?;
    let commit = worktree.mirror.find(required(wanted.commit.as_ref())?)?;
    let merged = |at: String| {
        let detail = format!("Merged into {base} as {at:.10}.");
        Ok(JobResult { commit: Some(at), ..verdict(Verdict::Merged, detail) })
    };

    for _ in 0..MOST_ROUNDS {
        let tip = worktree.mirror.tip(&base)?;
        // By an earlier try that was cut short, or by a person.
        if worktree.git.contains(&tip, &commit)? {
            return merged(tip);
        }
        status(format!("Merging {commit:.10} into {base}."));
        worktree.reset_to(&tip)?;
        worktree.git.merge(&commit, &merge.message)?.map_or(Ok(()), |files| Err(conflict(&base, &files)))?;
        let result = worktree.git.head()?;
        if merge.check.is_some() {
            worktree.set_up(workspace)?;
        }
        check(site, merge.check.as_ref()).map_err(|Halt(mut halt)| {
            halt.detail = format!("Once merged with {base}: {}", halt.detail);
            Halt(halt)
        })?;

        let Some(why) = worktree.mirror.push(&result, &base)? else { return merged(result) };
        if worktree.mirror.fetch().is_err() || worktree.mirror.tip(&base)? == tip {
            return Err(refused(advise(&why, &base, &worktree.record.url, &commit)));
        }
        status(format!("{base} has moved meanwhile."));
    }
    Err(refused(format!("{base} moved {MOST_ROUNDS} times while this was being checked. Merge it when it is quieter.")))
}

fn advise(why: &str, base: &str, url: &str, commit: &str) -> String {
    if why.contains("checked out") {
        return format!(
            "{base} is checked out in {url}, and Belay never touches your checkout. Run `git merge {commit:.12}` \
             there, or switch to another branch. Then merge this task again."
        );
    }
    format!("{why}\n\nIf {base} is protected, set the project's `pull_requests`. Then merge this task again.")
}
