//! The repository's branches: finding the base branch, and choosing a name for a new one.

use belay_protocol::worker::Repository;

use super::Mirror;
use crate::workspaces::outcome::{JobError, Result, refused};

const COMMON_BASE_BRANCHES: [&str; 2] = ["main", "master"];

impl Mirror<'_> {
    /// The base branch's name. Asks the repository only if the project names no base.
    pub fn base_branch(&self, repository: &Repository) -> Result<String> {
        match &repository.base {
            Some(base) => Ok(base.clone()),
            None => self.query_base_branch(None),
        }
    }

    /// Asks the repository for the branch `wanted`, or else for its default branch. This also tests
    /// that the repository can be read. Fetches nothing.
    pub fn query_base_branch(&self, wanted: Option<&str>) -> Result<String> {
        let candidates = wanted.into_iter().chain(COMMON_BASE_BRANCHES);
        let patterns: Vec<_> = candidates
            .map(|name| format!("refs/heads/{name}"))
            .collect();
        let mut arguments = vec!["ls-remote", "--symref", "--", &self.url, "HEAD"];
        arguments.extend(patterns.iter().map(String::as_str));
        let listing = self.run_remote(&arguments)?.text()?;

        let exists = |name: &&str| {
            listing
                .lines()
                .any(|line| line.ends_with(&format!("\trefs/heads/{name}")))
        };
        let head = listing.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        let common = COMMON_BASE_BRANCHES.into_iter().find(exists);
        let base = match wanted {
            Some(_) => wanted.filter(exists),
            // In a user's checkout, HEAD is only the branch that they happen to be on.
            None if self.owner.checkout.is_some() => common.or(head),
            None => head.or(common),
        };
        base.map(str::to_owned)
            .ok_or_else(|| self.missing_branch_error(wanted))
    }

    /// The tip of a branch at the last fetch.
    pub fn find_tip(&self, branch: &str) -> Result<Option<String>> {
        self.git
            .resolve_commit(&format!("refs/remotes/origin/{branch}"))
    }

    /// Like [`Self::find_tip`], but fails if there is no such branch.
    pub fn tip(&self, branch: &str) -> Result<String> {
        self.find_tip(branch)?
            .ok_or_else(|| self.missing_branch_error(Some(branch)))
    }

    /// Resolves a commit id, and fetches the commit if necessary.
    pub fn find_commit(&self, id: &str) -> Result<Option<String>> {
        if let Some(commit) = self.git.resolve_commit(id)? {
            return Ok(Some(commit));
        }
        self.fetch_once()?;
        if self.git.resolve_commit(id)?.is_none() && !self.fetch_commit(id)? {
            return Ok(None);
        }
        self.git.resolve_commit(id)
    }

    /// Like [`Self::find_commit`], but fails if the repository does not have the commit.
    pub fn require_commit(&self, id: &str) -> Result<String> {
        self.find_commit(id)?.ok_or_else(|| {
            refused(format!(
                "{} does not have {id}. Was its branch deleted?",
                self.url
            ))
        })
    }

    fn missing_branch_error(&self, branch: Option<&str>) -> JobError {
        refused(match branch {
            Some(branch) => format!("{} has no branch `{branch}`.", self.url),
            None => format!(
                "{} has no default branch. Push a first commit, or name the project's `base`.",
                self.url
            ),
        })
    }

    /// A name like `wanted` that the repository can take as a new branch.
    pub fn unused_branch_name(&self, wanted: &str) -> Result<String> {
        let format = "--format=%(refname:lstrip=3)";
        let branches = self
            .git
            .lines(&["for-each-ref", format, "refs/remotes/origin"])?;
        Ok(unused_name(wanted, &branches))
    }
}

/// A branch name is a path, so `belay` rules out `belay/T1`, and so does `belay/T1/old`. Case is
/// ignored, because some of the people who fetch the branch have file systems that ignore it.
fn unused_name(wanted: &str, branches: &[String]) -> String {
    let branches: Vec<_> = branches
        .iter()
        .map(|name| format!("{}/", name.to_lowercase()))
        .collect();
    let mut stem = wanted.to_owned();
    while let Some(blocked_at) = stem
        .match_indices('/')
        .map(|(at, _)| at)
        .find(|at| branches.contains(&stem[..=*at].to_lowercase()))
    {
        stem.replace_range(blocked_at..=blocked_at, "-");
    }
    let is_taken = |name: &str| {
        let folder = format!("{}/", name.to_lowercase());
        branches.iter().any(|branch| branch.starts_with(&folder))
    };
    let mut name = stem.clone();
    let mut suffix = 1;
    while is_taken(&name) {
        suffix += 1;
        name = format!("{stem}-{suffix}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_branch_gets_a_name_that_git_can_store_beside_the_others() {
        let cases: &[(&[&str], &str)] = &[
            (&["main", "belay/T10"], "belay/T1"),
            (&["belay/T1", "belay/T1-2"], "belay/T1-3"),
            (&["belay/t1"], "belay/T1-2"),
            (&["belay/T1/old"], "belay/T1-2"),
            (&["belay"], "belay-T1"),
            (&["Belay", "belay-T1"], "belay-T1-2"),
        ];
        for (branches, expected) in cases {
            let branches: Vec<_> = branches.iter().map(|name| name.to_string()).collect();
            assert_eq!(unused_name("belay/T1", &branches), *expected);
        }
    }
}
