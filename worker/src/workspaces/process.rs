//! Runs git and other programs with a time limit and no terminal, in a sandbox if the work is confined.
//!
//! Their input and output are files and not pipes, so a detached descendant that keeps one open
//! cannot hang the helper.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::context::WorkspaceContext;
use super::isolation::{self, Place};
use super::outcome::{Result, refused};
use crate::sandbox::ConfinedChild;

/// How much of the end of a program's output goes into a failure message, and so into a prompt.
pub const MAX_TAIL_BYTES: usize = 10 * 1024;
/// The limit on the output that is read into memory as text.
pub const MAX_TEXT_OUTPUT_BYTES: usize = 16 << 20;
/// How long a program has between SIGTERM and SIGKILL, in which git removes its lock files.
const TERMINATION_GRACE: Duration = Duration::from_secs(5);
const PROGRESS_CHECK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct TimeLimit {
    pub total: Duration,
    /// How long the program may print nothing.
    pub silence: Duration,
}

impl From<Duration> for TimeLimit {
    fn from(total: Duration) -> Self {
        Self {
            total,
            silence: total,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    Stalled(Duration),
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Code(code),
            None => Self::Signal(status.signal().unwrap_or_default()),
        }
    }
}

impl Exit {
    /// How the program failed, such as "exited with code 1". `None` on success.
    pub fn failure(self) -> Option<String> {
        Some(match self {
            Self::Code(0) => return None,
            Self::Code(code) => format!("exited with code {code}"),
            Self::Signal(signal) => format!("was killed by signal {signal}"),
            Self::TimedOut(limit) => {
                let seconds = limit.as_secs();
                format!("was stopped at its time limit of {seconds} seconds")
            }
            Self::Stalled(limit) => format!("made no progress for {} seconds", limit.as_secs()),
        })
    }
}

pub struct ProcessOutput {
    pub exit: Exit,
    /// Positioned at its start.
    pub stdout: File,
    /// The end of stderr.
    pub stderr: String,
}

impl ProcessOutput {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// Reads one byte more than the limit, which shows that the output was longer.
    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        (&self.stdout)
            .take(MAX_TEXT_OUTPUT_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// A command, and the place where it runs.
pub struct Program<'a> {
    context: &'a WorkspaceContext,
    place: Place,
    pub command: Command,
    pub stdin: Option<OwnedFd>,
}

/// A running program, which leads a process group.
pub enum Process {
    Unconfined { group: Pid, child: Mutex<Child> },
    Confined(ConfinedChild),
}

impl<'a> Program<'a> {
    /// It has the machine's environment, and none of an agent's variables.
    pub fn new(context: &'a WorkspaceContext, place: Place, name: &str) -> Self {
        let mut command = Command::new(name);
        command.env_clear();
        if context.is_confined() && place != Place::Machine {
            command.envs(isolation::command_env(context));
        } else {
            command.envs(&context.env);
        }
        command.env("GIT_TERMINAL_PROMPT", "0");
        Self {
            context,
            place,
            command,
            stdin: None,
        }
    }

    pub fn spawn(mut self, stdout: BorrowedFd, stderr: BorrowedFd) -> Result<Arc<Process>> {
        let name = self.command.get_program().display().to_string();
        let cannot_start = |error: String| {
            refused(format!(
                "The worker cannot start `{name}`: {error}. Is it on its PATH?"
            ))
        };
        let stdin = match self.stdin {
            Some(stdin) => stdin,
            None => File::open("/dev/null")?.into(),
        };
        if let Some(sandbox) = self.context.sandbox(self.place)? {
            let child = sandbox.spawn(&mut self.command, [stdin.as_fd(), stdout, stderr]);
            let child = child.map_err(|error| cannot_start(format!("{error:#}")))?;
            return Ok(Arc::new(Process::Confined(child)));
        }
        let child = self
            .command
            .stdin(stdin)
            .stdout(stdout.try_clone_to_owned()?)
            .stderr(stderr.try_clone_to_owned()?)
            .process_group(0)
            .spawn()
            .map_err(|error| cannot_start(error.to_string()))?;
        Ok(Arc::new(Process::Unconfined {
            group: Pid::from_raw(child.id().cast_signed()),
            child: Mutex::new(child),
        }))
    }
}

impl Process {
    pub fn signal_group(&self, signal: Signal) {
        match self {
            // The group may have ended.
            Self::Unconfined { group, .. } => killpg(*group, signal).unwrap_or_default(),
            Self::Confined(child) => child.signal_group(signal),
        }
    }

