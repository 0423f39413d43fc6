//! A working copy's `.git` folder: creating it, and keeping what git reads from it under the
//! worker's control.
//!
//! Git's configuration can name programs to run. An agent that may only edit files must not get a
//! shell that way, so the configuration is put back before the worker runs git in the folder.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::WorkingCopy;
use crate::data_dir::{Durability, create_private_folder, write_private};
use crate::workspaces::context::{remove_path, replace_file};
use crate::workspaces::git::{Git, exclude_pattern, format_config};
use crate::workspaces::mirror::{INCLUDED_CONFIG, Mirror, lfs, remove_lock_files};
use crate::workspaces::outcome::Result;

const EXCLUDES_START: &str = "# Belay manages the lines from here";
const EXCLUDES_END: &str = "# to here.";

/// Creates a repository that borrows the objects of `mirror`, or repairs one's settings.
pub fn initialize(git: &Git, mirror: &Mirror) -> Result<()> {
    create_private_folder(&git.git_dir)?;
    remove_lock_files(&git.git_dir)?;
    remove_path(&git.git_dir.join("config"))?;
    remove_path(&git.git_dir.join("commondir"))?;
    let format = mirror.object_format()?;
    git.run(&["init", "--quiet", "--template=", &format])?;

    let mut config = fs::read_to_string(git.git_dir.join("config"))?;
    config += &format_config([
        ("remote.origin.url", mirror.url.as_str()),
        ("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
        ("include.path", INCLUDED_CONFIG),
    ]);
    replace_file(&git.git_dir.join("config"), config)?;
    link_to_mirror(git, mirror, false)
}

pub fn borrow_objects(git: &Git, mirror: &Mirror) -> Result<()> {
    // A submodule's `.git` may be a file that names its git directory.
    let git_dir = if git.git_dir.is_file() {
        git.run(&["rev-parse", "--absolute-git-dir"])?.into()
    } else {
        git.git_dir.clone()
    };
    let objects = mirror.path().join("objects");
    let alternates = [objects.as_os_str().as_bytes(), b"\n"].concat();
    Ok(replace_file(
        &git_dir.join("objects/info/alternates"),
        alternates,
    )?)
}

/// Writes the files that follow the mirror and the checkout that it mirrors.
fn link_to_mirror(git: &Git, mirror: &Mirror, with_hooks: bool) -> Result<()> {
    borrow_objects(git, mirror)?;

    let mut config = String::new();
    if lfs::is_installed(git) {
        config += &format_config(lfs::CONFIG);
    }
    config += &mirror.owner.working_copy_config(with_hooks);
    replace_file(&git.git_dir.join(INCLUDED_CONFIG), config)?;
    remove_path(&git.git_dir.join("info/attributes"))?;
    mirror.owner.copy_files(&git.git_dir, with_hooks)?;

    let shallow = git.git_dir.join("shallow");
    match fs::read(mirror.path().join("shallow")) {
        Ok(roots) => replace_file(&shallow, roots)?,
        // An agent's own `git fetch --depth` would hide history that the mirror has.
        Err(_) => remove_path(&shallow)?,
    }
    Ok(())
}

/// Copies the mirror's branches and tags. Their objects are borrowed.
pub fn copy_refs(git: &Git, mirror: &Mirror) -> Result<()> {
    let git = git.clone().with_config("protocol.file.allow=always");
    let source = mirror.path().display().to_string();
    let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
    let branches = "+refs/remotes/origin/*:refs/remotes/origin/*";
    git.run(&[&fetch[..], &["--prune", &source, branches]].concat())?;
    git.run(&[&fetch[..], &[&source, "+refs/tags/*:refs/tags/*"]].concat())?;
    Ok(())
}

impl WorkingCopy<'_> {
    pub(super) fn create_git_dir(&self) -> Result<()> {
        remove_path(&self.git.git_dir)?;
        initialize(&self.git, &self.mirror)?;
        self.trust_config()?;
        link_to_mirror(&self.git, &self.mirror, self.runs_hooks)
    }

    /// Keeps the current configuration as the one to put back. The set-up command may add to it.
    pub(super) fn trust_config(&self) -> Result<()> {
        let config = fs::read(self.git.git_dir.join("config"))?;
        let saved = self.context.state_file("config");
        create_private_folder(saved.parent().expect("a state file is in a folder"))?;
        Ok(write_private(&saved, &config, Durability::PowerCut)?)
    }

    /// Puts back the trusted configuration, and removes the locks that a killed git has left.
    pub(super) fn reset_git_dir(&mut self) -> Result<()> {
        let git_dir = &self.git.git_dir;
        let config = fs::read(self.context.state_file("config"));
        let is_intact = is_real_folder(git_dir) && !self.context.state_file("damaged").exists();
        let (true, Ok(config)) = (is_intact, config) else {
            return self.rebuild_git_dir();
        };
        remove_lock_files(git_dir)?;
        remove_path(&git_dir.join("commondir"))?;
        replace_file(&git_dir.join("config"), config)?;
        link_to_mirror(&self.git, &self.mirror, self.runs_hooks)
    }

    /// Updates the folder's `origin/*` branches from the mirror, and records the base branch's tip.
    pub(super) fn sync_refs(&mut self) -> Result<()> {
        let tip = self.mirror.tip(&self.record.base)?;
        copy_refs(&self.git, &self.mirror)?;
        self.mirror.use_lfs_config_of(&tip)?;
        let fetched = self.import_tips_fetched_by_agent(&tip)?;
        let mut tips = Vec::new();
        for earlier in self
            .mirror
            .git
            .resolve_commits(self.record.base_tips.iter().chain(&fetched))?
        {
            if !self.mirror.git.contains(&tip, &earlier)? {
                tips.push(earlier);
            }
        }
        tips.push(tip);
        if tips != self.record.base_tips {
            self.record.base_tips = tips;
            self.save()?;
        }
        Ok(())
    }

    /// An agent's own `git fetch` may have seen a tip of the base branch that was removed before
    /// the mirror saw it. Returns such tips, which the mirror then has.
    fn import_tips_fetched_by_agent(&self, tip: &str) -> Result<Vec<String>> {
        let reference = format!("refs/remotes/origin/{}", self.record.base);
        let reflog = [
            "log",
            "--walk-reflogs",
            "--format=%H",
            "--grep-reflog=^fetch",
            "--grep-reflog=^pull",
        ];
        let seen = self
            .git
            .try_run(&[&reflog[..], &[&reference, "--"]].concat())?
            .text()?;
        let removed = self
            .git
            .run_with_input(&["rev-list", "--stdin"], format!("{seen}^{tip}\n"))?;
        let mut tips = Vec::new();
        for commit in seen.lines().filter(|commit| removed.contains(commit)) {
            self.mirror.import_commit(&self.git, commit)?;
            tips.push(commit.to_owned());
        }
        Ok(tips)
    }

    /// Runs `work` while git applies one filter to every path, whatever the folder's files say.
    pub fn with_filter<T>(&self, filter: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let attributes = self.git.git_dir.join("info/attributes");
        replace_file(&attributes, format!("* filter={filter} -text -ident\n"))?;
        let result = work();
        link_to_mirror(&self.git, &self.mirror, self.runs_hooks)?;
        result
    }

    /// Replaces the worker's own lines in `.git/info/exclude`. They are the owner's ignore rules,
    /// and one line for each of `paths`.
    pub(super) fn write_excludes<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Result<()> {
        let path = self.git.git_dir.join("info/exclude");
        let current = fs::read(&path).unwrap_or_default();
        let current = String::from_utf8_lossy(&current);
        let others = current
            .rsplit_once(EXCLUDES_END)
            .map_or(&*current, |(_, rest)| rest.trim_start());

        let mut text = format!("{EXCLUDES_START}\n{}\n", self.mirror.owner.excludes());
        for path in paths {
            text += &exclude_pattern(path);
        }
        Ok(replace_file(
            &path,
            format!("{text}{EXCLUDES_END}\n{others}"),
        )?)
    }
}

pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
