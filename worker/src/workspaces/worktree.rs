//! A folder as a worktree: making it, giving it its branch, and setting it up.

use std::path::{Component, Path};

use belay_protocol::time::Time;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Disposable, Workspace};

use super::git::Git;
use super::mirror::Mirror;
use super::outcome::{Result, refused, required, status};
use super::record::{Record, unsaved};
use super::shell;
use super::site::{Site, remove_folder};

pub struct Worktree<'a> {
    site: &'a Site,
    pub mirror: Mirror<'a>,
    pub git: Git<'a>,
    pub record: Record,
    fetched: bool,
}

impl<'a> Worktree<'a> {
    /// Finds the site's folder as a worktree, or makes it one.
    pub fn open(site: &'a Site, workspace: &Workspace) -> Result<Self> {
        let repository = required(workspace.repository.as_ref())?;
        let known = Record::load(site)?;
        let is_incomplete = known.as_ref().is_some_and(|record| !record.whole);
        let record = known.filter(|record| record.url == repository.url).unwrap_or_default();
        let mirror = Mirror::of(site, repository, record.mirror_layout)?;
        let git = Git::worktree(site, mirror.path());
        if is_incomplete {
            remove_folder(&site.folder())?;
        }
        let mut this = Self { site, mirror, git, record, fetched: false };

        let has_files = site.has_files();
        if this.record.whole && has_files && this.git.directory.exists() {
            // Nothing else runs in this folder now, so a lock is one that a killed git left.
            let _ = std::fs::remove_file(this.git.directory.join("index.lock"));
            this.record.base = repository.base.clone().unwrap_or(this.record.base);
        } else {
            this.fetch()?;
            this.record = Record {
                url: repository.url.clone(),
                base: this.mirror.base_of(repository)?,
                branch: this.record.branch.take(),
                mirror_layout: this.record.mirror_layout,
                ..Record::default()
            };
            if has_files {
                set_aside(&site.folder())?;
            }
            this.create(required(workspace.checkout.as_ref())?)?;
        }
        this.git = this.git.committing_as(&workspace.author)?;
        Ok(this)
    }

