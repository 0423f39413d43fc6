//! What the mirror knows about a candidate's entries. It takes the same few git commands for any
//! number of them.

use std::collections::{HashMap, HashSet};

use belay_protocol::worker::CandidateEntry;

use crate::workspaces::mirror::{CommitRange, Mirror};
use crate::workspaces::outcome::Result;

/// Names the revision in the commits that land it, so that a repeated job finds them.
pub const REVISION_TRAILER: &str = "Belay-Revision";

pub struct Commit {
    pub tree: String,
    pub parents: Vec<String>,
    /// The name, the email address and the date.
    pub author: [String; 3],
    pub message: String,
    /// Parents come before their children.
    order: usize,
}

/// A commit of the base branch whose trailer names a revision.
pub struct Claim {
    pub commit: String,
    pub tree: String,
}

pub struct History {
    /// The commit that each id or branch stands for, if the mirror has it.
    resolved: HashMap<String, String>,
    /// The commits of the entries, and of what they exclude, that the base branch lacks.
    commits: HashMap<String, Commit>,
    /// The newest claim for each revision.
    claims: HashMap<String, Claim>,
}

fn branch_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

impl History {
    pub fn read(mirror: &Mirror, entries: &[CandidateEntry], tip: &str) -> Result<Self> {
        let mut history = Self {
            resolved: HashMap::new(),
            commits: HashMap::new(),
            claims: HashMap::new(),
        };
        history.resolve_names(mirror, entries)?;
        history.read_commits(mirror, entries, tip)?;
        history.read_claims(mirror, entries, tip)?;
        Ok(history)
    }

    fn resolve_names(&mut self, mirror: &Mirror, entries: &[CandidateEntry]) -> Result<()> {
        let mut names = Vec::new();
        for entry in entries {
            names.push(entry.commit.clone());
            names.extend(entry.excluded.iter().cloned());
            names.extend(entry.branch.as_deref().map(branch_ref));
        }
        names.retain(|name| !name.contains('\n'));
        let input: String = names
            .iter()
            .map(|name| format!("{name}^{{commit}}\n"))
            .collect();
        let arguments = ["cat-file", "--batch-check=%(objectname)"];
        let output = mirror.git.run_with_input(&arguments, input)?;
        for (name, line) in names.into_iter().zip(output.lines()) {
            if !line.contains(' ') {
                self.resolved.insert(name, line.to_owned());
            }
        }

        for entry in entries {
            if self.resolve(&entry.commit).is_none()
                && let Some(commit) = mirror.find_commit(&entry.commit)?
            {
                // What it excludes may have come with it.
                for name in &entry.excluded {
                    let excluded = mirror.git.resolve_commit(name)?;
                    self.resolved.extend(excluded.map(|id| (name.clone(), id)));
                }
                self.resolved.insert(entry.commit.clone(), commit);
            }
        }
        Ok(())
    }

    fn read_commits(
        &mut self,
        mirror: &Mirror,
        entries: &[CandidateEntry],
        tip: &str,
    ) -> Result<()> {
        let names = entries
            .iter()
            .flat_map(|entry| entry.excluded.iter().chain([&entry.commit]));
        let mut input = format!("{tip}\n^{tip}\n");
        for id in names.filter_map(|name| self.resolve(name)) {
            input += &format!("{id}\n");
        }
        let format = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%aI%x00%B";
        let arguments = ["log", "-z", "--reverse", "--topo-order", format, "--stdin"];
        let commits = read_log(mirror, &arguments, input)?;
        for (order, [id, tree, parents, name, email, date, message]) in
            commits.into_iter().enumerate()
        {
            let commit = Commit {
                tree,
                parents: parents.split_whitespace().map(str::to_owned).collect(),
                author: [name, email, date],
                message,
                order,
            };
            self.commits.insert(id, commit);
        }
        Ok(())
    }

