//! Runs programs with a time limit and no terminal: git, gh, and a project's own commands.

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

use super::outcome::{Result, refused, say, status};
use super::site::Site;
use crate::adapters::Said;

/// The end of a program's output that goes into a reason, and so into a brief.
const TAIL_BYTES: usize = 10 * 1024;
const TAIL_LINE_BYTES: usize = 2000;
/// A longer line of a command is passed on in pieces.
const LINE_BYTES: u64 = 1 << 20;
/// The most that is kept of a tool's stdout.
pub const ANSWER_BYTES: usize = 16 << 20;
/// How long a pipe may stay open after its program's exit. Only something that has detached itself holds it so long.
const DRAIN: Duration = Duration::from_secs(5);
/// At least the capacity of a pipe, so that one read empties it.
const PIPE_BUFFER_BYTES: usize = 1 << 20;
/// How often the reader of an idle stdout checks whether the program has exited.
const POLL_INTERVAL_MS: u16 = 100;

pub struct Finished {
    /// How it ended, such as "exited with code 1". `None` is success.
    pub failure: Option<String>,
    pub stdout: Vec<u8>,
    /// The last lines of stderr or, for a project's command, of all its output.
    pub tail: String,
}

#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    bytes: usize,
    cut: bool,
}

impl Tail {
    fn push(&mut self, line: &str) {
        let line = belay_protocol::limits::clip(line, TAIL_LINE_BYTES);
        self.bytes += line.len() + 1;
        self.lines.push_back(line.to_owned());
        while self.bytes > TAIL_BYTES {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len() + 1);
            self.cut = true;
        }
    }
}

/// Reads a pipe on a thread. The returned function waits for its end, and gives its last lines.
fn follow(pipe: impl Read + Send + 'static, aloud: bool) -> impl FnOnce() -> String {
    let (tail, (reading, ended)) = (Arc::<Mutex<Tail>>::default(), mpsc::channel::<()>());
    let kept = tail.clone();
    std::thread::spawn(move || {
        let (mut pipe, mut bytes, _reading) = (BufReader::new(pipe), Vec::new(), reading);
        while matches!(pipe.by_ref().take(LINE_BYTES).read_until(b'\n', &mut bytes), Ok(1..)) {
            let line = String::from_utf8_lossy(&std::mem::take(&mut bytes)).trim_end().to_owned();
            kept.lock().expect("no panic holds the lock").push(&line);
            if aloud {
                say(Said::Output(line));
            }
        }
    });
    move || {
        let _ = ended.recv_timeout(DRAIN);
        let mut tail = tail.lock().expect("no panic holds the lock");
        let lead = if tail.cut { "[…]\n" } else { "" };
        lead.to_owned() + tail.lines.make_contiguous().join("\n").trim()
    }
}

fn group_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn wait(mut child: Child, limit: Duration) -> Option<String> {
    let (group, (exited, exit)) = (group_of(&child), mpsc::channel());
    std::thread::spawn(move || exited.send(child.wait()));
    match exit.recv_timeout(limit) {
        Ok(Ok(status)) => explain(status),
        Ok(Err(error)) => Some(format!("was lost: {error}")),
        Err(_) => {
            // First the signal that lets git remove its lock files.
            let _ = killpg(group, Signal::SIGTERM);
            let _ = exit.recv_timeout(DRAIN);
            let _ = killpg(group, Signal::SIGKILL);
            Some(format!("was stopped at its time limit of {} seconds", limit.as_secs()))
        }
    }
}

fn explain(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(code) => Some(format!("exited with code {code}")),
        None => Some(format!("was killed by signal {}", status.signal().unwrap_or_default())),
    }
}

/// A program with the machine's own environment, and none of an agent's.
pub fn program(site: &Site, name: &str) -> Command {
    let mut command = Command::new(name);
    command.env_clear().envs(&site.env).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null()).process_group(0);
    command
}

fn spawn(mut command: Command) -> Result<Child> {
    let name = command.get_program().display().to_string();
    command.spawn().map_err(|error| refused(format!("The worker cannot start `{name}`: {error}. Is it on its PATH?")))
}

