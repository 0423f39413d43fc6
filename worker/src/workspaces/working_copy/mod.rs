//! A work folder with a git repository of its own, which borrows the mirror's objects. Its stash,
//! branches, configuration and locks concern no other task.

mod commit;
mod copied_files;
mod git_dir;
mod history;
mod listing;
mod reads;
mod record;
mod repair;
mod setup;
mod setup_inputs;
mod snapshot;
mod status;
mod submodules;
mod unsaved_work;
mod update;
mod warm;

use std::path::Path;

use belay_protocol::time::Time;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Workspace};

pub use self::commit::LeftoverCommit;
pub use self::record::{FolderRecord, LostWork, Submission};
pub use self::repair::repair;
pub use self::submodules::{GITLINK_MODE, Submodule, parse_gitmodules};
pub use self::warm::is_warm_folder_current;
use super::context::{WorkspaceContext, remove_path};
use super::git::Git;
use super::mirror::{INCLUDED_CONFIG, Mirror};
use super::outcome::{JobError, Result, refused, report_status, required};
use super::script;

pub struct WorkingCopy<'a> {
    pub context: &'a WorkspaceContext,
    pub mirror: Mirror<'a>,
    pub git: Git<'a>,
    pub record: FolderRecord,
    /// Whether this helper has created the folder.
    pub is_new: bool,
    /// Whether the repository's hooks are trusted.
    runs_hooks: bool,
    /// Whether the set-up has run in this process, so that its services are still running.
    is_set_up: bool,
    /// Whether this helper has taken a warm folder, in which nothing but the set-up has run.
    was_warm: bool,
}

impl<'a> WorkingCopy<'a> {
    fn new(context: &'a WorkspaceContext, mirror: Mirror<'a>, record: FolderRecord) -> Self {
        Self {
            context,
            mirror,
            git: Git::in_working_copy(context, &context.folder()),
            record,
            is_new: false,
            runs_hooks: false,
            is_set_up: false,
            was_warm: false,
        }
    }

    /// Opens the context's folder, and creates it if necessary.
    pub fn open(context: &'a WorkspaceContext, workspace: &Workspace) -> Result<Self> {
        let repository = required(workspace.repository.as_ref())?;
        let saved_record = FolderRecord::load(context)?;
        if saved_record
            .as_ref()
            .is_some_and(|record| !record.is_complete)
        {
            remove_path(&context.folder())?;
        }
        let record = saved_record
            .filter(|record| record.url == repository.url)
            .unwrap_or_default();
        let mirror = Mirror::for_repository(context, repository)?;
        let mut copy = Self::new(context, mirror, record);
        copy.runs_hooks = workspace.run_hooks && context.config.project_commands;

        if copy.record.is_warm {
            copy.take_warm_folder(workspace)?;
        } else if copy.record.is_complete && context.has_files() {
            // The server names the base branch of a task that has started, unless it was reset.
            if repository.base.is_some() || copy.record.branch.is_some() {
                copy.record.base = copy.mirror.base_branch(repository)?;
            }
            let is_linked_worktree = !copy.record.has_own_repository;
            copy.reopen()?;
            if is_linked_worktree {
                copy.adopt_earlier_setup(workspace)?;
            }
        } else {
            copy.mirror.fetch()?;
            let base = copy.mirror.base_branch(repository)?;
            copy.create(base, required(workspace.checkout.as_ref())?)?;
        }
        copy.git = copy.git.with_fallback_author(&workspace.author)?;
        Ok(copy)
    }

    /// Opens a folder that exists, without a spec from the server.
    pub fn open_existing(context: &'a WorkspaceContext, record: FolderRecord) -> Result<Self> {
        let mirror = Mirror::for_url(context, &record.url)?;
        let mut copy = Self::new(context, mirror, record);
        copy.reopen()?;
        Ok(copy)
    }

    /// Makes a folder usable, whatever an agent, a crash or an older worker has left in it.
    fn reopen(&mut self) -> Result<()> {
        if self.mirror.exists()? {
            self.mirror.update_settings()?;
        } else {
            self.mirror.fetch()?;
        }
        if self.record.port == 0 {
            self.record.port = script::find_free_port();
        }
        if !self.record.has_own_repository {
            self.convert_linked_worktree()?;
        }
        self.reset_git_dir()?;
        self.restore()
    }