    fn read_claims(
        &mut self,
        mirror: &Mirror,
        entries: &[CandidateEntry],
        tip: &str,
    ) -> Result<()> {
        let mut arguments = vec!["merge-base", "--octopus", tip];
        arguments.extend(
            entries
                .iter()
                .filter_map(|entry| self.resolve(&entry.commit)),
        );
        let mut input = format!("{tip}\n");
        for ancestor in mirror.git.try_run(&arguments)?.text()?.lines() {
            input += &format!("^{ancestor}\n");
        }
        let prefix = format!("{REVISION_TRAILER}: ");
        let search = format!("--grep={prefix}");
        let format = "--format=%H%x00%T%x00%B";
        let arguments = ["log", "-z", "--first-parent", &search, format, "--stdin"];
        for [commit, tree, message] in read_log(mirror, &arguments, input)? {
            for revision in message
                .lines()
                .filter_map(|line| line.strip_prefix(&prefix))
            {
                self.claims.entry(revision.to_owned()).or_insert(Claim {
                    commit: commit.clone(),
                    tree: tree.clone(),
                });
            }
        }
        Ok(())
    }

    pub fn resolve(&self, id: &str) -> Option<&str> {
        self.resolved.get(id).map(String::as_str)
    }

    pub fn branch_tip(&self, branch: &str) -> Option<&str> {
        self.resolve(&branch_ref(branch))
    }

    /// `None` if the base branch has the commit.
    pub fn new_commit(&self, id: &str) -> Option<&Commit> {
        self.commits.get(id)
    }

    pub fn claim(&self, revision: &str) -> Option<&Claim> {
        self.claims.get(revision)
    }

    /// Like [`Mirror::range`], with the base branch and `merged` excluded too.
    pub fn range(
        &self,
        mirror: &Mirror,
        head: &str,
        excluded: &[String],
        merged: &HashSet<String>,
    ) -> Result<CommitRange> {
        let excluded = excluded.iter().filter_map(|id| self.resolve(id));
        let excluded = self.ancestors(excluded.collect(), |_| true);
        let is_wanted = |id: &str| !excluded.contains(id) && !merged.contains(id);
        let own = self.ancestors(vec![head], is_wanted);

        let mut commits: Vec<&str> = own.iter().copied().collect();
        commits.sort_by_key(|id| self.commits[*id].order);
        let all_parents = commits.iter().flat_map(|id| &self.commits[*id].parents);
        let mut parents: Vec<String> = all_parents
            .filter(|parent| !own.contains(parent.as_str()))
            .cloned()
            .collect();
        parents.sort();
        parents.dedup();
        Ok(CommitRange {
            head: head.to_owned(),
            parents: mirror.newest_commits(parents)?,
            is_linear: commits
                .iter()
                .all(|id| self.commits[*id].parents.len() == 1),
            commits: commits.into_iter().map(str::to_owned).collect(),
        })
    }

    /// The new commits that can be reached from `pending` through wanted ones.
    fn ancestors<'a>(
        &'a self,
        mut pending: Vec<&'a str>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> HashSet<&'a str> {
        let mut found = HashSet::new();
        while let Some(id) = pending.pop() {
            if let Some(commit) = self.commits.get(id)
                && is_wanted(id)
                && found.insert(id)
            {
                pending.extend(commit.parents.iter().map(String::as_str));
            }
        }
        found
    }
}

/// Runs a `git log` that prints `N` fields for each commit.
fn read_log<const N: usize>(
    mirror: &Mirror,
    arguments: &[&str],
    input: String,
) -> Result<Vec<[String; N]>> {
    let fields = mirror.git.fields(arguments, mirror.git.stdin(input)?)?;
    let (commits, _) = fields.as_chunks::<N>();
    Ok(commits
        .iter()
        .map(|fields| {
            fields
                .each_ref()
                .map(|field| field.to_string_lossy().into_owned())
        })
        .collect())
}
