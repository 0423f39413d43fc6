//! Turns a warm folder into the working copy of the work that has taken it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use belay_protocol::worker::Workspace;
use belay_protocol::worker::workspace::Checkout;

use super::git_dir::copy_refs;
use super::record::load_state;
use super::setup::{STILL_CURRENT, report_repeat};
use super::setup_inputs::{self, Reason, SetupInputs, hash_settings, list_changes};
use super::{FolderRecord, WorkingCopy};
use crate::data_dir::{Durability, write_private};
use crate::warm_folders::READY_FILE;
use crate::workspaces::context::remove_path;
use crate::workspaces::git::join_paths;
use crate::workspaces::isolation::Place;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::{Result, report_status, required};
use crate::workspaces::script;

impl WorkingCopy<'_> {
    /// From now on, work may take the folder. The mark lists the folders of the repository's files.
    pub fn mark_as_warm(&mut self) -> Result<()> {
        self.record.is_warm = true;
        self.save()?;
        let folders = join_paths(self.list_content(false)?.folders);
        // After a power cut, a folder that has the mark must not have empty files.
        #[cfg(target_os = "linux")]
        nix::unistd::syncfs(fs::File::open(self.context.folder())?).map_err(io::Error::from)?;
        #[cfg(not(target_os = "linux"))]
        nix::unistd::sync();
        let mark = self.context.state_file(READY_FILE);
        Ok(write_private(&mark, &folders, Durability::PowerCut)?)
    }

    /// The result is what `create` would give, plus what the set-up has made. An agent waits for
    /// this, so it runs few git commands, and none that looks at every file.
    ///
    /// The saved record stays incomplete until the caller saves it, so a folder in which this was
    /// interrupted is created anew.
    pub(super) fn take_warm_folder(&mut self, workspace: &Workspace) -> Result<()> {
        let checkout = required(workspace.checkout.as_ref())?;
        let repository = required(workspace.repository.as_ref())?;
        let (root, mark) = (self.context.folder(), self.context.state_file(READY_FILE));
        let is_intact = is_unchanged_since(&mark, [root.clone(), root.join(".git/HEAD")]);
        let scan = thread::spawn(move || are_files_unchanged(&root, &mark));
        let base = self.mirror.fetch_during(repository, || {
            // An error comes up again with the first git command.
            let _ = self.context.sandbox(Place::GitSandbox);
        })?;
        let warm = std::mem::take(&mut self.record);
        let (Ok(true), Some(warm_commit)) = (is_intact, &warm.last_commit) else {
            return self.replace_warm_folder(base, checkout, warm.port);
        };

        self.record = FolderRecord {
            url: warm.url,
            base: base.clone(),
            port: warm.port,
            has_own_repository: true,
            submodules: warm.submodules,
            last_setup_command: warm.last_setup_command,
            setup_inputs: warm.setup_inputs,
            setup_starts_services: warm.setup_starts_services,
            has_run_commands: warm.has_run_commands,
            ..FolderRecord::default()
        };
        let start = self.choose_start(checkout, &FolderRecord::default())?;
        self.reset_git_dir()?;
        copy_refs(&self.git, &self.mirror)?;
        if base != warm.base {
            self.point_origin_head_at_base()?;
        }
        if !matches!(scan.join(), Ok(Ok(true))) {
            return self.replace_warm_folder(base, checkout, warm.port);
        }
        if start != *warm_commit {
            self.move_head(warm_commit, &start)?;
        }
        if let Some(branch) = &self.record.branch {
            self.git
                .run(&["switch", "--quiet", "--no-track", "-C", branch])?;
        }
        let name = self.record.branch.as_ref().unwrap_or(&self.record.base);
        report_status(format!(
            "Checked out {name} at {start:.10}, in a warm folder."
        ));
        self.is_new = true;
        self.was_warm = true;
        self.record.is_complete = true;
        Ok(())
    }

    /// Changes that someone has made in a waiting folder would be taken for the agent's.
    fn replace_warm_folder(&mut self, base: String, checkout: &Checkout, port: u16) -> Result<()> {
        report_status("The warm folder was changed after its set-up, so it is created anew.");
        script::end_background_processes(self.context)?;
        // The git sandbox has the folder itself mounted.
        for entry in self.context.folder().read_dir().into_iter().flatten() {
            remove_path(&entry?.path())?;
        }
        self.record = FolderRecord::default();
        self.create(base, checkout)?;
        self.record.port = port;
        Ok(())
    }

    /// Keeps what the set-up did to tracked files, unless that is in the way.
    fn move_head(&mut self, from: &str, to: &str) -> Result<()> {
        if self.mirror.uses_lfs(to)? {
            self.mirror.use_lfs_config_of(&self.base_tip()?)?;
            self.mirror.fetch_lfs_objects(to)?;
        }
        if self
            .git
            .try_run(&["read-tree", "-m", "-u", from, to])?
            .succeeded()
        {
            self.git.run(&["update-ref", "--no-deref", "HEAD", to])?;
            return self.sync_submodules();
        }
        self.record.setup_inputs = None;
        self.discard_changes(to)
    }

    /// If the set-up's inputs have changed, nothing of its earlier result stays. Files that it would
    /// no longer make could otherwise let a check pass.
    pub(super) fn set_up_warm_folder(&mut self, workspace: &Workspace) -> Result<()> {
        let reason = match (&workspace.setup, &self.record.setup_inputs) {
            (Some(_), None) => Some(Reason::ResultChanged),
            _ => self.find_reason_to_repeat(workspace, true)?,
        };
        match reason {
            Some(reason) => {
                if workspace.setup.is_some() {
                    report_repeat(&reason);
                }
                self.remove_setup_result()?;
                self.record.last_setup_command = None;
            }
            None if self.record.setup_starts_services => report_repeat(&Reason::Services),
            None => {
                if workspace.setup.is_some() {
                    report_status(STILL_CURRENT);
                }
                return Ok(());
            }
        }
        self.run_setup(workspace)
    }
}