    fn wait(&self) -> std::io::Result<ExitStatus> {
        match self {
            Self::Unconfined { child, .. } => child.lock().expect("no panic holds the lock").wait(),
            Self::Confined(child) => Ok(child.wait()),
        }
    }
}

/// A file that holds `bytes`, for a program's stdin.
pub fn input_file(context: &WorkspaceContext, bytes: &[u8]) -> Result<File> {
    let mut file = context.temporary_file()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// Runs a program to its end.
pub fn capture(program: Program, limit: impl Into<TimeLimit>) -> Result<ProcessOutput> {
    let context = program.context;
    let mut stdout = context.temporary_file()?;
    let stderr = context.temporary_file()?;
    let process = program.spawn(stdout.as_fd(), stderr.as_fd())?;
    let length_of = |file: &File| file.metadata().map_or(0, |metadata| metadata.len());
    let progress = || length_of(&stdout) + length_of(&stderr);
    let exit = wait(&process, limit.into(), progress)?;

    let length = length_of(&stderr);
    let start = length.saturating_sub(MAX_TAIL_BYTES as u64);
    let mut tail = vec![0; (length - start) as usize];
    stderr.read_exact_at(&mut tail, start)?;
    stdout.rewind()?;
    Ok(ProcessOutput {
        exit,
        stdout,
        stderr: String::from_utf8_lossy(&tail).trim().to_owned(),
    })
}

/// Waits for a program, and stops its process group at the limit. `progress` must change whenever
/// the program writes.
pub fn wait(process: &Arc<Process>, limit: TimeLimit, progress: impl Fn() -> u64) -> Result<Exit> {
    let waited = process.clone();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(waited.wait()));

    let started = Instant::now();
    let mut last_progress = progress();
    let mut last_progress_at = started;
    let exit = loop {
        match receiver.recv_timeout(PROGRESS_CHECK_INTERVAL) {
            Ok(status) => return Ok(status?.into()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => unreachable!("the thread always sends"),
        }
        if started.elapsed() >= limit.total {
            break Exit::TimedOut(limit.total);
        }
        if progress() != last_progress {
            last_progress = progress();
            last_progress_at = Instant::now();
        } else if last_progress_at.elapsed() >= limit.silence {
            break Exit::Stalled(limit.silence);
        }
    };
    process.signal_group(Signal::SIGTERM);
    let _ = receiver.recv_timeout(TERMINATION_GRACE);
    process.signal_group(Signal::SIGKILL);
    Ok(exit)
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::kill;

    use super::*;
    use crate::data_dir::DataDir;
    use crate::environment::Environment;

    fn run_shell(script: &str, limit: TimeLimit) -> ProcessOutput {
        let folder = tempfile::tempdir().unwrap();
        let env = Environment::from([("PATH".to_owned(), std::env::var("PATH").unwrap())]);
        let context = WorkspaceContext::new(DataDir::new(folder.path()).unwrap(), "T1", env);
        let mut program = Program::new(&context, Place::Machine, "sh");
        program.command.args(["-c", script]);
        capture(program, limit).unwrap()
    }

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn a_descendant_that_holds_the_output_open_does_not_hang_the_caller() {
        let output = run_shell("sleep 6000 & echo $!", LONG.into());
        let descendant = output.text().unwrap().trim().parse().unwrap();
        kill(Pid::from_raw(descendant), Signal::SIGKILL).unwrap();
        assert_eq!(output.exit, Exit::Code(0));
    }

    #[test]
    fn text_is_read_only_up_to_the_limit() {
        let script = format!("head -c {} /dev/zero", 2 * MAX_TEXT_OUTPUT_BYTES);
        let output = run_shell(&script, LONG.into());
        assert_eq!(output.exit, Exit::Code(0));
        assert_eq!(output.text().unwrap().len(), MAX_TEXT_OUTPUT_BYTES + 1);
    }

    #[test]
    fn a_silent_program_is_stopped() {
        let silence = Duration::from_millis(100);
        let output = run_shell(
            "sleep 6000",
            TimeLimit {
                total: LONG,
                silence,
            },
        );
        assert_eq!(output.exit, Exit::Stalled(silence));
    }
}
