//! Runs programs with a timeout and no terminal: git, gh, and a project's own commands.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use belay_protocol::worker::Script;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::context::WorkspaceContext;
use super::outcome::{Result, code_block, emit, refused, report_status};
use crate::adapters::HelperMessage;

/// How much of the end of a program's output goes into a failure message, and so into a prompt.
const MAX_TAIL_BYTES: usize = 10 * 1024;
const MAX_TAIL_LINE_BYTES: usize = 2000;
/// A longer line of a command's output is reported in chunks.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// The limit on the captured stdout of git or gh.
pub const MAX_STDOUT_BYTES: usize = 16 << 20;
/// How long a pipe may stay open after its program exits. Only a detached descendant holds it that
/// long.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// At least the capacity of a pipe, so that one read empties it.
const PIPE_BUFFER_BYTES: usize = 1 << 20;
/// How often the reader of an idle stdout checks whether the program has exited.
const POLL_INTERVAL_MS: u16 = 100;

pub struct ProcessOutput {
    /// How the program failed, such as "exited with code 1". `None` on success.
    pub failure: Option<String>,
    pub stdout: Vec<u8>,
    /// The last lines of stderr or, for a project's command, of all its output.
    pub tail: String,
}

#[derive(Default)]
struct OutputTail {
    lines: VecDeque<String>,
    bytes: usize,
    truncated: bool,
}

impl OutputTail {
    fn push(&mut self, line: &str) {
        let line = belay_protocol::limits::truncate(line, MAX_TAIL_LINE_BYTES);
        self.bytes += line.len() + 1;
        self.lines.push_back(line.to_owned());
        while self.bytes > MAX_TAIL_BYTES {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len() + 1);
            self.truncated = true;
        }
    }
}

/// Reads a pipe on a thread, and calls `on_line` for each line. The returned function waits for the
/// pipe to close, and returns its last lines.
fn spawn_tail_reader(
    pipe: impl Read + Send + 'static,
    on_line: fn(String),
) -> impl FnOnce() -> String {
    let tail = Arc::<Mutex<OutputTail>>::default();
    // The channel closes when the thread ends.
    let (reading, ended) = mpsc::channel::<()>();
    let shared_tail = tail.clone();
    std::thread::spawn(move || {
        let _reading = reading;
        let mut pipe = BufReader::new(pipe);
        let mut bytes = Vec::new();
        while matches!(
            pipe.by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes),
            Ok(1..)
        ) {
            let line = String::from_utf8_lossy(&std::mem::take(&mut bytes))
                .trim_end()
                .to_owned();
            shared_tail
                .lock()
                .expect("no panic holds the lock")
                .push(&line);
            on_line(line);
        }
    });
    move || {
        let _ = ended.recv_timeout(DRAIN_TIMEOUT);
        let mut tail = tail.lock().expect("no panic holds the lock");
        let prefix = if tail.truncated { "[…]\n" } else { "" };
        prefix.to_owned() + tail.lines.make_contiguous().join("\n").trim()
    }
}

fn process_group(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn wait_with_timeout(mut child: Child, timeout: Duration) -> Option<String> {
    let group = process_group(&child);
    let (status_sender, status_receiver) = mpsc::channel();
    std::thread::spawn(move || status_sender.send(child.wait()));
    match status_receiver.recv_timeout(timeout) {
        Ok(Ok(status)) => describe_failure(status),
        Ok(Err(error)) => Some(format!("was lost: {error}")),
        Err(_) => {
            // SIGTERM first, so that git can remove its lock files.
            let _ = killpg(group, Signal::SIGTERM);
            let _ = status_receiver.recv_timeout(DRAIN_TIMEOUT);
            let _ = killpg(group, Signal::SIGKILL);
            Some(format!(
                "was stopped at its time limit of {} seconds",
                timeout.as_secs()
            ))
        }
    }
}

fn describe_failure(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(code) => Some(format!("exited with code {code}")),
        None => Some(format!(
            "was killed by signal {}",
            status.signal().unwrap_or_default()
        )),
    }
}

/// A command with the machine's environment, and none of an agent's variables.
pub fn command(context: &WorkspaceContext, name: &str) -> Command {
    let mut command = Command::new(name);
    command
        .env_clear()
        .envs(&context.env)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .process_group(0);
    command
}

fn spawn(mut command: Command) -> Result<Child> {
    let name = command.get_program().display().to_string();
    command.spawn().map_err(|error| {
        refused(format!(
            "The worker cannot start `{name}`: {error}. Is it on its PATH?"
        ))
    })
}

