//! A work folder as a git worktree: creating it, choosing its branch, updating it, and setting it
//! up.

use std::path::{Component, Path};

use belay_protocol::time::Time;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Workspace};

use super::context::{WorkspaceContext, remove_folder};
use super::git::Git;
use super::mirror::Mirror;
use super::outcome::{Result, refused, report_status, required};
use super::process;
use super::record::{WorktreeRecord, describe_unsaved_work};

pub struct Worktree<'a> {
    context: &'a WorkspaceContext,
    pub mirror: Mirror<'a>,
    pub git: Git<'a>,
    pub record: WorktreeRecord,
    fetched: bool,
}

impl<'a> Worktree<'a> {
    /// Opens the context's folder as a worktree, and creates the worktree if necessary.
    pub fn open(context: &'a WorkspaceContext, workspace: &Workspace) -> Result<Self> {
        let repository = required(workspace.repository.as_ref())?;
        let saved_record = WorktreeRecord::load(context)?;
        let is_incomplete = saved_record
            .as_ref()
            .is_some_and(|record| !record.is_complete);
        let record = saved_record
            .filter(|record| record.url == repository.url)
            .unwrap_or_default();
        let mirror = Mirror::for_repository(context, repository, record.mirror_layout)?;
        let git = Git::worktree(context, mirror.path());
        if is_incomplete {
            remove_folder(&context.folder())?;
        }
        let mut worktree = Self {
            context,
            mirror,
            git,
            record,
            fetched: false,
        };

        let has_files = context.has_files();
        if worktree.record.is_complete && has_files && worktree.git.git_dir.exists() {
            // Nothing else runs in this folder now, so any lock was left by a killed git.
            let _ = std::fs::remove_file(worktree.git.git_dir.join("index.lock"));
            worktree.record.base = repository.base.clone().unwrap_or(worktree.record.base);
        } else {
            worktree.fetch()?;
            worktree.record = WorktreeRecord {
                url: repository.url.clone(),
                base: worktree.mirror.base_branch(repository)?,
                branch: worktree.record.branch.take(),
                mirror_layout: worktree.record.mirror_layout,
                ..WorktreeRecord::default()
            };
            if has_files {
                move_aside(&context.folder())?;
            }
            worktree.create(required(workspace.checkout.as_ref())?)?;
        }
        worktree.git = worktree.git.with_fallback_author(&workspace.author)?;
        Ok(worktree)
    }

    /// Fetches at most once in each helper process.
    pub fn fetch(&mut self) -> Result<()> {
        if self.fetched {
            return Ok(());
        }
        self.fetched = true;
        self.mirror.fetch()
    }

    pub fn base_tip(&self) -> Result<String> {
        self.mirror.tip(&self.record.base)
    }

    fn create(&mut self, checkout: &Checkout) -> Result<()> {
        let _lock = self.mirror.lock()?;
        remove_folder(&self.git.git_dir)?;
        let (branch, start) = match checkout {
            Checkout::Branch(branch) => {
                let (name, start) = self.choose_branch(branch)?;
                (Some(name), start)
            }
            Checkout::Disposable(wanted) => {
                self.record.discard = wanted.discard;
                (None, self.resolve_or_base(wanted.commit.as_deref())?)
            }
        };
        self.record.branch = branch.clone();
        self.record.save(self.context)?;

        let folder = self.context.folder().display().to_string();
        let mut arguments = vec!["worktree", "add", "--quiet", "--force"];
        match &branch {
            Some(name) => arguments.extend(["--no-track", "-B", name]),
            None => arguments.push("--detach"),
        }
        arguments.extend(["--", &folder, &start]);
        self.mirror.git.run(&arguments)?;
        report_status(format!(
            "Checked out {} at {start:.10}.",
            branch.as_ref().unwrap_or(&self.record.base)
        ));
        self.record.saved_commit = match checkout {
            Checkout::Branch(branch) => branch
                .published
                .clone()
                .filter(|published| *published == start),
            Checkout::Disposable(_) => Some(start),
        };
        self.record.is_complete = true;
        self.record.save(self.context)
    }

    /// Returns the branch's name, and the commit to start it from.
    fn choose_branch(&self, wanted: &Branch) -> Result<(String, String)> {
        let git = &self.mirror.git;
        let local_tip = |name: &str| git.resolve_commit(&format!("refs/heads/{name}"));
        // The folder was removed by hand, and its commits are still in the mirror.
        if let Some(name) = &self.record.branch
            && let Some(tip) = local_tip(name)?
        {
            return Ok((name.clone(), tip));
        }
        let start = self.resolve_or_base(wanted.published.as_deref())?;
        let is_own_branch =
            self.is_published_branch(&wanted.name, wanted)? && local_tip(&wanted.name)?.is_none();
        Ok((
            if is_own_branch {
                wanted.name.clone()
            } else {
                self.unused_branch_name(&wanted.name)?
            },
            start,
        ))
    }

    /// Whether the remote branch with this name is the one that the task published.
    pub fn is_published_branch(&self, name: &str, wanted: &Branch) -> Result<bool> {
        let git = &self.mirror.git;
        let Some((tip, published)) = git.remote_tip(name)?.zip(wanted.published.as_ref()) else {
            return Ok(false);
        };
        Ok(git.contains(&tip, published)? && !git.contains(&self.base_tip()?, published)?)
    }

