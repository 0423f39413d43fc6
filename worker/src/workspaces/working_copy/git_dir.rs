//! A working copy's `.git` folder: creating it, and keeping what git reads from it under the
//! worker's control.
//!
//! Git's configuration can name programs to run. An agent that may only edit files must not get a
//! shell that way, so the configuration is put back before the worker runs git in the folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use url::Url;

use super::WorkingCopy;
use crate::data_dir::{Durability, create_private_folder, write_private};
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::git::{Git, exclude_pattern, format_config, split_output};
use crate::workspaces::isolation::share_mirror;
use crate::workspaces::mirror::{INCLUDED_CONFIG, Mirror, lfs, remove_lock_files};
use crate::workspaces::outcome::Result;

pub const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
const EXCLUDES_START: &str = "# Belay manages the lines from here";
const EXCLUDES_END: &str = "# to here.";

/// Creates a repository that borrows the objects of `mirror`, or repairs one's settings.
pub fn initialize(git: &Git, mirror: &Mirror) -> Result<()> {
    let files = git.context.files()?;
    let config_file = git.git_dir.join("config");
    files.create_folder(&git.git_dir)?;
    remove_lock_files(&files, &git.git_dir)?;
    files.remove(&config_file)?;
    files.remove(&git.git_dir.join("commondir"))?;
    share_mirror(mirror)?;
    let format = mirror.object_format()?;
    git.run(&["init", "--quiet", "--template=", &format])?;

    let mut url = mirror.url.clone();
    if git.context.is_confined() {
        url = without_login(url);
    }
    let settings = format_config([
        ("remote.origin.url", url.as_str()),
        ("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
        ("include.path", INCLUDED_CONFIG),
    ]);
    files.replace(
        &config_file,
        [files.read(&config_file)?, settings.into()].concat(),
    )?;
    link_to_mirror(git, mirror, false)
}

fn without_login(url: String) -> String {
    match Url::parse(&url) {
        Ok(mut parsed) if parsed.scheme().starts_with("http") => {
            let _ = parsed.set_username("").and(parsed.set_password(None));
            parsed.into()
        }
        _ => url,
    }
}

pub fn borrow_objects(git: &Git, mirror: &Mirror) -> Result<()> {
    share_mirror(mirror)?;
    // A submodule's `.git` may be a file that names its git directory.
    let mut git_dir = git.git_dir.clone();
    let mut files = git.context.files()?;
    if git_dir.is_file() {
        git_dir = git.run(&["rev-parse", "--absolute-git-dir"])?.into();
        // Git answers with the real path. Version 1 kept these directories in the mirror.
        let mut root = git.context.folder().canonicalize()?;
        if !git_dir.starts_with(&root) && !git.context.is_confined() {
            root = git.context.data_dir.mirrors_folder().canonicalize()?;
        }
        files = UntrustedFolder::open(&root)?;
    }
    let objects = mirror.path().join("objects");
    let alternates = [objects.as_os_str().as_bytes(), b"\n"].concat();
    Ok(files.replace(&git_dir.join("objects/info/alternates"), alternates)?)
}

/// Writes the files that follow the mirror and the checkout that it mirrors.
fn link_to_mirror(git: &Git, mirror: &Mirror, with_hooks: bool) -> Result<()> {
    borrow_objects(git, mirror)?;

    let files = git.context.files()?;
    let mut config = String::new();
    if lfs::is_installed(git) {
        config += &format_config(lfs::CONFIG);
    }
    config += &mirror.owner.working_copy_config(git.context, with_hooks);
    files.replace(&git.git_dir.join(INCLUDED_CONFIG), config)?;
    files.remove(&git.git_dir.join("info/attributes"))?;
    mirror.owner.copy_files(&files, &git.git_dir, with_hooks)?;

    let shallow = git.git_dir.join("shallow");
    match fs::read(mirror.path().join("shallow")) {
        Ok(roots) => files.replace(&shallow, roots)?,
        // An agent's own `git fetch --depth` would hide history that the mirror has.
        Err(_) => files.remove(&shallow)?,
    }
    Ok(())
}

/// Copies the mirror's branches and tags, as a list, since a sandbox sees only the mirror's objects.
pub fn copy_refs(git: &Git, mirror: &Mirror) -> Result<()> {
    const BRANCHES: &str = "refs/remotes/origin/";
    let list = |git: &Git| -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let output = git.output(&["for-each-ref", format, BRANCHES, "refs/tags/"], None)?;
        let mut refs = BTreeMap::new();
        for line in split_output(output.stdout, b'\n')? {
            let fields: Vec<_> = line.as_bytes().split(|byte| *byte == b' ').collect();
            if let [name, id, b""] = fields[..] {
                refs.insert(name.to_vec(), id.to_vec());
            }
        }
        Ok(refs)
    };
    let wanted = list(&mirror.git)?;
    let current = list(git)?;

    let mut deletions = Vec::new();
    for name in current.keys() {
        if name.starts_with(BRANCHES.as_bytes()) && !wanted.contains_key(name) {
            deletions.extend([b"delete ", &name[..], b"\n"].concat());
        }
    }
    let mut updates = Vec::new();
    for (name, id) in &wanted {
        if current.get(name) != Some(id) {
            updates.extend([b"update ", &name[..], b" ", id, b"\n"].concat());
        }
    }
    // One transaction cannot replace the branch `a` with `a/b`.
    for commands in [deletions, updates] {
        if !commands.is_empty() {
            git.run_with_input(&["update-ref", "--no-deref", "--stdin"], commands)?;
        }
    }
    Ok(())
}

