//! Starts and ends the sandbox that the set-up, checks, hooks and the CLI share, with its proxy.

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::thread::JoinHandle;

use belay_protocol::worker::HostAccess;

use super::{
    Contents, GRANTED_HOSTS_FILE, Isolation, PRIVATE_HOME, folder_mounts, identify, start_error,
};
use crate::data_dir::{create_private_folder, private_scratch};
use crate::sandbox::cli_state::CliState;
use crate::sandbox::egress::{Egress, EgressConfig, RunningEgress};
use crate::sandbox::ports::{self, PortServer};
use crate::sandbox::report::Report;
use crate::sandbox::{Mount, Sandbox, home};
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::Result;

pub struct TaskSandbox {
    pub sandbox: Sandbox,
    pub egress: RunningEgress,
    pub cli_state: Option<CliState>,
    _ports: Option<PortServer>,
}

/// A run's sandbox starts on a thread, while git prepares the folder. Nothing has run in it yet.
pub struct StartingSandbox {
    thread: JoinHandle<Result<(Sandbox, Vec<TcpListener>)>>,
    contents: Contents,
    egress: Egress,
    cli_state: Option<CliState>,
    ports_socket: PathBuf,
}

impl Isolation {
    pub(super) fn begin_task_sandbox(&self, context: &WorkspaceContext) -> Result<StartingSandbox> {
        let data_dir = &context.data_dir;
        let state = data_dir.sandbox_folder(&context.folder_name);
        let private = private_scratch(&self.scratch);
        let id = self.scratch.file_name().unwrap_or_default();
        let (private_home, name) = if self.is_beside_run {
            (private.join(PRIVATE_HOME), id.display().to_string())
        } else {
            (state.join(PRIVATE_HOME), context.folder_name.clone())
        };
        let mut policy = self.base_policy(context, private_home, &private, &name)?;
        home::copy_settings(&policy.home.target, &policy.home.source)?;
        // uv's installer puts `~/.local/share/../bin` on PATH.
        UntrustedFolder::open(&policy.home.source)?
            .create_folder(&policy.home.source.join(".local/share"))?;
        for mut mount in folder_mounts(context)? {
            mount.writable &= !self.is_read_only();
            policy.mounts.push(mount);
        }
        if let Some(project) = &self.spec.project {
            let caches = data_dir.caches_folder(project);
            home::link_caches(&policy.home.source, &caches)?;
            policy.mounts.push(Mount::writable(caches));
        }
        let public_folder = private.join("public");
        create_private_folder(&public_folder)?;
        policy.mounts.push(Mount::read_only(&public_folder));

        let cli_state = match &self.spec.cli {
            Some(cli) => Some(self.add_cli(context, cli, &state, &mut policy)?),
            None => None,
        };
        let cli_variable = |name| cli_state.as_ref()?.env.get(name).cloned();
        let mut worker_env = context.env.clone();
        // This process has the runtime's own variables, such as its proxy.
        worker_env.extend(std::env::vars());
        let egress = Egress::new(EgressConfig {
            bounds: self.spec.config.allow_hosts.clone(),
            allow_hosts: self.spec.allow_hosts.clone(),
            granted_file: private.join(GRANTED_HOSTS_FILE),
            belay_url: cli_variable("BELAY_URL"),
            belay_fingerprint: cli_variable("BELAY_FINGERPRINT"),
            url_history_file: data_dir.url_history_file(),
            model: cli_state
                .as_ref()
                .map(|cli| cli.model.clone())
                .unwrap_or_default(),
            worker_env,
            public_folder,
            report: Box::new(|HostAccess { host, decision }, text| {
                Report::Host {
                    host,
                    decision,
                    text,
                }
                .send();
            }),
        })
        .map_err(start_error)?;
        let contents = task_contents(context)?;
        let start = self.prepare_start(context, policy, egress.ports());
        Ok(StartingSandbox {
            thread: std::thread::spawn(start),
            contents,
            egress,
            cli_state,
            ports_socket: state.join(ports::FOLDER).join(id),
        })
    }
}

/// The mounts that git's work before the first command may replace.
fn task_contents(context: &WorkspaceContext) -> io::Result<Contents> {
    let state = context.data_dir.sandbox_folder(&context.folder_name);
    let mut mounts = folder_mounts(context)?;
    mounts.push(Mount::writable(state.join(PRIVATE_HOME)));
    Ok(identify(&mounts))
}

impl StartingSandbox {
    pub fn is_current(&self, context: &WorkspaceContext) -> bool {
        task_contents(context).is_ok_and(|contents| contents == self.contents)
    }

    pub fn wait(self) -> Result<TaskSandbox> {
        let (mut sandbox, listeners) = self.thread.join().expect("starting does not panic")?;
        let addresses = listeners.iter().flat_map(TcpListener::local_addr);
        let reserved = addresses.map(|address| address.port()).collect();
        // Only forwarded ports depend on it.
        let ports = PortServer::start(&sandbox, self.ports_socket, reserved).ok();
        let egress = self.egress.serve(listeners).map_err(start_error)?;
        sandbox.env.extend(egress.env());
        Ok(TaskSandbox {
            sandbox,
            egress,
            cli_state: self.cli_state,
            _ports: ports,
        })
    }

    pub fn discard(self) {
        if let Ok(task) = self.wait() {
            task.end();
        }
    }
}

impl TaskSandbox {
    pub fn end(self) {
        drop(self.sandbox);
        drop(self.egress);
        if let Some(cli_state) = self.cli_state {
            cli_state.finish();
        }
    }
}