fn change_time(metadata: fs::Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

fn is_unchanged_since(mark: &Path, paths: [PathBuf; 2]) -> io::Result<bool> {
    let ready_at = change_time(mark.metadata()?);
    for path in paths {
        if change_time(path.symlink_metadata()?) > ready_at {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Looks at the entries of the folders that the mark lists, and not inside those that the set-up
/// has made.
fn are_files_unchanged(root: &Path, mark: &Path) -> io::Result<bool> {
    let ready_at = change_time(mark.metadata()?);
    for folder in fs::read(mark)?.split_inclusive(|byte| *byte == 0) {
        let folder = OsStr::from_bytes(&folder[..folder.len() - 1]);
        for entry in root.join(folder).read_dir()? {
            let entry = entry?;
            if change_time(entry.metadata()?) > ready_at && entry.file_name() != ".git" {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Whether a task that starts at `tip` could use a warm folder's set-up. Reads only the mirror and
/// the worker's own records.
pub fn is_warm_folder_current(
    mirror: &Mirror,
    folder: &str,
    workspace: &Workspace,
    tip: &str,
) -> Result<bool> {
    let context = mirror.git.context;
    let file = context
        .data_dir
        .state_file(folder, setup_inputs::STATE_FILE);
    let Some(inputs) = load_state::<SetupInputs>(&file)? else {
        return Ok(false);
    };
    if !context.data_dir.work_folder(folder).is_dir()
        || inputs.is_too_old()
        || inputs.settings != hash_settings(context, &mirror.url, workspace)?
    {
        return Ok(false);
    }
    let Some(setup) = &workspace.setup else {
        return Ok(true);
    };
    let changes = list_changes(&mirror.git, &inputs.tree, tip)?;
    Ok(changes.is_some_and(|changes| inputs.find_changed_file(setup, &changes).is_none()))
}
