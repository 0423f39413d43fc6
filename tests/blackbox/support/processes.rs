//! Finds and signals the processes of one test, detached ones included.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
pub use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::eventually;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub command_line: String,
}

impl Process {
    pub fn is_supervisor(&self) -> bool {
        self.command_line.split(' ').nth(1) == Some("supervise")
    }
}

pub fn signal(pid: i32, signal: Signal) {
    // The process may already have exited.
    let _ = nix::sys::signal::kill(Pid::from_raw(pid), signal);
}

/// False for a zombie.
pub fn is_alive(pid: i32) -> bool {
    all().iter().any(|process| process.pid == pid)
}

/// The processes whose working directory or arguments are under `folder`, and their descendants.
pub(super) fn under(folder: &Path) -> Vec<Process> {
    let name = folder.to_str().unwrap();
    let (mut found, mut others): (Vec<_>, Vec<_>) = all().into_iter().partition(|process| {
        process.command_line.contains(name)
            || std::fs::read_link(format!("/proc/{}/cwd", process.pid))
                .is_ok_and(|cwd| cwd.starts_with(folder))
    });
    while let Some(at) = others
        .iter()
        .position(|other| found.iter().any(|process| process.pid == other.parent))
    {
        found.push(others.swap_remove(at));
    }
    found
}

#[cfg(target_os = "linux")]
fn all() -> Vec<Process> {
    let read = |pid: i32| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        let arguments = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let command_line = String::from_utf8_lossy(&arguments).replace('\0', " ");
        Some(Process {
            pid,
            parent: fields.next()?.parse().ok()?,
            command_line,
        })
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| read(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn all() -> Vec<Process> {
    let listing = Command::new("ps")
        .args(["-axww", "-o", "pid=,ppid=,stat=,args="])
        .output()
        .unwrap();
    let read = |line: &str| {
        let mut fields = line.split_whitespace();
        let pid = fields.next()?.parse().ok()?;
        let parent = fields.next()?.parse().ok()?;
        fields.next().filter(|state| !state.starts_with('Z'))?;
        Some(Process {
            pid,
            parent,
            command_line: fields.collect::<Vec<_>>().join(" "),
        })
    };
    String::from_utf8_lossy(&listing.stdout)
        .lines()
        .filter_map(read)
        .collect()
}

/// Limits the command to 256 open files and, on Linux, to `bytes` of memory. A script can lift the
/// memory limit with `ulimit -d hard`.
pub(super) fn cap(command: &mut Command, bytes: usize) -> &mut Command {
    let cap = move || {
        if cfg!(target_os = "linux") {
            setrlimit(
                Resource::RLIMIT_DATA,
                bytes as u64,
                getrlimit(Resource::RLIMIT_DATA)?.1,
            )?;
        }
        Ok(setrlimit(Resource::RLIMIT_NOFILE, 256, 256)?)
    };
    // The limit counts each thread's stack, so the number of threads must not depend on the
    // machine's cores.
    // SAFETY: between the fork and the exec, `cap` only makes system calls.
    unsafe { command.env("TOKIO_WORKER_THREADS", "2").pre_exec(cap) }
}

/// A server or a worker: a command that can be killed and started again, and that appends to one
/// log.
pub struct Daemon {
    command: Mutex<Command>,
    child: Mutex<Option<Child>>,
    log: PathBuf,
}

impl Daemon {
    pub(super) fn new(mut command: Command, log: PathBuf) -> Self {
        let file = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        Self {
            command: Mutex::new(command),
            child: Mutex::new(None),
            log,
        }
    }

    /// Starts the process, after killing any earlier one. Does not wait for it to be ready.
    pub fn spawn(&self) {
        self.kill();
        *self.child.lock().unwrap() = Some(self.command.lock().unwrap().spawn().unwrap());
    }

    /// Sends SIGKILL, and waits for the exit.
    pub fn kill(&self) {
        if let Some(mut child) = self.child.lock().unwrap().take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn pid(&self) -> i32 {
        self.child
            .lock()
            .unwrap()
            .as_ref()
            .expect("the daemon was started")
            .id() as i32
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().as_mut()?.try_wait().unwrap()
    }

    /// Waits until the process exits by itself.
    pub async fn exited(&self) -> ExitStatus {
        eventually("the process to exit", || self.exit_status().is_some()).await;
        self.exit_status().unwrap()
    }

    /// Sets an environment variable for the next start.
    pub fn set_env(&self, name: &str, value: &str) {
        self.command.lock().unwrap().env(name, value);
    }

    /// From the next start on, runs the process through a command that ends in `exec`.
    pub(super) fn launch_through(&self, launcher: &[&str]) {
        let mut command = self.command.lock().unwrap();
        let mut outer = Command::new(launcher[0]);
        outer
            .args(&launcher[1..])
            .arg(command.get_program())
            .args(command.get_args());
        outer.env_clear().envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        *command = Self::new(outer, self.log.clone())
            .command
            .into_inner()
            .unwrap();
    }

    /// The output of every start so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    /// Awaits `ready`, but fails at once if the process exits first.
    pub(super) async fn wait_for_startup<T>(&self, ready: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            value = ready => value,
            status = self.exited() => panic!("{} ended while starting: {status}", self.log.display()),
        }
    }
}

/// A field of `/proc/PID/status` or `/proc/PID/smaps_rollup` that counts KiB, such as `VmHWM` or
/// `Pss`.
pub fn memory_kib(pid: i32, field: &str) -> u64 {
    let find = |file: &str| {
        let lines = std::fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
        lines.lines().find_map(|line| {
            line.strip_prefix(field)?
                .strip_prefix(':')?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
    };
    find("status")
        .or_else(|| find("smaps_rollup"))
        .unwrap_or_else(|| panic!("the process {pid} has no {field}"))
}
