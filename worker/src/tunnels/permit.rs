//! Whether this machine allows a tunnel to a folder, at first and for as long as it is open.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{anyhow, bail};
use belay_protocol::worker::{OpenTunnel, Permission};

use crate::config::Config;
use crate::data_dir::validate_name;
use crate::worker_state::WorkerState;
use crate::workspaces::IsolationSpec;

const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Permit {
    pub isolation: Option<IsolationSpec>,
    /// A folder that was made again is another folder.
    pub folder_inode: u64,
}

impl Permit {
    pub fn check(worker: &WorkerState, request: &OpenTunnel) -> anyhow::Result<Self> {
        validate_name(&request.folder)?;
        let sandbox = request.sandbox.as_ref();
        let is_requested = sandbox.is_some_and(|sandbox| sandbox.required);
        let isolation = worker.confinement(&request.folder, is_requested, sandbox, None)?;
        require_allowed(&worker.catalog.borrow().config, isolation.is_some())?;

        let folder = worker.data_dir.work_folder(&request.folder);
        let Ok(metadata) = folder.metadata() else {
            bail!(
                "The folder {} has been removed, or is not made yet.",
                folder.display()
            );
        };
        Ok(Self {
            isolation,
            folder_inode: metadata.ino(),
        })
    }

    pub fn is_confined(&self) -> bool {
        self.isolation.is_some()
    }

    /// Waits until the tunnel must close, and returns the reason.
    pub async fn withdrawn(&self, worker: &WorkerState, request: &OpenTunnel) -> anyhow::Error {
        loop {
            match Self::check(worker, request) {
                Err(error) => return error,
                Ok(now) if now.folder_inode != self.folder_inode => {
                    return anyhow!("The task's folder was made again. Open a new tunnel.");
                }
                Ok(now) if now.is_confined() != self.is_confined() => {
                    return anyhow!("The task's work is sandboxed now. Open a new tunnel.");
                }
                Ok(_) => tokio::time::sleep(RECHECK_INTERVAL).await,
            }
        }
    }
}

/// A tunnel runs any command with no approval. So it is off by default on a machine whose owner has
/// limited that, perhaps before there were tunnels.
fn require_allowed(config: &Config, is_confined: bool) -> anyhow::Result<()> {
    let limit = match (config.tunnels, config.max_permission) {
        (Some(true), _) => return Ok(()),
        (Some(false), _) => {
            bail!("Its owner has turned tunnels off, with `tunnels = false` in worker.toml.")
        }
        _ if !config.project_commands => "has `project_commands = false`",
        (None, Permission::All) => return Ok(()),
        (None, Permission::Auto) if is_confined => return Ok(()),
        (None, Permission::Auto) => "has a `max_permission` that allows commands only in a sandbox",
        (None, Permission::Ask | Permission::Edits) => "has a `max_permission` below `auto`",
    };
    bail!("Tunnels are off, because its worker.toml {limit}. Its owner can add `tunnels = true`.")
}