    /// `name`, or else the first of `name-2`, `name-3` and so on that no branch has, here or in the
    /// repository.
    pub fn unused_branch_name(&self, name: &str) -> Result<String> {
        let git = &self.mirror.git;
        let mut candidate = name.to_owned();
        let mut suffix = 1;
        while git
            .remote_tip(&candidate)?
            .or(git.resolve_commit(&format!("refs/heads/{candidate}"))?)
            .is_some()
        {
            suffix += 1;
            candidate = format!("{name}-{suffix}");
        }
        Ok(candidate)
    }

    fn resolve_or_base(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => self.mirror.resolve(commit),
            None => self.base_tip(),
        }
    }

    /// Updates the worktree to contain all that the spec names. A merge conflict is left in the
    /// folder for the agent.
    pub fn update(&mut self, workspace: &Workspace) -> Result<()> {
        match required(workspace.checkout.as_ref())? {
            Checkout::Branch(branch) => {
                if let Some(files) = self.merge_required_commits(branch)? {
                    report_status(format!(
                        "A merge is left in progress, with conflicts in:\n{files}"
                    ));
                }
                Ok(())
            }
            Checkout::Disposable(wanted) => {
                if wanted.commit.is_some() && wanted.commit == self.record.saved_commit {
                    return Ok(());
                }
                self.fetch()?;
                let target = self.resolve_or_base(wanted.commit.as_deref())?;
                let moved = self.record.saved_commit.as_ref() != Some(&target);
                if moved && describe_unsaved_work(&self.git, &self.record)?.is_none() {
                    self.reset_to(&target)
                } else {
                    Ok(())
                }
            }
        }
    }

    /// Merges the commits that the branch must contain. Returns the files of the first conflict.
    pub fn merge_required_commits(&mut self, branch: &Branch) -> Result<Option<String>> {
        // What the task has published from another folder since this one last published.
        let mut names = Vec::new();
        if let Some(published) = &branch.published
            && self.record.saved_commit.as_ref() != Some(published)
        {
            names.push(published.clone());
        }
        names.extend(branch.start_from.iter().cloned());
        if branch.catch_up {
            names.push(self.record.base.clone());
        }
        for name in names {
            if self.git.is_merging() {
                return Ok(None);
            }
            if self.git.resolve_commit(&name)?.as_ref() != Some(&name) {
                self.fetch()?;
            }
            let commit = self.mirror.resolve(&name)?;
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
            self.git
                .run_with_input(&commit, &message.replace('\0', ""))?;
        }
        Ok(())
    }

    /// Resets a disposable checkout to exactly this commit. Ignored files are kept.
    pub fn reset_to(&mut self, commit: &str) -> Result<()> {
        self.git
            .run(&["checkout", "--quiet", "--force", "--detach", commit])?;
        self.git.discard_changes()?;
        self.record.saved_commit = Some(commit.to_owned());
        self.record.last_setup_command = None;
        self.record.save(self.context)
    }

    /// Copies in the files that the worker's configuration names, and runs the set-up command if it
    /// has not run here.
    pub fn set_up(&mut self, workspace: &Workspace) -> Result<()> {
        self.copy_configured_files()?;
        let Some(setup) = &workspace.setup else {
            return Ok(());
        };
        if self.record.last_setup_command.as_ref() == Some(&setup.command) {
            return Ok(());
        }
        if let Some(reason) = process::run_script(self.context, "set-up command", setup)? {
            return Err(refused(reason));
        }
        self.record.last_setup_command = Some(setup.command.clone());
        self.record.save(self.context)
    }

    fn copy_configured_files(&self) -> Result<()> {
        let Some(config) = self.context.config.repositories.get(&self.record.url) else {
            return Ok(());
        };
        let from = config
            .from
            .as_deref()
            .unwrap_or(Path::new(&self.record.url));
        for name in &config.copy {
            let source = self.context.data_dir.path().join(from).join(name);
            let target = self.context.folder().join(name);
            if target.symlink_metadata().is_ok() {
                continue;
            }
            // Git also refuses a path that leads through a link, which could lead out of the
            // worktree.
            let is_plain_path = Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            if !is_plain_path
                || !self
                    .git
                    .succeeds(&["check-ignore", "--quiet", "--", name])?
            {
                report_status(format!(
                    "{name} is not copied in: the repository does not ignore it, so it would be \
                     published."
                ));
                continue;
            }
            if let Some(parent) = target.parent() {
                std::fs::create_dir_all(parent)?;
            }
            let copy_error = |error| {
                refused(format!(
                    "The worker cannot copy {} in: {error}.",
                    source.display()
                ))
            };
            std::fs::copy(&source, &target).map_err(copy_error)?;
        }
        Ok(())
    }
}

/// Moves existing files out of a worktree's path, such as those from before the project had this
/// repository.
fn move_aside(folder: &Path) -> Result<()> {
    let aside = folder.with_extension(format!("before-{}", Time::now().millis()));
    std::fs::rename(folder, &aside)?;
    report_status(format!(
        "The folder's earlier files are now in {}.",
        aside.display()
    ));
    Ok(())
}
