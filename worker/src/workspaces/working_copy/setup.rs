//! Runs the project's set-up command in a working copy, whenever its result may be out of date.

use std::path::Path;

use belay_protocol::time::Time;
use belay_protocol::worker::{Script, Workspace};
use sha2::{Digest, Sha256};

use super::WorkingCopy;
use super::reads::ReadWatch;
use super::record::{load_state, save_state};
use super::setup_inputs::{
    Change, DeclaredInputs, Reason, STATE_FILE, SetupInputs, hash_settings, list_staged_changes,
};
use super::status::snapshot;
use crate::workspaces::context::remove_path;
use crate::workspaces::outcome::{Result, failed, refused, report_status};
use crate::workspaces::script::{self, ScriptKind};

pub(super) const STILL_CURRENT: &str =
    "The set-up has run in this folder, and none of its inputs has changed since.";

impl WorkingCopy<'_> {
    /// Copies in the files that the worker's configuration names, and runs the set-up command.
    ///
    /// If the same command has passed in this folder before, its failure is the work's fault.
    pub fn set_up(&mut self, workspace: &Workspace) -> Result<()> {
        if std::mem::take(&mut self.was_warm) {
            return self.set_up_warm_folder(workspace);
        }
        match &workspace.setup {
            Some(setup) if self.is_setup_current(workspace, setup)? => self.copy_configured_files(),
            _ => self.run_setup(workspace),
        }
    }

    fn is_setup_current(&self, workspace: &Workspace, setup: &Script) -> Result<bool> {
        let needs_services = self.record.setup_starts_services && !self.is_set_up;
        if !self.context.tracks_setup {
            let inputs = &self.record.setup_inputs;
            return Ok(!needs_services && *inputs == Some(self.hash_declared_inputs(setup)?));
        }
        let reason = match &self.record.setup_inputs {
            None if self.record.last_setup_command.is_none() => return Ok(false),
            None => Some(Reason::Unfinished),
            Some(_) if needs_services => Some(Reason::Services),
            Some(_) => self.find_reason_to_repeat(workspace, false)?,
        };
        match &reason {
            Some(reason) => report_repeat(reason),
            None => report_status(STILL_CURRENT),
        }
        Ok(reason.is_none())
    }

    /// `is_passed_on` means that the set-up ran for other work, and that nothing is unstaged.
    pub(super) fn find_reason_to_repeat(
        &self,
        workspace: &Workspace,
        is_passed_on: bool,
    ) -> Result<Option<Reason>> {
        let Some(inputs) = load_state::<SetupInputs>(&self.context.state_file(STATE_FILE))? else {
            return Ok(Some(Reason::Unfinished));
        };
        if inputs.settings != hash_settings(self.context, &self.record.url, workspace)?
            || inputs.caches.as_deref() != self.caches()
        {
            return Ok(Some(Reason::Settings));
        }
        let Some(setup) = &workspace.setup else {
            return Ok(None);
        };
        if is_passed_on && inputs.is_too_old() {
            return Ok(Some(Reason::Age));
        }
        if let Some(reason) = inputs.find_changed_variable(setup) {
            return Ok(Some(reason));
        }
        let Some(mut changes) = list_staged_changes(&self.git, &inputs.tree)? else {
            return Ok(Some(Reason::Unfinished));
        };
        if !is_passed_on {
            let unstaged = snapshot(&self.list_unstaged_work()?);
            for path in unstaged.keys().chain(inputs.unstaged.keys()) {
                if unstaged.get(path) != inputs.unstaged.get(path) {
                    changes.push(Change {
                        path: path.clone(),
                        may_be_added: true,
                        may_be_removed: true,
                        is_submodule: false,
                    });
                }
            }
        }
        Ok(inputs.find_changed_file(setup, &changes))
    }

    fn caches(&self) -> Option<&str> {
        self.context.isolation.as_ref()?.caches()
    }

    /// Call it when nothing is left of any earlier set-up.
    pub(super) fn forget_setup(&mut self) -> Result<()> {
        self.record.setup_inputs = None;
        self.remove_snapshot()?;
        let file = self.context.state_file(STATE_FILE);
        if self.context.tracks_setup {
            return save_state(&file, &SetupInputs::default());
        }
        Ok(remove_path(&file)?)
    }

    pub(super) fn run_setup(&mut self, workspace: &Workspace) -> Result<()> {
        self.record.setup_inputs = None;
        self.remove_snapshot()?;
        let mut inputs = self.start_tracking(workspace)?;
        self.copy_configured_files()?;
        let Some(setup) = &workspace.setup else {
            return self.finish_tracking(inputs);
        };

        self.record.has_run_commands = true;
        self.record.is_untouched &= self.git.resolve_commit("HEAD")? == Some(self.base_tip()?)
            && !self.has_staged_changes()?;
        self.save()?;
        self.record_changes_before_setup()?;
        let failure = match &mut inputs {
            Some(inputs) => self.run_watched_command(setup, inputs)?,
            None => self.run_command(setup)?,
        };
        self.trust_config()?;
        self.record_changes_after_setup()?;
        self.finish_tracking(inputs)?;
        if let Some(reason) = failure {
            let has_passed = self.record.last_setup_command.as_ref() == Some(&setup.command);
            return Err(if has_passed {
                failed(reason)
            } else {
                refused(reason)
            });
        }
        self.is_set_up = true;
        self.record.last_setup_command = Some(setup.command.clone());
        self.record.setup_inputs = Some(self.hash_declared_inputs(setup)?);
        self.record.setup_starts_services = script::has_background_processes(self.context)?;
        self.save()
    }

    fn run_command(&self, setup: &Script) -> Result<Option<String>> {
        let run = || script::run(self.context, ScriptKind::Setup, setup, self.record.port);
        match &self.context.isolation {
            Some(isolation) if self.record.is_untouched => {
                isolation.with_learning(self.context, run)
            }
            _ => run(),
        }
    }

    fn run_watched_command(
        &self,
        setup: &Script,
        inputs: &mut SetupInputs,
    ) -> Result<Option<String>> {
        inputs.tree = self.git.try_run(&["write-tree"])?.text()?.trim().to_owned();
        inputs.unstaged = snapshot(&self.list_unstaged_work()?);
        let watch = ReadWatch::start(self.context, self.list_content(true)?)?;
        let failure = self.run_command(setup)?;
        inputs.reads.add_later(watch.finish());
        inputs.collect_words(self.context, setup)?;
        Ok(failure)
    }

    /// Removes the record of the inputs, so that nothing is known about a run that is killed, or
    /// that is not watched. Returns the next record, if the set-up is tracked.
    fn start_tracking(&self, workspace: &Workspace) -> Result<Option<SetupInputs>> {
        let file = self.context.state_file(STATE_FILE);
        let earlier = load_state::<SetupInputs>(&file)?;
        remove_path(&file)?;
        if !self.context.tracks_setup {
            return Ok(None);
        }
        let is_unknown = earlier.is_none() && self.record.has_run_commands;
        let mut inputs = earlier.unwrap_or_default();
        inputs.reads.everything |= is_unknown;
        inputs.settings = hash_settings(self.context, &self.record.url, workspace)?;
        inputs.caches = self.caches().map(str::to_owned);
        inputs.ran_at = Time::now().millis();
        Ok(Some(inputs))
    }

    fn finish_tracking(&self, inputs: Option<SetupInputs>) -> Result<()> {
        match inputs {
            Some(inputs) => save_state(&self.context.state_file(STATE_FILE), &inputs),
            None => Ok(()),
        }
    }

    /// Version 1 ran a set-up command only once in a folder, so the command may not bear repeating
    /// there. It runs again once its inputs change.
    pub(super) fn adopt_earlier_setup(&mut self, workspace: &Workspace) -> Result<()> {
        if let Some(setup) = &workspace.setup
            && self.record.last_setup_command.as_ref() == Some(&setup.command)
        {
            self.record.setup_inputs = Some(self.hash_declared_inputs(setup)?);
            self.save()?;
        }
        Ok(())
    }

    /// Hashes the command, the manifests, and the files that the command names.
    fn hash_declared_inputs(&self, setup: &Script) -> Result<String> {
        let declared = DeclaredInputs::of(setup);
        let list = [
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ];
        let mut inputs = self.git.fields(&list, None)?;
        inputs.retain(|path| declared.contains(Path::new(path)));
        inputs.sort();
        inputs.dedup();
        let mut hasher = Sha256::new();
        hasher.update(format!("{}\0{}\0", setup.directory, setup.command));
        let files = self.context.files()?;
        for path in inputs {
            if let Ok(content) = files.read(&self.context.folder().join(&path)) {
                hasher.update(path.as_encoded_bytes());
                hasher.update(Sha256::digest(content));
            }
        }
        Ok(hex::encode(hasher.finalize()))
    }
}

pub(super) fn report_repeat(reason: &Reason) {
    report_status(format!("The set-up runs again, because {reason}."));
}
