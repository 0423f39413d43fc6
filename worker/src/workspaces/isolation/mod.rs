//! The sandboxes of a confined run or job. Each of its processes runs in one of three places: see
//! [`Place`].

mod cli;
mod git_settings;
mod shared_paths;
mod task_sandbox;

use std::cell::{OnceCell, RefCell, RefMut};
use std::io;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belay_protocol::hosts::HostPattern;
use serde::{Deserialize, Serialize};

pub use self::cli::{exit_as, pack_cli_env, run_cli};
pub use self::git_settings::is_shared_setting;
pub use self::shared_paths::share_mirror;
use self::task_sandbox::{StartingSandbox, TaskSandbox};
use super::context::{WorkspaceContext, remove_path};
use super::outcome::{JobError, Result, refused};
use crate::adapters::RuntimeKind;
use crate::data_dir::{create_private_folder, private_scratch};
use crate::environment::{self, Environment};
use crate::sandbox::report::Report;
use crate::sandbox::{Mount, Policy, Sandbox, SandboxConfig, toolchains};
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
    /// The task's sandbox cannot write to the folder.
    #[serde(default)]
    pub read_only: bool,
}

pub struct Isolation {
    spec: IsolationSpec,
    scratch: PathBuf,
    /// A run or a job may be using the folder, so this shares neither its HOME nor its cgroup. A
    /// live process could plant a symlink in HOME while bubblewrap makes mount points there.
    is_beside_run: bool,
    /// What both sandboxes have in common, once it has been worked out.
    machine: OnceCell<MachineView>,
    git: RefCell<Option<GitSandbox>>,
    starting: RefCell<Option<StartingSandbox>>,
    task: RefCell<Option<TaskSandbox>>,
}

struct MachineView {
    mounts: Vec<Mount>,
    hidden: Vec<PathBuf>,
    git_config: String,
}

struct GitSandbox {
    sandbox: Sandbox,
    /// It is started again when they change.
    contents: Contents,
}

/// Mounts, each with the inode of its source.
type Contents = Vec<(Mount, Option<u64>)>;

fn start_error(error: anyhow::Error) -> JobError {
    refused(format!("The sandbox does not start: {error:#}"))
}

impl Isolation {
    pub fn new(spec: IsolationSpec, scratch: &Path) -> Self {
        Self {
            spec,
            scratch: scratch.to_owned(),
            is_beside_run: false,
            machine: OnceCell::new(),
            git: RefCell::default(),
            starting: RefCell::default(),
            task: RefCell::default(),
        }
    }

    /// For processes that run at the same time as the folder's run or job.
    pub fn beside_run(spec: IsolationSpec, scratch: &Path) -> Self {
        Self {
            is_beside_run: true,
            ..Self::new(spec, scratch)
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.spec.cli.as_ref().is_some_and(|cli| cli.read_only)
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

    /// Names the package caches that the task's sandbox has.
    pub fn caches(&self) -> Option<&str> {
        self.spec.project.as_deref()
    }

    /// Ends the task's sandbox, so that its next command meets no earlier process or temporary file.
    pub fn reset_task_sandbox(&self) -> io::Result<()> {
        if let Some(starting) = self.starting.take() {
            starting.discard();
        }
        if let Some(task) = self.task.take() {
            task.end();
        }
        remove_path(&private_scratch(&self.scratch).join("tmp"))
    }

    /// Ends every confined process, and reports what they used.
    pub fn finish(&self) {
        self.git.take();
        if let Some(starting) = self.starting.take() {
            starting.discard();
        }
        let Some(mut task) = self.task.take() else {
            return;
        };
        let usage = task.sandbox.kill_all();
        task.end();
        let report = Report::Usage {
            peak_memory_bytes: usage.peak_memory_bytes,
            cpu_ms: usage.cpu_ms,
        };
        report.send();
    }

    fn git_sandbox(&self, context: &WorkspaceContext) -> Result<RefMut<'_, Sandbox>> {
        let mut mounts = folder_mounts(context)?;
        mounts.push(Mount::read_only(context.state_file("damaged")));
        let contents = identify(&mounts);

        let mut slot = self.git.borrow_mut();
        slot.take_if(|git| git.contents != contents);
        if slot.is_none() {
            let is_first = self.machine.get().is_none();
            if is_first && self.spec.cli.is_some() {
                self.starting
                    .replace(Some(self.begin_task_sandbox(context)?));
            }
            let private = private_scratch(&self.scratch).join("git");
            remove_path(&private)?;
            let name = format!("{}-git", context.folder_name);
            let mut policy = self.base_policy(context, private.join("home"), &private, &name)?;
            policy.mounts.extend(mounts);
            let (sandbox, _) = self.prepare_start(context, policy, Vec::new())()?;
            *slot = Some(GitSandbox { sandbox, contents });
        }
        Ok(RefMut::map(slot, |slot| {
            &mut slot.as_mut().expect("it was just started").sandbox
        }))
    }

    fn task_sandbox(&self, context: &WorkspaceContext) -> Result<RefMut<'_, TaskSandbox>> {
        let mut slot = self.task.borrow_mut();
        if slot.is_none() {
            let mut starting = self.starting.take();
            if let Some(outdated) = starting.take_if(|starting| !starting.is_current(context)) {
                outdated.discard();
            }
            let starting = match starting {
                Some(starting) => starting,
                None => self.begin_task_sandbox(context)?,
            };
            *slot = Some(starting.wait()?);
        }
        Ok(RefMut::map(slot, |slot| {
            slot.as_mut().expect("it was just started")
        }))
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

    /// Returns a function that starts the sandbox, on any thread.
    fn prepare_start(
        &self,
        context: &WorkspaceContext,
        mut policy: Policy,
        ports: Vec<u16>,
    ) -> impl FnOnce() -> Result<(Sandbox, Vec<TcpListener>)> + use<> {
        policy.move_mounts_off_symlinks();
        // A toolchain's folder may hold the data folder.
        policy.hide(context.data_dir.path());
        let program = self.spec.program.clone();
        move || Sandbox::start(&program, &policy, &ports).map_err(start_error)
    }
}

fn identify(mounts: &[Mount]) -> Contents {
    let inode = |mount: &Mount| mount.source.metadata().ok().map(|found| found.ino());
    mounts
        .iter()
        .map(|mount| (mount.clone(), inode(mount)))
        .collect()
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
