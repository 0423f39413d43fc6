//! Builds a candidate's commits. An entry that applies cleanly takes two git commands, and changes
//! no file in the folder.

use std::collections::HashSet;

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::merge::Strategy;
use belay_protocol::worker::{Candidate, CandidateEntry, EntryResult};

use super::describe_moved_branch;
use super::history::{History, REVISION_TRAILER};
use crate::workspaces::mirror::CommitRange;
use crate::workspaces::outcome::{Conflict, Result, refused, report_status};
use crate::workspaces::working_copy::WorkingCopy;

/// What has become of one entry.
enum Applied {
    /// The base branch has had it since this commit.
    Earlier(String),
    As(String),
    /// This commit has all of its changes already.
    Unchanged(String),
    Conflicts(Vec<String>),
    Outdated(String),
    /// It needs an entry that was not applied.
    LeftOut,
}

/// The base branch with a candidate's entries applied. The mirror has its commits.
pub struct Build {
    pub head: String,
    pub tree: String,
    /// The last entry's commit, if `git merge` would bring in nothing that must stay out.
    pub mergeable_by_hand: Option<String>,
    entries: Vec<Applied>,
}

impl Build {
    pub fn new(copy: &mut WorkingCopy, candidate: &Candidate, tip: &str) -> Result<Self> {
        let base = &copy.record.base;
        report_status(match &candidate.entries[..] {
            [entry] => format!("Merging {:.10} into {base}.", entry.commit),
            entries => format!("Merging {} tasks into {base}.", entries.len()),
        });
        let history = History::read(&copy.mirror, &candidate.entries, tip)?;
        // A merge driver may name a file of the folder.
        copy.reset_to(tip)?;
        let is_confined = copy.context.is_confined();
        let mut builder = Builder {
            signs: !is_confined && copy.git.signs_commits()?,
            head: Head {
                commit: tip.to_owned(),
                tree: copy.mirror.git.tree_of(tip)?,
            },
            copy,
            history: &history,
            strategy: candidate.strategy(),
            merged: HashSet::new(),
            mergeable_by_hand: None,
        };
        let mut entries = Vec::new();
        for entry in &candidate.entries {
            let applied = builder.add(entry, &entries, tip)?;
            entries.push(applied);
        }
        let mut build = Self {
            head: builder.head.commit,
            tree: builder.head.tree,
            mergeable_by_hand: builder.mergeable_by_hand,
            entries,
        };
        copy.mirror.import_commit(&copy.git, &build.head)?;
        // The signing key is outside the sandbox.
        if is_confined && copy.mirror.git.signs_commits()? {
            let heads = candidate.entries.iter();
            let heads = heads.filter_map(|entry| history.resolve(&entry.commit));
            build.sign(copy, &heads.chain([tip]).collect::<Vec<_>>())?;
        }
        Ok(build)
    }

    fn sign(&mut self, copy: &WorkingCopy, excluded: &[&str]) -> Result<()> {
        let signed = copy.mirror.sign_commits(&self.head, excluded)?;
        let landed_as = self.entries.iter_mut().filter_map(|entry| match entry {
            Applied::As(commit) | Applied::Unchanged(commit) => Some(commit),
            _ => None,
        });
        for commit in landed_as.chain([&mut self.head]) {
            if let Some(signed) = signed.get(commit) {
                commit.clone_from(signed);
            }
        }
        Ok(())
    }

    /// The result of each entry. One that depends on those ahead is final only once they have landed.
    pub fn report(&self, base: &str, is_pushed: bool) -> Vec<EntryResult> {
        let is_new = |entry: &&Applied| matches!(entry, Applied::As(_));
        let together = match self.entries.iter().filter(is_new).count() {
            0 | 1 => String::new(),
            count => format!(" It landed in a batch of {count} tasks."),
        };
        let merged_as = |commit: &str| format!("Merged into {base} as {commit:.10}.");
        let mut is_final = true;
        let mut results = Vec::new();
        for entry in &self.entries {
            is_final &= is_pushed || !is_new(&entry);
            let (verdict, detail, commit) = match entry {
                Applied::Earlier(commit) => (Verdict::Merged, merged_as(commit), Some(commit)),
                Applied::As(commit) if is_final => {
                    (Verdict::Merged, merged_as(commit) + &together, Some(commit))
                }
                Applied::As(_) => (Verdict::Done, String::new(), None),
                Applied::Unchanged(commit) if is_final => {
                    let detail = format!("{base} has all of these changes already.");
                    (Verdict::Merged, detail, Some(commit))
                }
                Applied::Conflicts(files) if is_final => {
                    let error = Conflict(files.clone()).into_error(base);
                    (Verdict::Failed, error.message().to_owned(), None)
                }
                Applied::Outdated(reason) => (Verdict::Resubmit, reason.clone(), None),
                Applied::Unchanged(_) | Applied::Conflicts(_) | Applied::LeftOut => {
                    (Verdict::Unknown, String::new(), None)
                }
            };
            results.push(EntryResult {
                verdict: verdict.into(),
                detail,
                commit: commit.cloned(),
            });
        }
        results
    }
}