    /// At most once in a process.
    pub fn fetch(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.fetched, true) { self.mirror.fetch() } else { Ok(()) }
    }

    pub fn base_tip(&self) -> Result<String> {
        self.mirror.tip(&self.record.base)
    }

    fn create(&mut self, checkout: &Checkout) -> Result<()> {
        let _lock = self.mirror.lock()?;
        remove_folder(&self.git.directory)?;
        let (branch, start) = match checkout {
            Checkout::Branch(branch) => self.choose(branch).map(|(name, start)| (Some(name), start))?,
            Checkout::Disposable(wanted) => {
                self.record.discard = wanted.discard;
                (None, self.target_of(wanted)?)
            }
        };
        self.record.branch = branch.clone();
        self.record.save(self.site)?;

        let folder = self.site.folder().display().to_string();
        let on = branch.as_ref().map_or(vec!["--detach"], |name| vec!["--no-track", "-B", name]);
        self.mirror
            .git
            .run(&[&["worktree", "add", "--quiet", "--force"], &on[..], &["--", &folder, &start]].concat())?;
        status(format!("Checked out {} at {start:.10}.", branch.as_ref().unwrap_or(&self.record.base)));
        self.record.saved = match checkout {
            Checkout::Branch(branch) => branch.published.clone().filter(|published| *published == start),
            Checkout::Disposable(_) => Some(start),
        };
        self.record.whole = true;
        self.record.save(self.site)
    }

    /// The branch's name and its first commit.
    fn choose(&self, wanted: &Branch) -> Result<(String, String)> {
        let git = &self.mirror.git;
        let local = |name: &str| git.commit(&format!("refs/heads/{name}"));
        // The folder was removed by hand, and its commits are still in the mirror.
        if let Some(name) = &self.record.branch
            && let Some(tip) = local(name)?
        {
            return Ok((name.clone(), tip));
        }
        let start = wanted.published.as_ref().map_or_else(|| self.base_tip(), |commit| self.mirror.find(commit))?;
        let ours = self.owns(&wanted.name, wanted)? && local(&wanted.name)?.is_none();
        Ok((if ours { wanted.name.clone() } else { self.free_name(&wanted.name)? }, start))
    }

    /// Whether the repository's branch of this name is the one that the task published.
    pub fn owns(&self, name: &str, wanted: &Branch) -> Result<bool> {
        let git = &self.mirror.git;
        let Some((tip, published)) = git.remote_tip(name)?.zip(wanted.published.as_ref()) else { return Ok(false) };
        Ok(git.contains(&tip, published)? && !git.contains(&self.base_tip()?, published)?)
    }

    /// `name`, or else the first of `name-2`, `name-3` and so on that no branch has, here or in the repository.
    pub fn free_name(&self, name: &str) -> Result<String> {
        let git = &self.mirror.git;
        let (mut candidate, mut suffix) = (name.to_owned(), 1);
        while git.remote_tip(&candidate)?.or(git.commit(&format!("refs/heads/{candidate}"))?).is_some() {
            suffix += 1;
            candidate = format!("{name}-{suffix}");
        }
        Ok(candidate)
    }

    fn target_of(&self, wanted: &Disposable) -> Result<String> {
        wanted.commit.as_ref().map_or_else(|| self.base_tip(), |commit| self.mirror.find(commit))
    }

    /// Gives it all that the order names. A conflict is left in the folder, for the agent.
    pub fn bring_up_to_date(&mut self, workspace: &Workspace) -> Result<()> {
        match required(workspace.checkout.as_ref())? {
            Checkout::Branch(branch) => {
                if let Some(files) = self.take_in(branch)? {
                    status(format!("A merge is left in progress, with conflicts in:\n{files}"));
                }
                Ok(())
            }
            Checkout::Disposable(wanted) => {
                if wanted.commit.is_some() && wanted.commit == self.record.saved {
                    return Ok(());
                }
                self.fetch()?;
                let target = self.target_of(wanted)?;
                let moved = self.record.saved.as_ref() != Some(&target);
                if moved && unsaved(&self.git, &self.record)?.is_none() { self.reset_to(&target) } else { Ok(()) }
            }
        }
    }

    /// Merges in what the branch must hold. Names the files of the first conflict.
    pub fn take_in(&mut self, branch: &Branch) -> Result<Option<String>> {
        // What the task has published from another folder since this one last did.
        let elsewhere = branch.published.iter().filter(|commit| self.record.saved.as_ref() != Some(commit));
        let base = branch.catch_up.then(|| self.record.base.clone());
        for name in elsewhere.chain(&branch.start_from).cloned().chain(base).collect::<Vec<_>>() {
            if self.git.is_merging() {
                return Ok(None);
            }
            if self.git.commit(&name)?.as_ref() != Some(&name) {
                self.fetch()?;
            }
            let commit = self.mirror.find(&name)?;
            if !self.git.contains("HEAD", &commit)? {
                self.commit_all("Work in progress")?;
                if let Some(files) = self.git.merge(&commit, &format!("Merge {name}"))? {
                    return Ok(Some(files));
                }
            }
        }
        Ok(None)
    }

    pub fn commit_all(&self, message: &str) -> Result<()> {
        self.git.run(&["add", "--all"])?;
        if self.git.is_merging() || !self.git.succeeds(&["diff", "--cached", "--quiet"])? {
            let commit = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
            self.git.run_with(&commit, &message.replace('\0', ""))?;
        }
        Ok(())
    }

    /// Makes a disposable checkout hold exactly this commit, and its ignored files.
    pub fn reset_to(&mut self, commit: &str) -> Result<()> {
        self.git.run(&["checkout", "--quiet", "--force", "--detach", commit])?;
        self.git.discard()?;
        (self.record.saved, self.record.set_up_by) = (Some(commit.to_owned()), None);
        self.record.save(self.site)
    }

    /// Copies in the files that the worker's configuration names, and runs the set-up command if it has not run here.
    pub fn set_up(&mut self, workspace: &Workspace) -> Result<()> {
        self.copy_in()?;
        let Some(setup) = &workspace.setup else { return Ok(()) };
        if self.record.set_up_by.as_ref() == Some(&setup.command) {
            return Ok(());
        }
        shell::script(self.site, "set-up command", setup)?.map_or(Ok(()), |why| Err(refused(why)))?;
        self.record.set_up_by = Some(setup.command.clone());
        self.record.save(self.site)
    }

    fn copy_in(&self) -> Result<()> {
        let Some(config) = self.site.config.repositories.get(&self.record.url) else { return Ok(()) };
        let from = config.from.as_deref().unwrap_or(Path::new(&self.record.url));
        for name in &config.copy {
            let (source, target) = (self.site.home.folder().join(from).join(name), self.site.folder().join(name));
            if target.symlink_metadata().is_ok() {
                continue;
            }
            // Git also refuses a path that leads through a link, which could lead out of the worktree.
            let plain = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            if !plain || !self.git.succeeds(&["check-ignore", "--quiet", "--", name])? {
                status(format!(
                    "{name} is not copied in: the repository does not ignore it, so it would be published."
                ));
                continue;
            }
            target.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let cannot = |error| refused(format!("The worker cannot copy {} in: {error}.", source.display()));
            std::fs::copy(&source, &target).map_err(cannot)?;
        }
        Ok(())
    }
}

/// Moves away files that are in a worktree's place, such as those from before the project had this repository.
fn set_aside(folder: &Path) -> Result<()> {
    let aside = folder.with_extension(format!("before-{}", Time::now().millis()));
    std::fs::rename(folder, &aside)?;
    status(format!("The folder's earlier files are now in {}.", aside.display()));
    Ok(())
}