    fn create(&mut self, base: String, checkout: &Checkout) -> Result<()> {
        // The folder's record is gone if someone has deleted all of the mirrors.
        let had_work = self.record.is_complete || self.git.git_dir.join(INCLUDED_CONFIG).exists();
        if self.context.has_files() {
            move_aside(&self.context.folder())?;
        }
        let earlier = std::mem::take(&mut self.record);
        // The history of a folder that has disappeared is still the history of its branch.
        self.record = FolderRecord {
            url: self.mirror.url.clone(),
            base,
            port: script::find_free_port(),
            branch: earlier.branch.clone(),
            saved_commit: earlier.saved_commit.clone(),
            known_tips: earlier.known_tips.clone(),
            last_commit: earlier.last_commit.clone(),
            continued_from: earlier.continued_from.clone(),
            base_tips: earlier.base_tips.clone(),
            dependencies: earlier.dependencies.clone(),
            has_applied_revert: earlier.has_applied_revert && earlier.saved_commit.is_some(),
            lost_work: earlier.lost_work,
            has_skipped_hooks: earlier.has_skipped_hooks,
            has_own_repository: true,
            ..FolderRecord::default()
        };
        if had_work && matches!(checkout, Checkout::Branch(_)) {
            self.record.lost_work = LostWork::Unreported;
        }
        let start = self.choose_start(checkout, &earlier)?;

        remove_path(&self.context.state_file("damaged"))?;
        remove_path(&self.context.private_home())?;
        self.forget_setup()?;
        self.create_git_dir()?;
        self.forget_generated_files()?;
        self.sync_refs()?;
        self.mirror.fetch_lfs_objects(&start)?;
        self.check_out(&start)?;
        self.sync_submodules()?;
        // Line-ending rules can make a file look changed straight after its checkout.
        self.mark_changes_as_generated()?;
        let name = self.record.branch.as_ref().unwrap_or(&self.record.base);
        report_status(format!("Checked out {name} at {start:.10}."));
        self.is_new = true;
        self.record.is_complete = true;
        self.save()
    }

    /// Records the base branch's tip and what the folder is for. Returns the commit to check out.
    fn choose_start(&mut self, checkout: &Checkout, earlier: &FolderRecord) -> Result<String> {
        let base_tip = self.mirror.tip(&self.record.base)?;
        self.record.base_tips.push(base_tip);
        let start = match checkout {
            Checkout::Branch(branch) => match self.find_surviving_commit(earlier)? {
                Some(commit) => commit,
                None => self.choose_branch(branch)?,
            },
            Checkout::Disposable(wanted) => {
                self.record.discard = wanted.discard;
                let commit = self.resolve_or_base(wanted.commit.as_deref())?;
                self.record.saved_commit = Some(commit.clone());
                commit
            }
        };
        self.record.last_commit = Some(start.clone());
        self.record.is_untouched = true;
        self.save()?;
        Ok(start)
    }

    /// The last commit of a folder that has disappeared, if the mirror has it.
    fn find_surviving_commit(&self, earlier: &FolderRecord) -> Result<Option<String>> {
        let Some(branch) = &earlier.branch else {
            return Ok(None);
        };
        match &earlier.last_commit {
            Some(commit) => self.mirror.git.resolve_commit(commit),
            None => self.find_linked_worktree_branch(branch),
        }
    }