/// Runs a program with `input` on stdin, and captures its output.
pub fn capture(mut command: Command, input: &str, timeout: Duration) -> Result<ProcessOutput> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = spawn(command)?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let stdout = child.stdout.take().expect("stdout is piped");
    let stderr = child.stderr.take().expect("stderr is piped");
    let tail = spawn_tail_reader(stderr, |_line| {});
    // Not joined: a detached descendant may hold stdin open and never read it.
    let input = input.to_owned();
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));

    let exited_at = OnceLock::new();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| read_stdout(stdout, &exited_at));
        let failure = wait_with_timeout(child, timeout);
        exited_at.get_or_init(Instant::now);
        let stdout = reader.join().expect("reading does not panic")?;
        Ok(ProcessOutput {
            failure,
            stdout,
            tail: tail(),
        })
    })
}

/// Reads until the pipe closes, or until [`DRAIN_TIMEOUT`] after the program's exit. The last read
/// comes after that deadline, so nothing that the program itself wrote is lost on a slow machine.
fn read_stdout(mut pipe: ChildStdout, exited_at: &OnceLock<Instant>) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    let mut buffer = vec![0; PIPE_BUFFER_BYTES];
    loop {
        let is_overdue = exited_at
            .get()
            .is_some_and(|status_receiver| status_receiver.elapsed() > DRAIN_TIMEOUT);
        match poll(
            &mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)],
            POLL_INTERVAL_MS,
        ) {
            Ok(0) => {}
            Ok(_) => {
                let count = pipe.read(&mut buffer)?;
                if count == 0 {
                    return Ok(output);
                }
                // One extra byte shows that the output was longer than the limit.
                let room = MAX_STDOUT_BYTES + 1 - output.len();
                output.extend_from_slice(&buffer[..count.min(room)]);
            }
            Err(nix::Error::EINTR) => continue,
            Err(error) => return Err(error.into()),
        }
        if is_overdue {
            return Ok(output);
        }
    }
}

/// Runs one of a project's commands in the folder, and reports its output as activity. Returns the
/// reason if it fails.
pub fn run_script(
    context: &WorkspaceContext,
    label: &str,
    script: &Script,
) -> Result<Option<String>> {
    if !context.config.project_commands {
        let detail = format!(
            "The worker's configuration has `project_commands = false`, so it does not \
                 run the {label}."
        );
        return Err(refused(detail));
    }
    report_status(format!("Running the {label}: {}", script.command));
    let (output, input) = std::io::pipe()?;
    let mut command = command(context, "sh");
    command
        .args(["-c", "--", &script.command])
        .current_dir(context.folder())
        .stdout(input.try_clone()?)
        .stderr(input);
    let child = spawn(command)?;
    let group = process_group(&child);
    let tail = spawn_tail_reader(output, |line| emit(HelperMessage::Output(line)));
    let failure = wait_with_timeout(child, Duration::from_secs(script.timeout_seconds.into()));
    let _ = killpg(group, Signal::SIGKILL);
    let tail = tail();
    report_status(format!(
        "The {label} {}.",
        failure.as_deref().unwrap_or("passed")
    ));
    Ok(failure.map(|failure| {
        format!(
            "The {label} {failure}.\n\n{}",
            code_block(&format!("$ {}\n{tail}", first_line(script)))
        )
    }))
}

fn first_line(script: &Script) -> &str {
    belay_protocol::limits::truncate(script.command.lines().next().unwrap_or_default(), 500)
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::kill;

    use super::*;

    fn shell_command(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).process_group(0);
        command
    }

    #[test]
    fn a_descendant_that_holds_the_pipes_open_does_not_hang_the_caller() {
        let command = shell_command("exec 3<&0; sleep 60 <&3 2>/dev/null & echo $!");
        let unread_input = "x".repeat(2 * PIPE_BUFFER_BYTES);
        let started = Instant::now();
        let output = capture(command, &unread_input, Duration::from_secs(600)).unwrap();
        assert!(
            started.elapsed() < Duration::from_secs(50),
            "the call waited for the descendant"
        );

        let descendant = String::from_utf8(output.stdout)
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        kill(Pid::from_raw(descendant), Signal::SIGKILL).unwrap();
        assert_eq!(output.failure, None);
    }

    #[test]
    fn output_over_the_limit_is_discarded_without_blocking_the_program() {
        let command = shell_command(&format!("head -c {} /dev/zero", 2 * MAX_STDOUT_BYTES));
        let output = capture(command, "", Duration::from_secs(600)).unwrap();
        assert_eq!(output.failure, None);
        assert_eq!(output.stdout.len(), MAX_STDOUT_BYTES + 1);
    }
}
