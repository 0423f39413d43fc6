//! `belay tunnel-helper`: starts one person's commands in a task's folder, with the task's isolation.
//!
//! It is a child of the worker, which sends it a [`HelperSpec`] and then each [`ProcessSpec`] on its
//! stdin. A reply carries the process's descriptors, so no byte of a tunnel passes through here.
//! When the worker closes that socket, or dies, the helper ends all that it started.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context, anyhow};
use belay_protocol::supervisor::MARKER;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::context::{WorkspaceContext, remove_path};
use super::isolation::{Isolation, IsolationSpec, Place};
use super::process::Program;
use super::script::PORT_VARIABLE;
use super::working_copy::FolderRecord;
use crate::data_dir::{DataDir, create_private_folder, private_scratch};
use crate::environment::Environment;
use crate::sandbox::{ConfinedChild, Sandbox, control, terminal};

pub const COMMAND: &str = "tunnel-helper";

/// How long a process whose tunnel has closed has between SIGHUP and SIGKILL.
const HANG_UP_GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(crate) struct HelperSpec {
    pub data_dir: PathBuf,
    pub folder: String,
    pub scratch: PathBuf,
    pub belay: PathBuf,
    pub env: Environment,
    pub isolation: Option<IsolationSpec>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ProcessSpec {
    /// Empty for the user's shell.
    pub command: Vec<String>,
    /// Columns and rows.
    pub terminal: Option<(u32, u32)>,
    pub variables: Environment,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// Carries a socket, and then a terminal's master, or else stdin, stdout and stderr. The socket
    /// gets the [`Exit`] as JSON, and closing it ends the process.
    Started,
    ProgramFailed(String),
    HelperFailed(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Exit {
    /// As a shell reports it.
    pub code: i32,
    /// The limit of the sandbox at which the process was killed, as a sentence.
    pub limit: Option<String>,
}

pub fn main() -> ExitCode {
    let Ok((worker, spec)) = receive_spec() else {
        eprintln!("`belay {COMMAND}` is started by a worker.");
        return ExitCode::from(2);
    };
    if let Err(error) = run(&worker, &spec) {
        let reply = Reply::HelperFailed(format!("{error:#}"));
        while control::receive::<ProcessSpec>(&worker).is_ok() {
            let _ = control::send(&worker, &reply, &[]);
        }
    }
    let _ = remove_path(&private_scratch(&spec.scratch));
    ExitCode::SUCCESS
}

fn receive_spec() -> io::Result<(UnixStream, HelperSpec)> {
    let worker = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (spec, _) = control::receive(&worker)?;
    Ok((worker, spec))
}

fn run(worker: &UnixStream, spec: &HelperSpec) -> anyhow::Result<()> {
    let data_dir = DataDir::new(&spec.data_dir)?;
    let mut context = WorkspaceContext::new(data_dir, &spec.folder, spec.env.clone());
    if let Some(isolation) = &spec.isolation {
        // It marks the folder as confined, before anything runs there.
        create_private_folder(&context.data_dir.sandbox_folder(&spec.folder))?;
        context.isolation = Some(Isolation::beside_run(isolation.clone(), &spec.scratch));
    }
    let sandbox = context.sandbox(Place::TaskSandbox);
    match sandbox.map_err(|error| anyhow!("{}", error.message()))? {
        Some(mut sandbox) => serve(worker, &context, &mut sandbox),
        None => serve(
            worker,
            &context,
            &mut Sandbox::start_unconfined(&spec.belay)?,
        ),
    }
    Ok(())
}

/// Returns when the worker has closed its socket, and every command has exited.
fn serve(worker: &UnixStream, context: &WorkspaceContext, sandbox: &mut Sandbox) {
    let sandbox = &Mutex::new(sandbox);
    std::thread::scope(|scope| {
        while let Ok((spec, _)) = control::receive::<ProcessSpec>(worker) {
            let started = start(
                context,
                &sandbox.lock().expect("no panic holds the lock"),
                &spec,
            );
            // If a reply is not sent, the worker has gone, and the loop ends.
            let _ = match started {
                Ok(process) => {
                    let ends: Vec<_> = process.worker_ends.iter().map(AsFd::as_fd).collect();
                    scope.spawn(move || watch(sandbox, &process.child, &process.socket));
                    control::send(worker, &Reply::Started, &ends)
                }
                Err(error) => {
                    control::send(worker, &Reply::ProgramFailed(format!("{error:#}")), &[])
                }
            };
        }
    });
}

struct StartedProcess {
    child: ConfinedChild,
    socket: UnixStream,
    worker_ends: Vec<OwnedFd>,
}

fn start(
    context: &WorkspaceContext,
    sandbox: &Sandbox,
    spec: &ProcessSpec,
) -> anyhow::Result<StartedProcess> {
    let mut command = build_command(context, spec);
    let (socket, worker_socket) = UnixStream::pair()?;
    let mut worker_ends = vec![OwnedFd::from(worker_socket)];
    let stdio: [OwnedFd; 3] = if let Some((columns, rows)) = spec.terminal {
        let [master, slave] = sandbox.open_terminal().context("Cannot open a terminal")?;
        terminal::resize(master.as_fd(), columns, rows)?;
        command.env("TERM", "xterm-256color");
        worker_ends.push(master);
        [slave.try_clone()?, slave.try_clone()?, slave]
    } else {
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        worker_ends.extend([input.into(), output.into(), errors.into()] as [OwnedFd; 3]);
        [stdin.into(), stdout.into(), stderr.into()]
    };
    let program = command.get_program().display().to_string();
    let child = sandbox
        .spawn(&mut command, stdio.each_ref().map(AsFd::as_fd))
        .with_context(|| format!("Cannot start `{program}`"))?;
    Ok(StartedProcess {
        child,
        socket,
        worker_ends,
    })
}

/// It has the environment of a check: no token, and none of the agent's secrets.
fn build_command(context: &WorkspaceContext, spec: &ProcessSpec) -> Command {
    let (program, arguments) = match spec.command.split_first() {
        Some((program, arguments)) => (program.as_str(), arguments),
        None => (choose_shell(context), &[][..]),
    };
    let mut command = Program::new(context, Place::TaskSandbox, program).command;
    let variables = spec.variables.iter();
    command
        .args(arguments)
        .current_dir(context.folder())
        .envs(variables.filter(|(name, _)| name.starts_with("BELAY_") && *name != MARKER));
    if let Ok(Some(record)) = FolderRecord::load(context) {
        command.env(PORT_VARIABLE, record.port.to_string());
    }
    command
}

/// A service's user often has a shell that only refuses, and a sandbox has only the system's.
fn choose_shell(context: &WorkspaceContext) -> &str {
    let is_usable = |shell: &&String| {
        let path = Path::new(shell);
        let is_system = path.starts_with("/bin") || path.starts_with("/usr");
        let refuses = path.ends_with("nologin") || path.ends_with("false");
        path.is_file() && !refuses && (is_system || !context.is_confined())
    };
    match context.env.get("SHELL").filter(is_usable) {
        Some(shell) => shell,
        None if context.has_program("bash") => "bash",
        None => "/bin/sh",
    }
}

/// Reports the process's exit, and ends the process if the worker closes the socket first.
fn watch(sandbox: &Mutex<&mut Sandbox>, child: &ConfinedChild, mut socket: &UnixStream) {
    let (running, exited) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut socket = socket;
            let _ = socket.read_exact(&mut [0]);
            for (signal, delay) in [
                (Signal::SIGHUP, Duration::ZERO),
                (Signal::SIGKILL, HANG_UP_GRACE),
            ] {
                if exited.recv_timeout(delay) == Err(mpsc::RecvTimeoutError::Timeout) {
                    child.signal_group(signal);
                }
            }
        });

        let status = child.wait();
        drop(running);
        let mut sandbox = sandbox.lock().expect("no panic holds the lock");
        let usage = sandbox.measure();
        let exit = Exit {
            code: status.code().unwrap_or(128 + status.signal().unwrap_or(0)),
            limit: sandbox
                .describe_limit(&usage)
                .map(|limit| format!("The command {limit}.")),
        };
        let _ = socket.write_all(&serde_json::to_vec(&exit).expect("an exit is plain data"));
        let _ = socket.shutdown(Shutdown::Both);
    });
}
