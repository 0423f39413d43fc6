//! Runs a project's commands (set-up, check and teardown), and reports their output as activity.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{PipeReader, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::limits::truncate;
use belay_protocol::supervisor::MARKER;
use belay_protocol::worker::Script;
use belay_supervisor::processes;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getppid};

use super::context::WorkspaceContext;
use super::isolation::Place;
use super::outcome::{Result, code_block, emit, refused, report_status};
use super::process::{self, Exit, MAX_TAIL_BYTES, Process, Program};
use crate::adapters::HelperMessage;
use crate::sandbox::denial::{PATH_ADVICE, mentions_denied_path};

pub const PORT_VARIABLE: &str = "BELAY_PORT";
/// Above the ports that development servers use, and below those of outgoing connections.
const PORTS: Range<u16> = 10_000..20_000;
const MAX_PORT_TRIES: usize = 100;

const MAX_TAIL_LINE_BYTES: usize = 2000;
/// A longer line is reported in chunks. It is also at least the capacity of a pipe, so that one
/// read empties it.
const MAX_LINE_BYTES: usize = 1 << 20;
/// How often the reader of idle output checks whether the command has exited.
const POLL_INTERVAL_MS: u16 = 50;
const SYNTAX_CHECK_TIMEOUT: Duration = Duration::from_secs(60);

/// Follows each complete command of a script with several lines. `set -e` would not do: it ignores
/// a failure before `&&`, and it breaks scripts such as nvm's when they are sourced.
const EXIT_ON_FAILURE: &str = "belay_status=$?; [ $belay_status = 0 ] || exit $belay_status\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptKind {
    /// What it starts keeps running, until the run or the job ends.
    Setup,
    Check,
    Teardown,
}

impl ScriptKind {
    fn label(self) -> &'static str {
        match self {
            Self::Setup => "set-up command",
            Self::Check => "check",
            Self::Teardown => "teardown command",
        }
    }
}

/// A port that nothing on this machine listens on now.
pub fn find_free_port() -> u16 {
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(PORTS))
        .take(MAX_PORT_TRIES)
        .find(is_free)
        .unwrap_or(PORTS.start)
}

/// Runs a command in the folder. Returns the reason if it fails.
pub fn run(
    context: &WorkspaceContext,
    kind: ScriptKind,
    script: &Script,
    port: u16,
) -> Result<Option<String>> {
    let label = kind.label();
    if !context.config.project_commands {
        return Err(refused(format!(
            "The worker's configuration has `project_commands = false`, so it does not run the \
             {label}."
        )));
    }
    report_status(format!("Running the {label}: {}", script.command));
    let shell = if context.has_program("bash") {
        "bash"
    } else {
        "sh"
    };
    let variables = script.variables.iter();
    let (output, input) = std::io::pipe()?;
    let mut program = Program::new(context, Place::TaskSandbox, shell);
    program
        .command
        .args(["-c", "--"])
        .arg(stop_at_first_failure(context, shell, &script.command)?)
        .current_dir(context.subfolder(&script.directory)?)
        .envs(variables.filter(|(name, _)| name.starts_with("BELAY_") && *name != MARKER))
        .env(PORT_VARIABLE, port.to_string());
    let process = program.spawn(input.as_fd(), input.as_fd())?;
    drop(input);

    let timeout = Duration::from_secs(script.timeout_seconds.into());
    let (exit, tail) = report_output(context, process.clone(), &output, timeout)?;
    let limit = context
        .sandbox(Place::TaskSandbox)?
        .and_then(|mut sandbox| {
            let usage = sandbox.measure();
            sandbox.describe_limit(&usage)
        });
    let failure = limit.or(exit.failure());
    if kind != ScriptKind::Setup || failure.is_some() {
        process.signal_group(Signal::SIGKILL);
    } else if has_background_processes(context)? {
        discard_output(context, output)?;
    }
    let outcome = failure.as_deref().unwrap_or("passed");
    report_status(format!("The {label} {outcome}."));
    let Some(failure) = failure else {
        return Ok(None);
    };
    let first_line = truncate(script.command.lines().next().unwrap_or_default(), 500);
    let transcript = code_block(&format!("$ {first_line}\n{tail}"));
    let mut reason = format!("The {label} {failure}.\n\n{transcript}");
    if context.is_confined() && mentions_denied_path(&tail, &context.folder()) {
        reason += &format!("\n\n{PATH_ADVICE}");
    }
    Ok(Some(reason))
}

/// Whether a command that this helper ran has left a process running.
pub fn has_background_processes(context: &WorkspaceContext) -> Result<bool> {
    if let Some(mut sandbox) = context.sandbox(Place::TaskSandbox)? {
        return Ok(sandbox.measure().has_processes);
    }
    let Some(marker) = launch_marker() else {
        return Ok(false);
    };
    Ok(processes::list().iter().any(|info| {
        let pid = info.process.pid;
        // On Linux, the supervisor adopts orphans.
        let is_adopted = info.parent == getppid().as_raw();
        pid != getpid().as_raw() && (is_adopted || processes::has_env_entry(pid, &marker))
    }))
}

