//! Runs the project's set-up command in a working copy, whenever its result may be out of date.

use std::ffi::OsString;
use std::path::Path;

use belay_protocol::worker::{Script, Workspace};
use sha2::{Digest, Sha256};

use super::WorkingCopy;
use crate::workspaces::outcome::{Result, failed, refused};
use crate::workspaces::script::{self, ScriptKind};

/// The files that package managers and version managers read, in any folder.
const MANIFESTS: &[&str] = &[
    ".mise.toml",
    ".node-version",
    ".npmrc",
    ".nvmrc",
    ".python-version",
    ".ruby-version",
    ".tool-versions",
    "Brewfile",
    "Cargo.toml",
    "Gemfile",
    "Package.resolved",
    "Package.swift",
    "Pipfile",
    "Podfile",
    "bun.lockb",
    "compose.y*ml",
    "composer.json",
    "deno.json*",
    "docker-compose.y*ml",
    "environment.y*ml",
    "go.mod",
    "go.sum",
    "mise.toml",
    "mix.exs",
    "npm-shrinkwrap.json",
    "package.json",
    "pnpm-workspace.yaml",
    "pom.xml",
    "pubspec.yaml",
    "pyproject.toml",
    "requirements*.txt",
    "rust-toolchain*",
    "setup.cfg",
    "setup.py",
    "*-lock.json",
    "*-lock.yaml",
    "*.cabal",
    "*.csproj",
    "*.gemspec",
    "*.gradle",
    "*.gradle.kts",
    "*.lock",
];

impl WorkingCopy<'_> {
    /// Copies in the files that the worker's configuration names, and runs the set-up command.
    ///
    /// If the same command has passed in this folder before, its failure is the work's fault.
    pub fn set_up(&mut self, workspace: &Workspace) -> Result<()> {
        self.copy_configured_files()?;
        let Some(setup) = &workspace.setup else {
            return Ok(());
        };
        let needs_services = self.record.setup_starts_services && !self.is_set_up;
        if !needs_services && self.record.setup_inputs == Some(self.hash_setup_inputs(setup)?) {
            return Ok(());
        }

        self.record.setup_inputs = None;
        self.record.has_run_commands = true;
        self.record.is_untouched &= self.git.resolve_commit("HEAD")? == Some(self.base_tip()?)
            && !self.has_staged_changes()?;
        self.save()?;
        self.record_changes_before_setup()?;
        let run = || script::run(self.context, ScriptKind::Setup, setup, self.record.port);
        let failure = match &self.context.isolation {
            Some(isolation) if self.record.is_untouched => {
                isolation.with_learning(self.context, run)?
            }
            _ => run()?,
        };
        self.trust_config()?;
        self.record_changes_after_setup()?;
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
        self.record.setup_inputs = Some(self.hash_setup_inputs(setup)?);
        self.record.setup_starts_services = script::has_background_processes(self.context)?;
        self.save()
    }

    /// Version 1 ran a set-up command only once in a folder, so the command may not bear repeating
    /// there. It runs again once its inputs change.
    pub(super) fn adopt_earlier_setup(&mut self, workspace: &Workspace) -> Result<()> {
        if let Some(setup) = &workspace.setup
            && self.record.last_setup_command.as_ref() == Some(&setup.command)
        {
            self.record.setup_inputs = Some(self.hash_setup_inputs(setup)?);
            self.save()?;
        }
        Ok(())
    }

    /// Hashes the command, the manifests, and the files that the command names.
    fn hash_setup_inputs(&self, setup: &Script) -> Result<String> {
        let manifests: Vec<_> = MANIFESTS
            .iter()
            .flat_map(|name| glob::Pattern::new(name))
            .collect();
        let is_separator =
            |character: char| character.is_whitespace() || "\"'`;&|<>()=".contains(character);
        let named: Vec<_> = setup
            .command
            .split(is_separator)
            .map(|word| Path::new(&setup.directory).join(word.trim_start_matches("./")))
            .collect();
        let is_input = |path: &OsString| {
            let path = Path::new(path);
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            named.iter().any(|named| named == path)
                || manifests.iter().any(|manifest| manifest.matches(&name))
        };

        let list = [
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ];
        let mut inputs = self.git.fields(&list, None)?;
        inputs.retain(is_input);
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
