//! Finds and repairs damage: broken objects and refs in a mirror, and the locks of a killed git.

use std::fs;
use std::io;
use std::path::Path;

use super::Mirror;
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::{WorkspaceContext, remove_path};
use crate::workspaces::git::{Git, split_output};
use crate::workspaces::outcome::{Result, report_status};

/// Returns whether any mirror that this process has used was damaged.
pub fn repair_used_mirrors(context: &WorkspaceContext) -> Result<bool> {
    let mut has_repaired = false;
    let urls = context.used_mirrors.borrow().clone();
    for url in urls {
        has_repaired |= Mirror::for_url(context, &url)?.repair()?;
    }
    Ok(has_repaired)
}

impl Mirror<'_> {
    /// Replaces a damaged mirror with a new clone, and returns whether it was damaged. Agents may be
    /// using its objects, so it stays in place until that clone is complete.
    fn repair(&self) -> Result<bool> {
        let _lock = self.lock()?;
        if !self.path().exists() || !is_damaged(&self.git)? {
            return Ok(false);
        }
        report_status(format!("The mirror of {} is damaged.", self.url));
        let context = self.git.context;
        let fresh = Mirror {
            git: Git::bare(context, &self.path().with_extension("new")),
            name: format!("{}-repair", self.name),
            ..Mirror::for_url(context, &self.url)?
        };
        remove_path(fresh.path())?;
        fresh.fetch()?;
        self.copy_readable_objects_to(&fresh)?;
        // The linked worktrees of version 1 keep their branches here.
        let branches = [
            "for-each-ref",
            "--format=%(refname) %(objectname)",
            "refs/heads",
        ];
        for line in self.git.try_run(&branches)?.text()?.lines() {
            if let Some((reference, commit)) = line.split_once(' ') {
                fresh.git.try_run(&["update-ref", reference, commit])?;
            }
        }

        let old = self.path().with_extension("old");
        remove_path(&old)?;
        fs::rename(self.path(), &old)?;
        fs::rename(fresh.path(), self.path())?;
        for kept in ["lfs", "worktrees"] {
            let _ = fs::rename(old.join(kept), self.path().join(kept));
        }
        remove_path(&old)?;
        Ok(true)
    }

    /// The caller holds the mirror's lock.
    pub(super) fn remove_lock_files(&self) -> io::Result<()> {
        remove_lock_files(&UntrustedFolder::open(self.path())?, self.path())
    }

    /// Saves what the repository no longer has, or never had, such as an unpublished commit.
    fn copy_readable_objects_to(&self, fresh: &Mirror) -> Result<()> {
        // The damaged mirror's refs and configuration may be unreadable.
        let old = fresh
            .git
            .clone()
            .with_env("GIT_OBJECT_DIRECTORY", self.path().join("objects"));
        let list = [
            "cat-file",
            "--batch-all-objects",
            "--batch-check=%(objectname)",
        ];
        let all_objects = old.try_run(&list)?.stdout;
        let lookup = fresh
            .git
            .output(&["cat-file", "--batch-check="], Some(all_objects))?;
        let answers = split_output(lookup.stdout, b'\n')?;
        let missing: Vec<_> = answers
            .iter()
            .filter_map(|answer| answer.to_str()?.strip_suffix(" missing"))
            .collect();

        // A group with a broken object is halved, until that object is alone.
        let mut groups = vec![&missing[..]];
        while let Some(group) = groups.pop() {
            let ids: String = group.iter().map(|id| format!("{id}\n")).collect();
            let pack =
                old.try_run_with_stdin(&["pack-objects", "--quiet", "--stdout"], old.stdin(ids)?)?;
            let is_copied = pack.succeeded()
                && fresh
                    .git
                    .try_run_with_stdin(&["unpack-objects", "-q"], Some(pack.stdout))?
                    .succeeded();
            if !is_copied && group.len() > 1 {
                let (first, second) = group.split_at(group.len() / 2);
                groups.extend([first, second]);
            }
        }
        Ok(())
    }
}

/// Whether a repository has lost or broken any object, ref or file that git needs.
pub fn is_damaged(git: &Git) -> Result<bool> {
    let output = git.try_run(&["fsck", "--no-dangling", "--no-progress"])?;
    // Many real histories have a malformed date or address, of which git says "error in commit".
    let is_harmless = |line: &str| {
        ["error in ", "warning", "notice:"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let report = output.text()? + &output.stderr;
    Ok(!output.succeeded() && !report.lines().all(is_harmless))
}

/// Removes the lock files of a git directory in `files`, in which no git is running.
pub fn remove_lock_files(files: &UntrustedFolder, git_dir: &Path) -> io::Result<()> {
    let mut candidates = files.list(git_dir)?;
    let mut folders = ["refs", "logs", "objects/info"]
        .map(|name| git_dir.join(name))
        .to_vec();
    while let Some(path) = folders.pop() {
        if files.is_real_folder(&path) {
            folders.extend(files.list(&path)?);
        } else {
            candidates.push(path);
        }
    }
    for path in candidates {
        if path
            .extension()
            .is_some_and(|extension| extension == "lock")
            || path.ends_with("packed-refs.new")
        {
            files.remove(&path)?;
        }
    }
    Ok(())
}