impl WorkingCopy<'_> {
    pub(super) fn create_git_dir(&self) -> Result<()> {
        self.context.files()?.remove(&self.git.git_dir)?;
        initialize(&self.git, &self.mirror)?;
        self.trust_config()?;
        link_to_mirror(&self.git, &self.mirror, self.runs_hooks)
    }

    /// Keeps the current configuration as the one to put back. The set-up command may add to it.
    pub(super) fn trust_config(&self) -> Result<()> {
        let config = self
            .context
            .files()?
            .read(&self.git.git_dir.join("config"))?;
        let saved = self.context.state_file("config");
        create_private_folder(saved.parent().expect("a state file is in a folder"))?;
        Ok(write_private(&saved, &config, Durability::PowerCut)?)
    }

    /// Puts back the trusted configuration, and removes the locks that a killed git has left.
    pub(super) fn reset_git_dir(&mut self) -> Result<()> {
        let git_dir = &self.git.git_dir;
        let config = fs::read(self.context.state_file("config"));
        let files = self.context.files()?;
        let is_intact =
            files.is_real_folder(git_dir) && !self.context.state_file("damaged").exists();
        let (true, Ok(config)) = (is_intact, config) else {
            return self.rebuild_git_dir();
        };
        remove_lock_files(&files, git_dir)?;
        files.remove(&git_dir.join("commondir"))?;
        files.replace(&git_dir.join("config"), config)?;
        link_to_mirror(&self.git, &self.mirror, self.runs_hooks)
    }

    /// Agent CLIs tell their model that this is the main branch, and guess `main` without it.
    pub(super) fn point_origin_head_at_base(&self) -> Result<()> {
        let base = format!("refs/remotes/origin/{}", self.record.base);
        let arguments = ["symbolic-ref", ORIGIN_HEAD, &base];
        self.git.try_run(&arguments).map(drop)
    }

    /// Updates the folder's `origin/*` branches from the mirror, and records the base branch's tip.
    pub(super) fn sync_refs(&mut self) -> Result<()> {
        let tip = self.mirror.tip(&self.record.base)?;
        copy_refs(&self.git, &self.mirror)?;
        self.point_origin_head_at_base()?;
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
        self.context
            .files()?
            .replace(&attributes, format!("* filter={filter} -text -ident\n"))?;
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
        let files = self.context.files()?;
        let current = files.read(&path).unwrap_or_default();
        let current = String::from_utf8_lossy(&current);
        let others = current
            .rsplit_once(EXCLUDES_END)
            .map_or(&*current, |(_, rest)| rest.trim_start());

        let mut text = format!("{EXCLUDES_START}\n{}\n", self.mirror.owner.excludes());
        for path in paths {
            text += &exclude_pattern(path);
        }
        Ok(files.replace(&path, format!("{text}{EXCLUDES_END}\n{others}"))?)
    }
}
