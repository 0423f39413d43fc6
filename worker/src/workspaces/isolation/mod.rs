//! The sandboxes of a confined run or job. Each of its processes runs in one of three places: see
//! [`Place`].

mod cli;
mod git_settings;
mod shared_paths;

use std::cell::{OnceCell, RefCell, RefMut};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belay_protocol::hosts::HostPattern;
use belay_protocol::worker::HostAccess;
use serde::{Deserialize, Serialize};

pub use self::cli::{pack_cli_env, run_cli};
pub use self::git_settings::is_shared_setting;
pub use self::shared_paths::share_mirror;
use super::context::{WorkspaceContext, remove_path};
use super::outcome::{JobError, Result, refused};
use crate::adapters::RuntimeKind;
use crate::data_dir::{create_private_folder, private_scratch};
use crate::environment::{self, Environment};
use crate::sandbox::cli_state::CliState;
use crate::sandbox::egress::{Egress, EgressConfig, RunningEgress};
use crate::sandbox::report::Report;
use crate::sandbox::{Mount, Policy, Sandbox, SandboxConfig, home, toolchains};
use crate::untrusted_folder::UntrustedFolder;

/// In a launch's private scratch folder: the hosts that were allowed after it started.
pub const GRANTED_HOSTS_FILE: &str = "granted-hosts";
/// In a work folder's sandbox folder: HOME of the task's sandbox.
pub const PRIVATE_HOME: &str = "home";
/// HOME inside, for a worker that has none.
const FALLBACK_HOME: &str = "/home/belay";

/// Where a process runs if the work is confined. Otherwise they are all the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Outside, with the machine's credentials. It must run nothing that an agent wrote.
    Machine,
    /// Belay's own git in the task's folder. Its sandbox has no network and a new HOME.
    GitSandbox,
    /// The set-up, checks, hooks and the CLI, which share a sandbox.
    TaskSandbox,
}

/// The part of the helper's spec that confines it.
#[derive(Clone, Serialize, Deserialize)]
pub struct IsolationSpec {
    /// Bubblewrap, or its counterpart.
    pub program: PathBuf,
    pub belay: PathBuf,
    pub config: SandboxConfig,
    pub project: Option<String>,
    pub allow_hosts: Vec<HostPattern>,
    /// Absent for a job.
    pub cli: Option<CliSpec>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CliSpec {
    pub kind: RuntimeKind,
    /// The runtime's `command`.
    pub command: Vec<String>,
    pub skills: PathBuf,
    /// The names of the variables that the agent's settings supply.
    pub agent_variables: Vec<String>,
}

pub struct Isolation {
    spec: IsolationSpec,
    scratch: PathBuf,
    /// What both sandboxes have in common, once it has been worked out.
    machine: OnceCell<MachineView>,
    git: RefCell<Option<GitSandbox>>,
    task: RefCell<Option<TaskSandbox>>,
}

struct MachineView {
    mounts: Vec<Mount>,
    hidden: Vec<PathBuf>,
    git_config: String,
}

struct GitSandbox {
    sandbox: Sandbox,
    /// Its mounts, each with the inode of its source. It is started again when they change.
    contents: Vec<(Mount, Option<u64>)>,
}

struct TaskSandbox {
    sandbox: Sandbox,
    egress: RunningEgress,
    cli_state: Option<CliState>,
}

fn start_error(error: anyhow::Error) -> JobError {
    refused(format!("The sandbox does not start: {error:#}"))
}

impl Isolation {
    pub fn new(spec: IsolationSpec, scratch: &Path) -> Self {
        Self {
            spec,
            scratch: scratch.to_owned(),
            machine: OnceCell::new(),
            git: RefCell::default(),
            task: RefCell::default(),
        }
    }

    /// The sandbox for a place, started if necessary. `None` for the machine.
    pub fn sandbox(
        &self,
        context: &WorkspaceContext,
        place: Place,
    ) -> Result<Option<RefMut<'_, Sandbox>>> {
        Ok(match place {
            Place::Machine => None,
            Place::GitSandbox => Some(self.git_sandbox(context)?),
            Place::TaskSandbox => Some(RefMut::map(self.task_sandbox(context)?, |task| {
                &mut task.sandbox
            })),
        })
    }

    /// Runs `work` while the task's sandbox may reach any public host within the worker's bounds.
    pub fn with_learning<T>(
        &self,
        context: &WorkspaceContext,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.task_sandbox(context)?.egress.set_learning(true);
        let result = work();
        self.task_sandbox(context)?.egress.set_learning(false);
        result
    }

    /// Ends every confined process, and reports what they used.
    pub fn finish(&self) {
        self.git.take();
        let Some(mut task) = self.task.take() else {
            return;
        };
        let usage = task.sandbox.kill_all();
        drop(task.sandbox);
        drop(task.egress);
        if let Some(cli_state) = task.cli_state {
            cli_state.finish();
        }
        let report = Report::Usage {
            peak_memory_bytes: usage.peak_memory_bytes,
            cpu_ms: usage.cpu_ms,
        };
        report.send();
    }

