//! Decides whether a run or a job is confined, and adds hosts to one that is running.

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, anyhow};
use belay_protocol::hosts::HostPattern;
use belay_protocol::worker::{AllowHost, Sandbox, Warm};

use super::state::Lane;
use crate::data_dir::{private_scratch, validate_name};
use crate::sandbox::Mode;
use crate::warm_folders;
use crate::worker_state::{WorkerState, run_blocking};
use crate::workspaces::{CliSpec, GRANTED_HOSTS_FILE, IsolationSpec};

impl WorkerState {
    /// The name of the folder that the work runs in. It takes a warm folder only if that is confined
    /// as the work will be. `is_requested` is `None` for a cleanup, which takes either kind.
    pub(super) fn resolve_folder(
        &self,
        name: &str,
        warm: &Warm,
        is_requested: Option<bool>,
    ) -> anyhow::Result<String> {
        let is_required = self.catalog.borrow().config.sandbox.mode == Mode::Required;
        let fits = |is_confined| {
            is_requested.is_none_or(|is_requested| is_confined == (is_requested || is_required))
        };
        warm_folders::resolve(&self.data_dir, name, warm.folder.as_deref(), fits)
            .context("cannot take a warm folder")
    }

    /// `None` if the work may run unconfined. Fails if it must be confined and cannot be.
    ///
    /// Once confined work has used a folder, anything in it may be that work's. So all later work
    /// there is confined too, whatever the server asks for.
    pub fn confinement(
        &self,
        folder: &str,
        is_requested: bool,
        request: Option<&Sandbox>,
        cli: Option<CliSpec>,
    ) -> anyhow::Result<Option<IsolationSpec>> {
        let catalog = self.catalog.borrow().clone();
        let config = &catalog.config.sandbox;
        let state = self.data_dir.sandbox_folder(folder);
        if !is_requested && config.mode != Mode::Required && !state.exists() {
            return Ok(None);
        }
        let program = catalog.sandbox.clone().map_err(|problem| {
            anyhow!("the work must run in a sandbox, and this worker has none. {problem}")
        })?;
        let Sandbox {
            project,
            allow_hosts,
            ..
        } = request.cloned().unwrap_or_default();
        if let Some(project) = &project {
            validate_name(project)?;
        }
        Ok(Some(IsolationSpec {
            program,
            belay: self.belay.clone(),
            config: config.clone(),
            project,
            // A newer server may know more kinds of pattern.
            allow_hosts: allow_hosts
                .iter()
                .filter_map(|host| host.parse().ok())
                .collect(),
            cli,
        }))
    }
}

impl Lane {
    pub(super) fn confinement(
        &self,
        folder: &str,
        is_requested: bool,
        request: Option<&Sandbox>,
        cli: Option<CliSpec>,
    ) -> anyhow::Result<Option<IsolationSpec>> {
        self.worker.confinement(folder, is_requested, request, cli)
    }

    /// The proxy reads the file whenever it meets a host that is not on its list.
    pub(super) async fn allow_host(&self, request: AllowHost) -> anyhow::Result<()> {
        validate_name(&request.run)?;
        let host: HostPattern = request.host.parse().map_err(anyhow::Error::msg)?;
        let file = private_scratch(&self.scratch(&request.run)).join(GRANTED_HOSTS_FILE);
        run_blocking(
            move || match File::options().create(true).append(true).open(file) {
                // The run has ended.
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                opened => opened?.write_all(format!("{host}\n").as_bytes()),
            },
        )
        .await
        .context("cannot record the host")
    }
}
