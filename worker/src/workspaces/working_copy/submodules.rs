//! Checks out a working copy's submodules. Each has a mirror of its own, and borrows its objects.

use std::collections::BTreeMap;

use super::WorkingCopy;
use super::git_dir;
use crate::workspaces::git::{Git, parse_config, split_output};
use crate::workspaces::mirror::{Mirror, remove_lock_files};
use crate::workspaces::outcome::{Result, report_status};

/// The mode of a tree entry that names a commit of another repository.
pub const GITLINK_MODE: &str = "160000";

pub struct Submodule {
    name: String,
    url: String,
    /// `update = none`: it is not checked out unless someone asks.
    is_optional: bool,
}

impl Submodule {
    /// The URL that the owner of a local checkout uses comes before the one in `.gitmodules`.
    pub fn mirror<'a>(&self, parent: &Mirror<'a>) -> Result<Mirror<'a>> {
        match parent.owner.get(&format!("submodule.{}.url", self.name)) {
            Some(url) => parent.for_submodule(url, true),
            None => parent.for_submodule(&resolve_url(&parent.url, &self.url), false),
        }
    }

    /// Whether this commit has a submodule with the same name and URL.
    pub fn is_declared_at(&self, parent: &Mirror, commit: &str) -> Result<bool> {
        let declared = parse_gitmodules(&parent.git, ["--blob", &format!("{commit}:.gitmodules")])?;
        Ok(declared
            .values()
            .any(|other| other.name == self.name && other.url == self.url))
    }
}

/// Reads submodules by path. `source` is `--file PATH` or `--blob ID`.
pub fn parse_gitmodules(git: &Git, source: [&str; 2]) -> Result<BTreeMap<String, Submodule>> {
    let arguments = [
        "config",
        source[0],
        source[1],
        "--no-includes",
        "--list",
        "-z",
    ];
    // If the file is missing or malformed, there are no submodules.
    let entries = parse_config(split_output(git.try_run(&arguments)?.stdout, 0)?);
    let settings: BTreeMap<_, _> = entries.into_iter().collect();
    let mut submodules = BTreeMap::new();
    for (key, path) in &settings {
        let Some(prefix) = key.strip_suffix(".path") else {
            continue;
        };
        let get = |setting: &str| settings.get(&format!("{prefix}.{setting}"));
        if let (Some(name), Some(url)) = (prefix.strip_prefix("submodule."), get("url")) {
            let submodule = Submodule {
                name: name.to_owned(),
                url: url.clone(),
                is_optional: get("update").is_some_and(|mode| mode == "none"),
            };
            submodules.insert(path.trim_end_matches('/').to_owned(), submodule);
        }
    }
    Ok(submodules)
}

/// Resolves a URL such as `../lib.git` against that of the repository that has the submodule.
fn resolve_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let mut resolved = format!("{}/", parent.trim_end_matches('/'));
    for part in url.split('/') {
        match part {
            "." | "" => {}
            ".." => {
                let end = resolved[..resolved.len() - 1].rfind(['/', ':']);
                resolved.truncate(end.map_or(resolved.len(), |end| end + 1));
            }
            name => resolved += &format!("{name}/"),
        }
    }
    resolved.trim_end_matches('/').to_owned()
}

/// The path and the commit of each submodule in the index.
pub(super) fn list_gitlinks(git: &Git) -> Result<Vec<(String, String)>> {
    let mut gitlinks = Vec::new();
    for entry in git.fields(&["ls-files", "--stage", "-z"], None)? {
        let entry = entry.to_string_lossy();
        if let Some((description, path)) = entry.split_once('\t')
            && let [GITLINK_MODE, commit, "0"] = description.split(' ').collect::<Vec<_>>()[..]
        {
            gitlinks.push((path.to_owned(), commit.to_owned()));
        }
    }
    Ok(gitlinks)
}

impl<'a> WorkingCopy<'a> {
    /// Git in each submodule that is checked out, with its configuration made safe.
    pub(super) fn open_submodules(&self) -> Result<Vec<(String, Git<'a>)>> {
        let mut submodules = Vec::new();
        let mut parents = vec![(String::new(), self.git.clone())];
        while let Some((prefix, parent)) = parents.pop() {
            if !self
                .context
                .folder()
                .join(&prefix)
                .join(".gitmodules")
                .exists()
            {
                continue;
            }
            for (path, _) in list_gitlinks(&parent)? {
                let path = format!("{prefix}{path}");
                if let Some(git) = self.open_submodule(&path)? {
                    parents.push((format!("{path}/"), git.clone()));
                    submodules.push((path, git));
                }
            }
        }
        Ok(submodules)
    }

