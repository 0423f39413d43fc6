//! A running sandbox, as the process that started it sees it.

use std::fs::File;
use std::io::{self, PipeReader, Read, Seek};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, anyhow, bail};
use belay_protocol::supervisor::MARKER;
use nix::sys::signal::Signal;

use super::cgroup::Cgroup;
use super::control::{self, Reply, Request};
use super::limits::{Limits, Usage};
use super::{COMMAND, Policy, bubblewrap, init, java, seatbelt};
use crate::environment::Environment;

const USES_SEATBELT: bool = cfg!(target_os = "macos");
/// The program that creates a sandbox on this system.
pub const PROGRAM: &str = if USES_SEATBELT {
    seatbelt::PROGRAM
} else {
    bubblewrap::PROGRAM
};

/// Dropping it ends every process inside.
pub struct Sandbox {
    init: Arc<InitConnection>,
    process: Child,
    limits: Limits,
    cgroup: Option<Cgroup>,
    /// Laid over each command's environment.
    pub env: Environment,
}

struct InitConnection(Mutex<UnixStream>);

pub struct ConfinedChild {
    pid: i32,
    status_pipe: PipeReader,
    init: Arc<InitConnection>,
}

impl Sandbox {
    /// Starts a sandbox with `program`, which is the path of [`PROGRAM`]. Returns it with a socket
    /// that listens inside on each of `ports`.
    pub fn start(
        program: &Path,
        policy: &Policy,
        ports: &[u16],
    ) -> anyhow::Result<(Self, Vec<TcpListener>)> {
        if USES_SEATBELT {
            return Self::start_on_shared_loopback(program, policy, ports);
        }
        let command = bubblewrap::command(program, policy)?;
        let sandbox = Self::spawn_init(command, policy, &policy.home.target, "/tmp".as_ref())?;
        let mut listeners = Vec::new();
        for port in ports {
            let (_, mut sockets) = sandbox.init.call(&Request::Listen(*port), &[])?;
            listeners.push(sockets.pop().context("no socket came back")?.into());
        }
        Ok((sandbox, listeners))
    }

    /// A port that something listens on already is reached directly.
    fn start_on_shared_loopback(
        program: &Path,
        policy: &Policy,
        ports: &[u16],
    ) -> anyhow::Result<(Self, Vec<TcpListener>)> {
        let mut allowed = Vec::new();
        let mut listeners = Vec::new();
        for port in ports {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            allowed.push(match port {
                0 => listener.local_addr()?.port(),
                port => *port,
            });
            listeners.push(listener);
        }
        let command = seatbelt::command(program, policy, &allowed)?;
        let sandbox = Self::spawn_init(command, policy, &policy.home.source, &policy.temporary)?;
        Ok((sandbox, listeners))
    }