    /// Records the branch's name, and returns the commit to start it from.
    fn choose_branch(&mut self, wanted: &Branch) -> Result<String> {
        let published = match &wanted.published {
            Some(commit) => self.mirror.find_commit(commit)?,
            None => None,
        };
        let base_tip = self.base_tip()?;
        let mut name = wanted.name.clone();
        let start = if wanted.existing {
            self.require_not_base(&name)?;
            let tip = self.mirror.tip(&name)?;
            self.record.continued_from = Some(tip.clone());
            published.unwrap_or(tip)
        } else if let Some(commit) = published {
            if self.mirror.git.contains(&base_tip, &commit)? {
                name = self.mirror.unused_branch_name(&name)?;
            }
            commit
        } else {
            if wanted.published.is_some() {
                report_status("The task's published commit is gone, so the work starts again.");
                self.record.lost_work = LostWork::Unreported;
            }
            self.record.branch = Some(self.mirror.unused_branch_name(&name)?);
            return Ok(base_tip);
        };
        self.record.branch = Some(name);
        self.record.saved_commit = Some(start.clone());
        Ok(start)
    }

    /// A task's branch is pushed before any review, so it must not be one that work lands on.
    fn require_not_base(&self, branch: &str) -> Result<()> {
        let default_branch = match self.mirror.query_base_branch(None) {
            Err(JobError::Refused(_)) => None,
            found => Some(found?),
        };
        if branch == self.record.base || default_branch.as_deref() == Some(branch) {
            return Err(refused(format!(
                "`from_branch` cannot be {branch}, because work is merged into that branch."
            )));
        }
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        self.record.save(self.context)
    }

    /// The base branch's tip when this folder last looked. Other helpers move the mirror's, and the
    /// folder must never build on a tip that it has not recorded.
    pub fn base_tip(&self) -> Result<String> {
        match self.record.base_tips.last() {
            Some(tip) => Ok(tip.clone()),
            None => self.mirror.tip(&self.record.base),
        }
    }

    fn resolve_or_base(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => self.mirror.require_commit(commit),
            None => self.base_tip(),
        }
    }

    /// Fetches at most once in each helper, and updates the folder's `origin/*` branches.
    pub fn fetch(&mut self) -> Result<()> {
        self.mirror.fetch_once()?;
        self.sync_refs()
    }

    /// Copies HEAD into the mirror, and returns it.
    pub fn import_head(&mut self) -> Result<String> {
        let head = self.git.head()?;
        self.mirror.import_commit(&self.git, &head)?;
        Ok(head)
    }

    /// Puts the folder's branch, or its detached HEAD, at a commit. Overwrites tracked files.
    fn check_out(&self, commit: &str) -> Result<()> {
        let mut arguments = vec!["checkout", "--quiet", "--force"];
        match &self.record.branch {
            Some(name) => arguments.extend(["--no-track", "-B", name]),
            None => arguments.push("--detach"),
        }
        arguments.extend([commit, "--"]);
        self.git.run(&arguments).map(drop)
    }

    /// Runs `work` on a folder whose work is all committed. If it fails or is killed, the folder
    /// goes back to that commit.
    pub fn with_rollback<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.record.restore_to = Some(self.git.head()?);
        self.save()?;
        match work(self) {
            Ok(value) => {
                self.record.restore_to = None;
                self.save()?;
                Ok(value)
            }
            Err(error) => self.restore().and(Err(error)),
        }
    }

    /// Discards all that has happened since `restore_to` was set. Ignored and generated files stay.
    pub fn restore(&mut self) -> Result<()> {
        let Some(commit) = self.record.restore_to.clone() else {
            return Ok(());
        };
        self.discard_changes(&commit)?;
        self.record.restore_to = None;
        self.save()
    }

    pub fn discard_changes(&mut self, commit: &str) -> Result<()> {
        self.reset_git_dir()?;
        self.check_out(commit)?;
        self.git.run(&["clean", "--quiet", "-ffd"])?;
        self.reset_submodules()?;
        self.mark_changes_as_generated()
    }

    /// Resets a disposable checkout to exactly this commit. Only ignored files stay.
    pub fn reset_to(&mut self, commit: &str) -> Result<()> {
        self.mirror.fetch_lfs_objects(commit)?;
        self.forget_generated_files()?;
        self.discard_changes(commit)?;
        self.record.saved_commit = Some(commit.to_owned());
        self.record.last_commit = Some(commit.to_owned());
        self.record.setup_inputs = None;
        self.is_set_up = false;
        self.save()
    }
}

/// Moves existing files out of a folder's path, such as those from before the project had this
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