    /// The set-up command or the agent may have made the submodule, so its configuration cannot be
    /// put back. Instead, every filter that it adds is turned off.
    fn open_submodule(&self, path: &str) -> Result<Option<Git<'a>>> {
        let folder = self.context.folder().join(path);
        let files = self.context.files()?;
        if !files.is_real_folder(&folder) || !folder.join(".git").exists() {
            return Ok(None);
        }
        let mut git = Git::in_working_copy(self.context, &folder);
        if files.is_real_folder(&git.git_dir) {
            remove_lock_files(&files, &git.git_dir)?;
        }
        let list = ["config", "--list", "-z"];
        let trusted = parse_config(self.git.fields(&list, None)?);
        if !git.try_run(&["rev-parse", "--git-dir"])?.succeeded() {
            return Ok(None);
        }
        let mut untrusted = parse_config(git.fields(&list, None)?);
        untrusted.retain(|entry| entry.0.starts_with("filter.") && !trusted.contains(entry));
        for (index, (name, _)) in untrusted.iter().enumerate() {
            git = git
                .with_env("GIT_CONFIG_COUNT", (index + 1).to_string())
                .with_env(&format!("GIT_CONFIG_KEY_{index}"), name)
                .with_env(&format!("GIT_CONFIG_VALUE_{index}"), "");
        }
        Ok(Some(git))
    }

    /// Checks out each submodule at the commit that the index names, unless the agent has moved it.
    pub(super) fn sync_submodules(&mut self) -> Result<()> {
        self.update_submodules(false)
    }

    /// Like [`Self::sync_submodules`], and discards all changes in them.
    pub(super) fn reset_submodules(&mut self) -> Result<()> {
        self.update_submodules(true)
    }

    fn update_submodules(&mut self, discard: bool) -> Result<()> {
        let mut checked_out = self.record.submodules.clone();
        let base_tip = self.base_tip()?;
        self.update_submodules_of(
            &self.git,
            &self.mirror,
            &base_tip,
            "",
            discard,
            &mut checked_out,
        )?;
        if checked_out != self.record.submodules {
            self.record.submodules = checked_out;
            self.save()?;
        }
        Ok(())
    }

    /// `trusted_commit` is a commit of `parent_mirror` that no agent of this task wrote.
    fn update_submodules_of(
        &self,
        parent: &Git<'a>,
        parent_mirror: &Mirror<'a>,
        trusted_commit: &str,
        prefix: &str,
        discard: bool,
        checked_out: &mut BTreeMap<String, String>,
    ) -> Result<()> {
        let gitmodules = self.context.folder().join(prefix).join(".gitmodules");
        if !gitmodules.is_file() {
            return Ok(());
        }
        let declared = parse_gitmodules(parent, ["--file", &gitmodules.display().to_string()])?;
        for (path, commit) in list_gitlinks(parent)? {
            let Some(submodule) = declared.get(&path).filter(|found| !found.is_optional) else {
                continue;
            };
            let path = format!("{prefix}{path}");
            // The worker's credentials would otherwise fetch any repository into the sandbox.
            if self.context.is_confined()
                && !submodule.is_declared_at(parent_mirror, trusted_commit)?
            {
                report_status(format!(
                    "Belay does not check out the submodule {path}, because the work is sandboxed and the base branch has no submodule at its URL."
                ));
                continue;
            }
            let mirror = submodule.mirror(parent_mirror)?;
            let last_commit = checked_out.get(&path).map(String::as_str);
            match self.update_submodule(&path, &commit, &mirror, last_commit, discard) {
                Ok(Some(git)) => {
                    checked_out.insert(path.clone(), commit.clone());
                    self.update_submodules_of(
                        &git,
                        &mirror,
                        &commit,
                        &format!("{path}/"),
                        discard,
                        checked_out,
                    )?;
                }
                Ok(None) => {}
                // Many repositories have a private or dead submodule that most work does not need.
                Err(error) => {
                    let reason = error.message();
                    report_status(format!("The submodule {path} is not checked out. {reason}"));
                }
            }
        }
        Ok(())
    }

    /// Returns git in the submodule, if it is now at `commit`.
    fn update_submodule(
        &self,
        path: &str,
        commit: &str,
        mirror: &Mirror<'a>,
        last_commit: Option<&str>,
        discard: bool,
    ) -> Result<Option<Git<'a>>> {
        let folder = self.context.folder().join(path);
        let existing = self.open_submodule(path)?;
        let head = match &existing {
            Some(git) => git.resolve_commit("HEAD")?,
            None => None,
        };
        if !discard && head.as_deref() == Some(commit) {
            return Ok(existing);
        }
        let is_moved_by_agent = head.is_some() && head.as_deref() != last_commit;
        let is_empty = folder
            .read_dir()
            .is_ok_and(|mut files| files.next().is_none());
        if (is_moved_by_agent && !discard) || (existing.is_none() && !is_empty) {
            return Ok(None);
        }

        let git = existing.unwrap_or_else(|| Git::in_working_copy(self.context, &folder));
        if head.as_deref() != Some(commit) {
            mirror.create()?;
            mirror.require_commit(commit)?;
            mirror.fetch_lfs_objects(commit)?;
            if head.is_none() {
                git_dir::initialize(&git, mirror)?;
                git_dir::copy_refs(&git, mirror)?;
            } else {
                git_dir::borrow_objects(&git, mirror)?;
            }
        }
        let mut checkout = vec!["checkout", "--quiet", "--detach", commit];
        if discard {
            checkout.insert(1, "--force");
        }
        git.run(&checkout)?;
        Ok(Some(git))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_is_resolved_as_git_does() {
        for (parent, url, expected) in [
            (
                "https://h/team/shop.git",
                "../lib.git",
                "https://h/team/lib.git",
            ),
            (
                "https://h/team/shop/",
                "../../other/lib",
                "https://h/other/lib",
            ),
            ("git@h:team/shop.git", "../../other/lib", "git@h:other/lib"),
            ("/srv/shop", "./lib", "/srv/shop/lib"),
            ("/srv/shop", "https://h/lib", "https://h/lib"),
        ] {
            assert_eq!(resolve_url(parent, url), expected);
        }
    }
}