/// Runs a tool for its answer.
pub fn ask(mut command: Command, input: &str, limit: Duration) -> Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = spawn(command)?;
    let piped = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(stderr)) = piped else { unreachable!("all three are piped") };
    let tail = follow(stderr, false);
    // Not joined: a detached descendant may hold stdin open and never read it.
    let input = input.to_owned();
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));

    let exited_at = OnceLock::new();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| read_stdout(stdout, &exited_at));
        let failure = wait(child, limit);
        exited_at.get_or_init(Instant::now);
        let stdout = reader.join().expect("reading does not panic")?;
        Ok(Finished { failure, stdout, tail: tail() })
    })
}

/// Reads until the pipe closes, or until [`DRAIN`] after the program's exit. The last read comes
/// after that deadline, so nothing that the program itself wrote is lost on a slow machine.
fn read_stdout(mut pipe: ChildStdout, exited_at: &OnceLock<Instant>) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    let mut buffer = vec![0; PIPE_BUFFER_BYTES];
    loop {
        let is_overdue = exited_at.get().is_some_and(|exit| exit.elapsed() > DRAIN);
        match poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], POLL_INTERVAL_MS) {
            Ok(0) => {}
            Ok(_) => {
                let count = pipe.read(&mut buffer)?;
                if count == 0 {
                    return Ok(output);
                }
                // One extra byte shows that the output was longer than the limit.
                let room = ANSWER_BYTES + 1 - output.len();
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

/// Runs one of a project's commands in the folder, with its output in the activity. Says why, if it fails.
pub fn script(site: &Site, what: &str, script: &Script) -> Result<Option<String>> {
    if !site.config.project_commands {
        let detail =
            format!("The worker's configuration has `project_commands = false`, so it does not run the {what}.");
        return Err(refused(detail));
    }
    status(format!("Running the {what}: {}", script.command));
    let (output, input) = std::io::pipe()?;
    let mut command = program(site, "sh");
    command.args(["-c", "--", &script.command]).current_dir(site.folder()).stdout(input.try_clone()?).stderr(input);
    let child = spawn(command)?;
    let (group, tail) = (group_of(&child), follow(output, true));
    let failure = wait(child, Duration::from_secs(script.timeout_seconds.into()));
    let _ = killpg(group, Signal::SIGKILL);
    let tail = tail();
    status(format!("The {what} {}.", failure.as_deref().unwrap_or("passed")));
    Ok(failure.map(|how| format!("The {what} {how}.\n\n{}", fenced(&format!("$ {}\n{tail}", first_line(script))))))
}

fn first_line(script: &Script) -> &str {
    belay_protocol::limits::clip(script.command.lines().next().unwrap_or_default(), 500)
}

/// Output as a Markdown block that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::kill;

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).process_group(0);
        command
    }

    #[test]
    fn a_descendant_that_holds_the_pipes_open_does_not_hang_the_caller() {
        let command = shell("exec 3<&0; sleep 60 <&3 2>/dev/null & echo $!");
        let unread_input = "x".repeat(2 * PIPE_BUFFER_BYTES);
        let started = Instant::now();
        let finished = ask(command, &unread_input, Duration::from_secs(600)).unwrap();
        assert!(started.elapsed() < Duration::from_secs(50), "it waited for the descendant");

        let descendant = String::from_utf8(finished.stdout).unwrap().trim().parse().unwrap();
        kill(Pid::from_raw(descendant), Signal::SIGKILL).unwrap();
        assert_eq!(finished.failure, None);
    }

    #[test]
    fn output_over_the_limit_is_discarded_without_blocking_the_program() {
        let command = shell(&format!("head -c {} /dev/zero", 2 * ANSWER_BYTES));
        let finished = ask(command, "", Duration::from_secs(600)).unwrap();
        assert_eq!(finished.failure, None);
        assert_eq!(finished.stdout.len(), ANSWER_BYTES + 1);
    }
}