    /// Starts only a first process, which confines nothing. It is for work that needs no sandbox
    /// and has no supervisor to end what it leaves running.
    pub fn start_unconfined(belay: &Path) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = Command::new(belay)
            .args([COMMAND, init::UNCONFINED_ACTION])
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self {
            init: Arc::new(InitConnection(Mutex::new(ours))),
            process,
            limits: Limits::from(&super::SandboxConfig::default()),
            cgroup: None,
            env: Environment::new(),
        })
    }

    fn spawn_init(
        mut command: Command,
        policy: &Policy,
        home: &Path,
        temporary: &Path,
    ) -> anyhow::Result<Self> {
        let limits = Limits::from(&policy.config);
        let parent_cgroup = policy.config.cgroup.as_ref();
        let cgroup = parent_cgroup.map(|parent| Cgroup::create(parent, &policy.name, limits));
        let cgroup = cgroup.transpose()?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut errors = tempfile::tempfile_in(&policy.temporary)?;
        command
            .arg(&policy.belay)
            .args([COMMAND, init::ACTION])
            .env_clear()
            .envs(std::env::var_os(MARKER).map(|launch| (MARKER, launch)))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(errors.try_clone()?)
            .process_group(0);
        let process = command
            .spawn()
            .with_context(|| format!("cannot start {PROGRAM}"))?;
        // It holds the other end of the socket.
        drop(command);

        let variables = [("HOME", home), ("TMPDIR", temporary)];
        let sandbox = Self {
            init: Arc::new(InitConnection(Mutex::new(ours))),
            process,
            limits,
            cgroup,
            env: variables
                .map(|(name, path)| (name.to_owned(), path.display().to_string()))
                .into(),
        };
        if sandbox.init.call(&Request::Configure(limits), &[]).is_err() {
            drop(sandbox);
            bail!("{PROGRAM} failed: {}", read_from_start(&mut errors)?.trim());
        }
        Ok(sandbox)
    }

    /// Starts a command in a process group of its own. It gets only the variables that were set on
    /// it. `stdio` is stdin, stdout and stderr.
    pub fn spawn(
        &self,
        command: &mut Command,
        stdio: [BorrowedFd; 3],
    ) -> anyhow::Result<ConfinedChild> {
        command.envs(&self.env);
        java::add_options(command, &self.env);
        let (status_pipe, status_writer) = io::pipe()?;
        let mut descriptors = vec![status_writer.as_fd()];
        descriptors.extend(stdio);
        descriptors.extend(
            self.cgroup
                .as_ref()
                .map(|cgroup| cgroup.processes_file.as_fd()),
        );
        let request = Request::Spawn((&*command).into());
        let (Reply::Spawned(pid), _) = self.init.call(&request, &descriptors)? else {
            bail!("the sandbox gave the wrong reply");
        };
        Ok(ConfinedChild {
            pid,
            status_pipe,
            init: self.init.clone(),
        })
    }

    /// Opens a terminal that has a name inside. Returns its master and its slave.
    pub fn open_terminal(&self) -> anyhow::Result<[OwnedFd; 2]> {
        let (_, ends) = self.init.call(&Request::OpenTerminal, &[])?;
        ends.try_into().ok().context("no terminal came back")
    }

    /// Returns a function that opens TCP sockets in the sandbox's network, on any thread.
    pub fn socket_opener(&self) -> impl Fn() -> anyhow::Result<Vec<OwnedFd>> + Send + use<> {
        let init = self.init.clone();
        move || Ok(init.call(&Request::OpenSockets, &[])?.1)
    }

    pub fn measure(&mut self) -> Usage {
        self.request_usage(&Request::Measure)
    }

    /// Kills every process inside, and then measures.
    pub fn kill_all(&mut self) -> Usage {
        self.request_usage(&Request::KillAll)
    }

    fn request_usage(&mut self, request: &Request) -> Usage {
        let mut usage = match self.init.call(request, &[]) {
            Ok((Reply::Measured(usage), _)) => usage,
            _ => Usage::default(),
        };
        let enforced = self.cgroup.as_mut().and_then(Cgroup::take_reached_limit);
        usage.reached = enforced.or(usage.reached);
        usage
    }

    /// Completes a sentence such as "The check …", if a limit was reached.
    pub fn describe_limit(&self, usage: &Usage) -> Option<String> {
        usage.reached.map(|limit| self.limits.describe(limit))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let socket = self.init.0.lock().expect("no panic holds the lock");
        let _ = socket.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

impl InitConnection {
    fn call(
        &self,
        request: &Request,
        descriptors: &[BorrowedFd],
    ) -> anyhow::Result<(Reply, Vec<OwnedFd>)> {
        let socket = self.0.lock().expect("no panic holds the lock");
        let (reply, descriptors): (Result<Reply, String>, _) =
            control::send(&socket, request, descriptors)
                .and_then(|()| control::receive(&socket))
                .context("the sandbox has ended")?;
        Ok((reply.map_err(|message| anyhow!(message))?, descriptors))
    }
}

impl ConfinedChild {
    /// If the whole sandbox was killed, so was the child.
    pub fn wait(&self) -> ExitStatus {
        let mut status = [0; 4];
        match (&self.status_pipe).read_exact(&mut status) {
            Ok(()) => ExitStatus::from_raw(i32::from_le_bytes(status)),
            Err(_) => ExitStatus::from_raw(Signal::SIGKILL as i32),
        }
    }

    pub fn signal_group(&self, signal: Signal) {
        let request = Request::SignalGroup {
            leader: self.pid,
            signal: signal as i32,
        };
        // The group may have ended.
        let _ = self.init.call(&request, &[]);
    }
}

/// Where [`PROGRAM`] is on the worker's PATH.
pub fn find_program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .map(|folder| folder.join(PROGRAM))
        .find(|file| file.is_absolute() && file.is_file())
}

/// What the machine's owner must do if [`PROGRAM`] is missing or fails.
pub fn remedy(program: Option<&Path>) -> String {
    match program {
        _ if USES_SEATBELT => seatbelt::REMEDY.to_owned(),
        Some(program) => bubblewrap::remedy(program),
        None => bubblewrap::INSTALL_REMEDY.to_owned(),
    }
}

pub fn read_from_start(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
