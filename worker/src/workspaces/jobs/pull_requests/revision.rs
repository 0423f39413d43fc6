//! Compares the repository's branches with the revision that was reviewed. It knows no forge.

use belay_protocol::worker::PullRequest;

use crate::workspaces::jobs::merge::describe_moved_branch;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::Result;

pub enum BranchState {
    /// Merging the branch, which is at `tip`, would land the revision and nothing else.
    Current { tip: String },
    /// The base branch contains the revision.
    InBase { base_tip: String },
    /// The task must be submitted again.
    Outdated { reason: String },
}

/// Fetches only if the task's branch or the base branch has moved.
pub fn inspect(mirror: &Mirror, request: &PullRequest, base: &str) -> Result<BranchState> {
    let branch = &request.branch;
    let tips = query_tips(mirror, [branch, base])?;
    if tips != [mirror.find_tip(branch)?, mirror.find_tip(base)?] {
        mirror.fetch()?;
    }
    let tip = mirror.find_tip(branch)?;
    let deleted = BranchState::Outdated {
        reason: format!("The branch {branch} was deleted."),
    };
    // A server of release 1 names no revision.
    let Some(revision) = &request.revision else {
        return Ok(tip.map_or(deleted, |tip| BranchState::Current { tip }));
    };

    let base_tip = mirror.tip(base)?;
    if let Some(head) = mirror.git.resolve_commit(&revision.head)?
        && mirror.git.contains(&base_tip, &head)?
    {
        return Ok(BranchState::InBase { base_tip });
    }
    if let Some(reason) = describe_moved_branch(branch, tip.as_deref(), &revision.head) {
        return Ok(BranchState::Outdated { reason });
    }
    let Some(tip) = tip else {
        return Ok(deleted);
    };
    let range = mirror.range(&revision.head, revision.excluded.iter().chain([&base_tip]))?;
    for parent in &range.parents {
        if !mirror.git.contains(&base_tip, parent)? {
            let reason = format!(
                "{branch} builds on {parent:.10}, which is not on {base} and must not land with \
                 this task. The pull request would merge it."
            );
            return Ok(BranchState::Outdated { reason });
        }
    }
    Ok(BranchState::Current { tip })
}

pub fn query_tip(mirror: &Mirror, branch: &str) -> Result<Option<String>> {
    let [tip] = query_tips(mirror, [branch])?;
    Ok(tip)
}

fn query_tips<const N: usize>(mirror: &Mirror, branches: [&str; N]) -> Result<[Option<String>; N]> {
    query_refs(mirror, branches.map(|name| format!("refs/heads/{name}")))
}

/// Asks the repository for the commits of these refs. Fetches nothing.
pub fn query_refs<const N: usize>(
    mirror: &Mirror,
    references: [String; N],
) -> Result<[Option<String>; N]> {
    let mut arguments = vec!["ls-remote", "origin"];
    arguments.extend(references.iter().map(String::as_str));
    let listing = mirror.run_remote(&arguments)?.text()?;
    Ok(references.map(|reference| {
        let mut entries = listing.lines().filter_map(|line| line.split_once('\t'));
        let (commit, _) = entries.find(|(_, name)| *name == reference)?;
        Some(commit.to_owned())
    }))
}

/// Fetches the commits if necessary. False if the repository lacks one of them.
pub fn contains(mirror: &Mirror, descendant: &str, ancestor: &str) -> Result<bool> {
    let Some(descendant) = mirror.find_commit(descendant)? else {
        return Ok(false);
    };
    match mirror.git.resolve_commit(ancestor)? {
        Some(ancestor) => mirror.git.contains(&descendant, &ancestor),
        None => Ok(false),
    }
}

pub fn has_conflicts(mirror: &Mirror, commit: &str, base: &str) -> Result<bool> {
    Ok(mirror
        .merge_trees(&mirror.tip(base)?, commit)?
        .has_conflicts)
}
