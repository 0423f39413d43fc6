//! A range of commits, and the change that it makes.

use std::collections::HashMap;

use super::Mirror;
use crate::workspaces::git::Git;
use crate::workspaces::outcome::{Result, required};

/// The commits that `head` contains and some other commits do not.
pub struct CommitRange {
    pub head: String,
    /// The newest commits in `head` that are outside the range. It is `head` itself for an empty
    /// range, and there is none if `head` shares no history with the excluded commits.
    pub parents: Vec<String>,
    /// Oldest first.
    pub commits: Vec<String>,
    /// Whether each commit has the one before it as its only parent.
    pub is_linear: bool,
}

pub struct MergedTree {
    pub tree: String,
    pub has_conflicts: bool,
}

impl<'a> Mirror<'a> {
    /// An excluded commit that the mirror lacks is ignored, because `head` cannot contain it.
    pub fn range<'c>(
        &self,
        head: &str,
        excluded: impl IntoIterator<Item = &'c String>,
    ) -> Result<CommitRange> {
        let excluded = self.git.resolve_commits(excluded)?;
        let mut arguments = vec!["rev-list", "--reverse", "--topo-order", "--parents"];
        arguments.extend(["--boundary", head, "--not"]);
        arguments.extend(excluded.iter().map(String::as_str));

        let mut range = CommitRange {
            head: head.to_owned(),
            parents: Vec::new(),
            commits: Vec::new(),
            is_linear: true,
        };
        for line in self.git.lines(&arguments)? {
            let ids: Vec<_> = line.split(' ').collect();
            if let Some(parent) = ids[0].strip_prefix('-') {
                range.parents.push(parent.to_owned());
            } else {
                range.commits.push(ids[0].to_owned());
                range.is_linear &= ids.len() == 2;
            }
        }
        if range.commits.is_empty() {
            range.parents = vec![head.to_owned()];
        } else {
            range.parents = self.newest_commits(range.parents)?;
        }
        Ok(range)
    }

    /// Those of `commits` that no other of them contains.
    pub fn newest_commits(&self, commits: Vec<String>) -> Result<Vec<String>> {
        if commits.len() < 2 {
            return Ok(commits);
        }
        let mut arguments = vec!["merge-base", "--independent"];
        arguments.extend(commits.iter().map(String::as_str));
        let mut newest = self.git.lines(&arguments)?;
        newest.sort();
        Ok(newest)
    }

    /// The commit that a range's change is measured from: its parent, or a merge of its parents.
    pub fn range_start(&self, range: &CommitRange) -> Result<String> {
        let mut start = range.parents.first().unwrap_or(&range.head).clone();
        for parent in range.parents.iter().skip(1) {
            let tree = self.merge_trees(&start, parent)?.tree;
            start = self.create_commit(&tree, &[&start, parent])?;
        }
        Ok(start)
    }

    /// Conflicts stay in the tree as markers, so a diff from it shows how they were resolved.
    /// `git merge-tree` would need git 2.38.
    pub fn merge_trees(&self, ours: &str, theirs: &str) -> Result<MergedTree> {
        let scratch = self.git.context.temporary_folder()?;
        let files = scratch.path().join("files");
        std::fs::create_dir(&files)?;
        let mut git = self.git.clone();
        if git.context.is_confined() {
            git = git.without_drivers()?;
        }
        let git = git
            .with_work_tree(&files)
            .with_env("GIT_INDEX_FILE", scratch.path().join("index"))
            .with_env("GIT_LFS_SKIP_SMUDGE", "1");
        let bases = git
            .try_run(&["merge-base", "--all", ours, theirs])?
            .text()?;
        let mut arguments = vec!["merge-recursive"];
        arguments.extend(bases.lines().chain(["--", ours, theirs]));
        git.run(&["read-tree", "-u", "--reset", ours])?;
        let has_conflicts = git.ask(&arguments, None)?.is_none();
        git.run(&["add", "--update"])?;
        let tree = git.run(&["write-tree"])?;
        Ok(MergedTree {
            tree,
            has_conflicts,
        })
    }

    /// Creates a commit that is never published, with the tree of `source`.
    pub fn create_commit(&self, source: &str, parents: &[&str]) -> Result<String> {
        let tree = self.git.tree_of(source)?;
        let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", "The task's change"];
        for parent in parents {
            arguments.extend(["-p", parent]);
        }
        arguments.push(&tree);
        let git = self.git.clone().with_config("user.name=Belay");
        git.with_config("user.email=belay@belay.invalid")
            .run(&arguments)
    }

    /// Creates signed copies of the commits that `head` has and none of `excluded` does, and returns
    /// the copy of each.
    pub fn sign_commits(&self, head: &str, excluded: &[&str]) -> Result<HashMap<String, String>> {
        let list = [
            &[
                "rev-list",
                "--reverse",
                "--topo-order",
                "--parents",
                head,
                "--not",
            ],
            excluded,
        ]
        .concat();
        let mut signed = HashMap::<String, String>::new();
        for line in self.git.lines(&list)? {
            let mut ids = line.split(' ');
            let commit = ids.next().unwrap_or_default();
            let original = self.git.run(&[
                "log",
                "-1",
                "--format=%T%x00%an%x00%ae%x00%aI%x00%B",
                commit,
            ])?;
            let fields: Vec<_> = original.splitn(5, '\0').collect();
            let [tree, name, email, date, message] = required(fields.try_into().ok())?;
            let mut arguments = vec!["commit-tree", "--gpg-sign", tree];
            for parent in ids {
                arguments.extend(["-p", signed.get(parent).map_or(parent, String::as_str)]);
            }
            let git = self
                .git
                .clone()
                .with_env("GIT_AUTHOR_NAME", name)
                .with_env("GIT_AUTHOR_EMAIL", email)
                .with_env("GIT_AUTHOR_DATE", date);
            let copy = git.run_with_input(&arguments, format!("{message}\n"))?;
            signed.insert(commit.to_owned(), copy);
        }
        Ok(signed)
    }

    /// Git with a temporary index that holds `commit`, from which it reads attributes. The index
    /// lasts as long as the returned folder.
    pub fn index_of(&self, commit: &str) -> Result<(Git<'a>, tempfile::TempDir)> {
        let scratch = self.git.context.temporary_folder()?;
        let index = scratch.path().join("index");
        let git = self.git.clone().with_env("GIT_INDEX_FILE", index);
        git.run(&["read-tree", commit])?;
        Ok((git, scratch))
    }
}