/// Kills the processes that this helper's commands have left running. The supervisor ends any that
/// has cleared its environment, once the job is over.
pub fn end_background_processes(context: &WorkspaceContext) -> Result<()> {
    if let Some(isolation) = &context.isolation {
        return Ok(isolation.reset_task_sandbox()?);
    }
    let Some(marker) = launch_marker() else {
        return Ok(());
    };
    for info in processes::list() {
        let pid = info.process.pid;
        if pid != getpid().as_raw() && processes::has_env_entry(pid, &marker) {
            // It may have ended.
            let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
    Ok(())
}

/// The entry that all processes of this run or job have in their environment.
fn launch_marker() -> Option<String> {
    Some(format!("{MARKER}={}", std::env::var(MARKER).ok()?))
}

/// Leaves a reader on the pipe, because a service would die of writing to a closed one.
fn discard_output(context: &WorkspaceContext, output: PipeReader) -> Result<()> {
    let mut reader = Program::new(context, Place::TaskSandbox, "cat");
    reader.stdin = Some(output.into());
    let null = File::create("/dev/null")?;
    reader.spawn(null.as_fd(), null.as_fd()).map(drop)
}

/// The shell itself says where each command ends, so a loop or a here-document stays whole.
fn stop_at_first_failure(context: &WorkspaceContext, shell: &str, script: &str) -> Result<String> {
    let mut guarded = String::new();
    let mut pending = String::new();
    let mut lines = script.lines().peekable();
    while let Some(line) = lines.next() {
        pending += line;
        pending.push('\n');
        if lines.peek().is_some() && !line.ends_with('\\') && is_complete(context, shell, &pending)?
        {
            guarded += &std::mem::take(&mut pending);
            guarded += EXIT_ON_FAILURE;
        }
    }
    Ok(guarded + &pending)
}

fn is_complete(context: &WorkspaceContext, shell: &str, commands: &str) -> Result<bool> {
    let mut program = Program::new(context, Place::TaskSandbox, shell);
    let command = &mut program.command;
    if shell == "bash" {
        // An earlier line may have turned this syntax on.
        command.args(["-O", "extglob"]);
    }
    command
        .args(["-n", "-c", "--", commands])
        .env("LC_ALL", "C");
    let output = process::capture(program, SYNTAX_CHECK_TIMEOUT)?;
    // An unfinished here-document is only a warning.
    Ok(output.succeeded() && output.stderr.is_empty())
}

/// Reports each line until the command exits. Returns its exit, and the end of its output.
fn report_output(
    context: &WorkspaceContext,
    process: Arc<Process>,
    mut pipe: &PipeReader,
    timeout: Duration,
) -> Result<(Exit, String)> {
    let waiter = std::thread::spawn(move || process::wait(&process, timeout.into(), || 0));
    let mut reporter = LineReporter::new(context);
    let mut buffer = vec![0; MAX_LINE_BYTES];
    loop {
        // The last read comes after the exit, so nothing that the command wrote is lost.
        let has_exited = waiter.is_finished();
        let mut polled = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
        match poll(&mut polled, POLL_INTERVAL_MS) {
            Ok(0) => {}
            Ok(_) => match pipe.read(&mut buffer)? {
                0 => break,
                count => reporter.push(&buffer[..count]),
            },
            Err(nix::Error::EINTR) => continue,
            Err(error) => return Err(std::io::Error::from(error).into()),
        }
        if has_exited {
            break;
        }
    }
    let exit = waiter.join().expect("waiting does not panic")?;
    Ok((exit, reporter.finish()))
}

/// Splits output into lines, reports them with secrets masked, and keeps the last of them.
struct LineReporter<'a> {
    context: &'a WorkspaceContext,
    partial_line: Vec<u8>,
    tail: VecDeque<String>,
    tail_bytes: usize,
    is_tail_truncated: bool,
}

impl<'a> LineReporter<'a> {
    fn new(context: &'a WorkspaceContext) -> Self {
        Self {
            context,
            partial_line: Vec::new(),
            tail: VecDeque::new(),
            tail_bytes: 0,
            is_tail_truncated: false,
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial_line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.partial_line.len() >= MAX_LINE_BYTES {
                self.report_line();
            }
        }
    }

    fn report_line(&mut self) {
        let bytes = std::mem::take(&mut self.partial_line);
        let mut line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
        self.context.secrets.apply(&mut line);

        let kept = truncate(&line, MAX_TAIL_LINE_BYTES).to_owned();
        self.tail_bytes += kept.len() + 1;
        self.tail.push_back(kept);
        while self.tail_bytes > MAX_TAIL_BYTES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_bytes -= oldest.len() + 1;
            self.is_tail_truncated = true;
        }
        emit(HelperMessage::Output(line));
    }

    fn finish(mut self) -> String {
        if !self.partial_line.is_empty() {
            self.report_line();
        }
        let prefix = if self.is_tail_truncated {
            "[…]\n"
        } else {
            ""
        };
        prefix.to_owned() + self.tail.make_contiguous().join("\n").trim()
    }
}