#[derive(Clone)]
struct Head {
    commit: String,
    tree: String,
}

struct Builder<'b, 'a> {
    copy: &'b mut WorkingCopy<'a>,
    history: &'b History,
    strategy: Strategy,
    signs: bool,
    head: Head,
    /// The entries' own commits that `head` contains and the base branch does not.
    merged: HashSet<String>,
    mergeable_by_hand: Option<String>,
}

impl Builder<'_, '_> {
    fn add(&mut self, entry: &CandidateEntry, earlier: &[Applied], tip: &str) -> Result<Applied> {
        let history = self.history;
        let Some(commit) = history.resolve(&entry.commit) else {
            return Ok(Applied::Outdated(
                "The task's branch was deleted.".to_owned(),
            ));
        };
        let claim = history.claim(commit);
        if history.new_commit(commit).is_none() {
            let landed_as = claim.map_or(tip, |claim| &claim.commit);
            return Ok(Applied::Earlier(landed_as.to_owned()));
        }
        let range = history.range(&self.copy.mirror, commit, &entry.excluded, &self.merged)?;
        if range.parents.is_empty() && !range.commits.is_empty() {
            let base = &self.copy.record.base;
            return Err(refused(format!(
                "{commit:.10} has no history in common with {base}."
            )));
        }
        let start = self.copy.mirror.range_start(&range)?;
        // Anyone can write a trailer, so the commit must also have the change.
        if let Some(claim) = claim
            && (self.merge_trees(&claim.commit, &start, commit)?)
                .is_ok_and(|tree| tree == claim.tree)
        {
            return Ok(Applied::Earlier(claim.commit.clone()));
        }
        if let Some(branch) = &entry.branch
            && let Some(reason) = describe_moved_branch(branch, history.branch_tip(branch), commit)
        {
            return Ok(Applied::Outdated(reason));
        }
        let is_applied = |index: &u32| {
            matches!(
                earlier.get(*index as usize),
                Some(Applied::Earlier(_) | Applied::As(_) | Applied::Unchanged(_))
            )
        };
        if !entry.needs.iter().all(is_applied) {
            return Ok(Applied::LeftOut);
        }

        let before = self.head.commit.clone();
        if !range.commits.is_empty() {
            match self.merge_trees(&before, &start, commit)? {
                Ok(tree) => self.commit_entry(entry, &range, tree)?,
                Err(Conflict(files)) => return Ok(Applied::Conflicts(files)),
            }
        }
        Ok(if self.head.commit == before {
            Applied::Unchanged(before)
        } else {
            Applied::As(self.head.commit.clone())
        })
    }

    /// Adds the commits that the strategy makes of an entry. The last has `tree`.
    fn commit_entry(
        &mut self,
        entry: &CandidateEntry,
        range: &CommitRange,
        tree: String,
    ) -> Result<()> {
        self.copy.git.rename_fallback_author(&entry.author);
        let mut trailers = entry.trailers.clone();
        trailers.push(format!("{REVISION_TRAILER}: {}", range.head));
        // If not, a merge commit would also bring in whatever else the range builds on.
        let is_in_head =
            |id: &String| self.history.new_commit(id).is_none() || self.merged.contains(id);
        let builds_only_on_head = range.parents.iter().all(is_in_head);
        self.mergeable_by_hand = builds_only_on_head.then(|| range.head.clone());

        let mut other_parent = None;
        match self.strategy {
            Strategy::Merge if builds_only_on_head => {
                self.merged.extend(range.commits.iter().cloned());
                if self.fast_forward(entry, range) {
                    return Ok(());
                }
                other_parent = Some(range.head.as_str());
            }
            _ if tree == self.head.tree => return Ok(()),
            Strategy::Merge if entry.keep_message => {}
            Strategy::Merge | Strategy::Rebase => {
                if let Some(head) = self.replay(range, &trailers, &tree)? {
                    self.head = head;
                    return Ok(());
                }
            }
            Strategy::Squash => {}
        }
        let message = self.copy.add_trailers(&entry.message, &trailers)?;
        let parents: Vec<_> = [self.head.commit.as_str()]
            .into_iter()
            .chain(other_parent)
            .collect();
        self.head = self.commit(tree, &parents, &message, None)?;
        Ok(())
    }

