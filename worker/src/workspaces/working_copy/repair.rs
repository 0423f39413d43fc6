//! Gives a folder a new `.git`, and keeps its files: after damage, and for a linked worktree that
//! version 1 made.

use std::fs;
use std::path::PathBuf;

use super::{FolderRecord, WorkingCopy, move_aside};
use crate::data_dir::create_private_folder;
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::{WorkspaceContext, remove_path};
use crate::workspaces::git::Git;
use crate::workspaces::mirror::{Mirror, is_damaged};
use crate::workspaces::outcome::{JobError, Result, report_status};

/// What in a linked worktree's git directory only links it to its mirror. Its submodules keep
/// using `modules` where it is.
const LINK_FILES: [&str; 5] = [
    "commondir",
    "gitdir",
    "locked",
    "modules",
    "config.worktree",
];

/// Rebuilds the repository of the context's folder if it is damaged. Returns whether it was.
pub fn repair(context: &WorkspaceContext) -> Result<bool> {
    let Some(record) = FolderRecord::load(context)? else {
        return Ok(false);
    };
    if !record.is_complete || !record.has_own_repository || !context.has_files() {
        return Ok(false);
    }
    let mirror = Mirror::for_url(context, &record.url)?;
    // Without its mirror, a folder only seems to be damaged.
    if !mirror.exists()? {
        mirror.fetch()?;
        return Ok(true);
    }
    let mut copy = WorkingCopy::new(context, mirror, record);
    if !context.state_file("damaged").exists() && !is_damaged(&copy.git)? {
        return Ok(false);
    }
    if copy.record.discard {
        remove_path(&context.folder())?;
        return Ok(true);
    }
    match copy.rebuild_git_dir() {
        // The next attempt creates the folder again, and reports the loss.
        Err(JobError::Unexplained(_)) => move_aside(&context.folder())?,
        rebuilt => rebuilt?,
    }
    Ok(true)
}

impl WorkingCopy<'_> {
    /// Keeps the commits of HEAD if they can be read. Otherwise their changes become uncommitted
    /// changes to the last commit that the mirror has.
    pub(super) fn rebuild_git_dir(&mut self) -> Result<()> {
        report_status("The folder's git repository is damaged, and is rebuilt from its files.");
        let old_git_dir = self.context.state_file("damaged");
        // It exists until the rebuild is complete, so that an interrupted one is repeated.
        if self.context.files()?.is_real_folder(&self.git.git_dir) && !old_git_dir.exists() {
            fs::rename(&self.git.git_dir, &old_git_dir)?;
        }
        create_private_folder(&old_git_dir)?;
        self.create_git_dir()?;
        let old_files = UntrustedFolder::open(&old_git_dir)?;
        for kept in ["lfs", "modules"] {
            self.context.files()?.copy_from(
                &old_files,
                &old_git_dir.join(kept),
                &self.git.git_dir.join(kept),
            )?;
        }
        self.sync_refs()?;

        let git = self.git.clone().with_config("protocol.file.allow=always");
        let source = old_git_dir.display().to_string();
        let start = if git
            .try_run(&["fetch", "--no-tags", &source, "HEAD"])?
            .succeeded()
        {
            Some("FETCH_HEAD")
        } else {
            self.record.last_commit.as_deref()
        };
        // Without a commit that the files came from, any diff of them would be wrong.
        let Some(start) = start else {
            return Err(JobError::Unexplained(
                "The folder's git repository is lost, with the commit that it started from.".into(),
            ));
        };
        let start = self.git.run(&["rev-parse", "--verify", start])?;
        self.attach_head(&start)?;
        self.git.run(&["reset", "--quiet"])?;
        self.exclude_generated_files()?;
        Ok(remove_path(&old_git_dir)?)
    }

    /// Puts HEAD on the folder's branch at this commit, and leaves the index and the files alone.
    fn attach_head(&self, commit: &str) -> Result<()> {
        let Some(branch) = &self.record.branch else {
            return self
                .git
                .run(&["update-ref", "--no-deref", "HEAD", commit])
                .map(drop);
        };
        let reference = format!("refs/heads/{branch}");
        self.git.run(&["update-ref", &reference, commit])?;
        self.git
            .run(&["symbolic-ref", "HEAD", &reference])
            .map(drop)
    }

    /// Moves the task's branch to HEAD. Another branch that HEAD was on is deleted, because it would
    /// look like work that was left behind once the task's commits are rewritten.
    pub fn return_to_task_branch(&self) -> Result<()> {
        let current = self.git.run(&["branch", "--show-current"])?;
        self.attach_head(&self.git.head()?)?;
        if !current.is_empty() && self.record.branch.as_ref() != Some(&current) {
            self.git
                .run(&["update-ref", "-d", &format!("refs/heads/{current}")])?;
        }
        Ok(())
    }

    /// Where the mirror keeps the HEAD and the index of a linked worktree.
    pub fn linked_worktree_git_dir(&self) -> PathBuf {
        let worktrees = self.mirror.path().join("worktrees");
        worktrees.join(&self.context.folder_name)
    }

    pub(super) fn find_linked_worktree_branch(&self, branch: &str) -> Result<Option<String>> {
        let reference = format!("refs/heads/{branch}");
        self.mirror.git.resolve_commit(&reference)
    }

    /// Keeps the index, and any merge or rebase in progress. The mirror's side is not changed, so
    /// an interrupted conversion is simply repeated.
    pub(super) fn convert_linked_worktree(&mut self) -> Result<()> {
        let source = self.linked_worktree_git_dir();
        let linked = Git::bare(self.context, &source);
        if linked.try_run(&["cat-file", "-e", "HEAD"])?.succeeded() {
            let head = linked.head()?;
            let head_ref = linked.try_run(&["symbolic-ref", "HEAD"])?.text()?;
            self.create_git_dir()?;
            self.sync_refs()?;
            for entry in source.read_dir()? {
                let name = entry?.file_name();
                if !LINK_FILES.iter().any(|link| name == *link) {
                    self.context
                        .files()?
                        .copy_in(&source.join(&name), &self.git.git_dir.join(&name))?;
                }
            }
            if !head_ref.is_empty() {
                self.git.run(&["update-ref", head_ref.trim_end(), &head])?;
            }
            self.record.last_commit = Some(head);
        } else {
            // The mirror has lost it, so `reset_git_dir` will rebuild the repository.
            self.record.last_commit = self.record.saved_commit.clone();
        }
        self.record.has_own_repository = true;
        self.record.has_run_commands = self.record.last_setup_command.is_some();
        self.save()
    }
}