    fn git_sandbox(&self, context: &WorkspaceContext) -> Result<RefMut<'_, Sandbox>> {
        let mut mounts = folder_mounts(context)?;
        mounts.push(Mount::read_only(context.state_file("damaged")));
        let inode = |mount: &Mount| mount.source.metadata().ok().map(|found| found.ino());
        let contents: Vec<_> = mounts
            .iter()
            .map(|mount| (mount.clone(), inode(mount)))
            .collect();

        let mut slot = self.git.borrow_mut();
        slot.take_if(|git| git.contents != contents);
        if slot.is_none() {
            let private = private_scratch(&self.scratch).join("git");
            remove_path(&private)?;
            let name = format!("{}-git", context.folder_name);
            let mut policy = self.base_policy(context, private.join("home"), &private, &name)?;
            policy.mounts.extend(mounts);
            let (sandbox, _) = self.start(context, policy, &[])?;
            *slot = Some(GitSandbox { sandbox, contents });
        }
        Ok(RefMut::map(slot, |slot| {
            &mut slot.as_mut().expect("it was just started").sandbox
        }))
    }

    fn task_sandbox(&self, context: &WorkspaceContext) -> Result<RefMut<'_, TaskSandbox>> {
        let mut slot = self.task.borrow_mut();
        if slot.is_none() {
            *slot = Some(self.start_task_sandbox(context)?);
        }
        Ok(RefMut::map(slot, |slot| {
            slot.as_mut().expect("it was just started")
        }))
    }

    fn start_task_sandbox(&self, context: &WorkspaceContext) -> Result<TaskSandbox> {
        let data_dir = &context.data_dir;
        let state = data_dir.sandbox_folder(&context.folder_name);
        let private = private_scratch(&self.scratch);
        let mut policy = self.base_policy(
            context,
            state.join(PRIVATE_HOME),
            &private,
            &context.folder_name,
        )?;
        home::copy_settings(&policy.home.target, &policy.home.source)?;
        // uv's installer puts `~/.local/share/../bin` on PATH.
        UntrustedFolder::open(&policy.home.source)?
            .create_folder(&policy.home.source.join(".local/share"))?;
        policy.mounts.extend(folder_mounts(context)?);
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
        let (mut sandbox, listeners) = self.start(context, policy, &egress.ports())?;
        let egress = egress.serve(listeners).map_err(start_error)?;
        sandbox.env.extend(egress.env());
        Ok(TaskSandbox {
            sandbox,
            egress,
            cli_state,
        })
    }

    fn base_policy(
        &self,
        context: &WorkspaceContext,
        private_home: PathBuf,
        private: &Path,
        name: &str,
    ) -> Result<Policy> {
        let home = Mount {
            source: private_home,
            target: user_home(context),
            writable: true,
        };
        let mut policy = Policy::new(&self.spec.belay, &self.spec.config, home, private, name)?;
        let machine = match self.machine.get() {
            Some(machine) => machine,
            None => {
                policy.hide_private_settings();
                policy.hide(context.data_dir.path());
                toolchains::add(&mut policy, &context.env);
                let git_config = git_settings::add(context, &mut policy)?;
                self.machine.get_or_init(|| MachineView {
                    mounts: policy.mounts.clone(),
                    hidden: policy.hidden.clone(),
                    git_config,
                })
            }
        };
        policy.mounts.clone_from(&machine.mounts);
        policy.hidden.clone_from(&machine.hidden);
        let private_home = &policy.home.source;
        UntrustedFolder::open(private_home)?
            .replace(&private_home.join(".gitconfig"), &machine.git_config)?;
        Ok(policy)
    }

    fn start(
        &self,
        context: &WorkspaceContext,
        mut policy: Policy,
        ports: &[u16],
    ) -> Result<(Sandbox, Vec<std::net::TcpListener>)> {
        policy.move_mounts_off_symlinks();
        // A toolchain's folder may hold the data folder.
        policy.hide(context.data_dir.path());
        Sandbox::start(&self.spec.program, &policy, ports).map_err(start_error)
    }
}

fn user_home(context: &WorkspaceContext) -> PathBuf {
    match context.env.get("HOME").map(Path::new) {
        Some(home) if home.is_absolute() && home.parent().is_some() => home.components().collect(),
        _ => FALLBACK_HOME.into(),
    }
}

/// The task's folder, and what its repositories need from outside it.
fn folder_mounts(context: &WorkspaceContext) -> io::Result<Vec<Mount>> {
    create_private_folder(&context.folder())?;
    let mut mounts = vec![Mount::writable(context.folder())];
    mounts.extend(
        shared_paths::load(context)
            .into_iter()
            .map(Mount::read_only),
    );
    Ok(mounts)
}

/// The variables of a confined git or project command.
pub fn command_env(context: &WorkspaceContext) -> Environment {
    let mut env = context.env.clone();
    env.retain(|name, _| {
        environment::is_for_sandbox(name) && !environment::is_model_credential(name)
    });
    env
}
