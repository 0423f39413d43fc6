//! The worker's side of `workspaces::tunnel_helper`.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::{Arc, Mutex, Weak};

use anyhow::Context;
use belay_protocol::worker::OpenTunnel;

use super::permit::Permit;
use crate::environment;
use crate::sandbox::control;
use crate::worker_state::{WorkerState, run_blocking};
use crate::workspaces::tunnel_helper::{COMMAND, HelperSpec, ProcessSpec, Reply};

/// One person's commands in a folder share a helper, which ends with the last of them. So what a
/// person leaves in the background never outlives that person's own tunnels.
#[derive(Default)]
pub struct Helpers(Mutex<HashMap<Key, Weak<Helper>>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    folder: String,
    folder_inode: u64,
    person: String,
    is_confined: bool,
}

/// Dropping it ends the helper, and every process that it started.
pub struct Helper(Mutex<UnixStream>);

impl Helpers {
    pub fn get_or_start(
        &self,
        worker: &WorkerState,
        request: &OpenTunnel,
        permit: &Permit,
    ) -> anyhow::Result<Arc<Helper>> {
        let key = Key {
            folder: request.folder.clone(),
            folder_inode: permit.folder_inode,
            person: request.person.clone(),
            is_confined: permit.is_confined(),
        };
        let mut helpers = self.0.lock().expect("no panic holds the lock");
        if let Some(helper) = helpers.get(&key).and_then(Weak::upgrade) {
            return Ok(helper);
        }
        let helper = Helper::start(worker, &request.folder, permit);
        let helper = Arc::new(helper.context("The worker cannot start its tunnel helper")?);
        helpers.retain(|_, helper| helper.strong_count() > 0);
        helpers.insert(key, Arc::downgrade(&helper));
        Ok(helper)
    }
}

impl Helper {
    fn start(worker: &WorkerState, folder: &str, permit: &Permit) -> std::io::Result<Self> {
        let id = uuid::Uuid::new_v4().to_string();
        let spec = HelperSpec {
            data_dir: worker.data_dir.path().to_owned(),
            folder: folder.to_owned(),
            scratch: worker.data_dir.tunnels_folder().join(id),
            belay: worker.belay.clone(),
            env: environment::for_workspace_helper(&worker.catalog.borrow().config),
            isolation: permit.isolation.clone(),
        };
        let (ours, theirs) = UnixStream::pair()?;
        // Tokio reaps a child whose handle was dropped.
        tokio::process::Command::new(&worker.belay)
            .arg(COMMAND)
            .env_clear()
            .envs(&spec.env)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        control::send(&ours, &spec, &[])?;
        Ok(Self(Mutex::new(ours)))
    }

    pub async fn spawn(
        self: &Arc<Self>,
        spec: ProcessSpec,
    ) -> anyhow::Result<(Reply, Vec<OwnedFd>)> {
        let helper = self.clone();
        let call = move || {
            let socket = helper.0.lock().expect("no panic holds the lock");
            control::send(&socket, &spec, &[])?;
            control::receive(&socket)
        };
        run_blocking(call)
            .await
            .context("The worker's tunnel helper has ended")
    }
}