    /// Returns false if that is not possible, or would lose the entry's message or trailers.
    fn fast_forward(&mut self, entry: &CandidateEntry, range: &CommitRange) -> bool {
        let Some(last) = self.history.new_commit(&range.head) else {
            return false;
        };
        let has_trailer = |trailer: &String| last.message.lines().any(|line| line == trailer);
        let is_possible = range.parents.contains(&self.head.commit)
            && !entry.keep_message
            && entry.trailers.iter().all(has_trailer);
        if is_possible {
            self.head = Head {
                commit: range.head.clone(),
                tree: last.tree.clone(),
            };
        }
        is_possible
    }

    /// Copies a range's commits one by one. Returns `None` unless that ends with `tree`, which it may
    /// not if one of them is a merge that resolved conflicts.
    fn replay(
        &mut self,
        range: &CommitRange,
        trailers: &[String],
        tree: &str,
    ) -> Result<Option<Head>> {
        let history = self.history;
        let mut head = self.head.clone();
        for id in &range.commits {
            let Some(original) = history.new_commit(id).filter(|_| range.is_linear) else {
                return Ok(None);
            };
            let next_tree = match range.commits.len() {
                1 => Ok(tree.to_owned()),
                _ => self.merge_trees(&head.commit, &original.parents[0], id)?,
            };
            let Ok(next_tree) = next_tree else {
                return Ok(None);
            };
            let message = self.copy.add_trailers(&original.message, trailers)?;
            head = self.commit(next_tree, &[&head.commit], &message, Some(&original.author))?;
        }
        Ok((head.tree == tree).then_some(head))
    }

    /// The tree of `onto` with the change between two commits applied.
    fn merge_trees(
        &mut self,
        onto: &str,
        from: &str,
        to: &str,
    ) -> Result<std::result::Result<String, Conflict>> {
        let git = self.copy.git.clone().with_env("GIT_ATTR_SOURCE", onto);
        let base = format!("--merge-base={from}");
        let output = git.try_run(&[
            "merge-tree",
            "--write-tree",
            "--no-messages",
            &base,
            onto,
            to,
        ])?;
        if output.succeeded() {
            return Ok(Ok(output.text()?.trim_end().to_owned()));
        }
        // That command needs git 2.40, and cannot look into submodules that are not checked out.
        self.copy.mirror.import_commit(&self.copy.git, onto)?;
        self.copy.reset_to(onto)?;
        match self.copy.apply_change(from, to)? {
            Some(conflict) => Ok(Err(conflict)),
            None => self.copy.git.run(&["write-tree"]).map(Ok),
        }
    }

    fn commit(
        &self,
        tree: String,
        parents: &[&str],
        message: &str,
        author: Option<&[String; 3]>,
    ) -> Result<Head> {
        let sign = if self.signs {
            "--gpg-sign"
        } else {
            "--no-gpg-sign"
        };
        let mut arguments = vec!["commit-tree", sign, &tree];
        for parent in parents {
            arguments.extend(["-p", parent]);
        }
        let mut git = self.copy.git.clone();
        let variables = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        for (name, value) in variables.into_iter().zip(author.into_iter().flatten()) {
            git = git.with_env(name, value);
        }
        let commit = git.run_with_input(&arguments, clean_up(message))?;
        Ok(Head { commit, tree })
    }
}

/// What `git commit --cleanup=whitespace` does to a message.
fn clean_up(message: &str) -> String {
    let mut lines: Vec<_> = message.lines().map(str::trim_ascii_end).collect();
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    format!("{}\n", lines.join("\n").trim_matches('\n'))
}
