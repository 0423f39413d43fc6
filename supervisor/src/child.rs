//! The child process of one launch: its pipes, and its phases from running to exited.
//!
//! An exit is detected by `wait4`, and followed by the sweep of descendants and then by draining
//! the pipes. End-of-file on a pipe does not mean an exit: a child may close a pipe early, and a
//! descendant may hold one open for ever.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use belay_protocol::supervisor::exited::Outcome;
use belay_protocol::supervisor::record::Payload;
use belay_protocol::supervisor::{Exited, Launch, MARKER, Note, Process, Spawned, Stop, Write};
use belay_protocol::worker::Resources;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags};
use nix::unistd::getpid;

use crate::journal::Writer;
use crate::socket::write_some;
use crate::sweep::{self, Sweep, SweepMethod};
use crate::{processes, resources};

/// Output is journaled in chunks of at most this size, however long its lines are.
const CHUNK_BYTES: usize = 32 << 10;
/// More than a pipe can hold. Bounds the final drain if a process that escaped the sweep is still
/// writing.
const MAX_DRAIN_BYTES: usize = 2 << 20;

enum Phase {
    Running,
    /// The child may exit by itself before `until`. After that, `note` is journaled and the sweep
    /// begins.
    Stopping {
        until: Instant,
        note: Vec<u8>,
    },
    Sweeping {
        sweep: Sweep,
        next_pass: Instant,
    },
}

pub struct Child {
    pub launch_id: String,
    spawned: Spawned,
    sweep_method: SweepMethod,
    phase: Phase,
    /// Why the child ended: its own exit, or the supervisor's shutdown. The first cause is kept.
    exit: Option<Outcome>,
    /// What the processes that have been reaped used.
    resources: Resources,
    stdin: Option<File>,
    pending_input: Vec<u8>,
    close_after_input: bool,
    /// The number of the last accepted write. A replayed write has no higher number, and is
    /// dropped.
    last_write_number: u64,
    seen_note_ids: HashSet<String>,
    stdout: OutputPipe,
    stderr: OutputPipe,
}

struct OutputPipe {
    pipe: Option<File>,
    record: fn(Vec<u8>) -> Payload,
}

impl Child {
    pub fn spawn(
        launch: &Launch,
        sweep_method: SweepMethod,
        journal: &mut Writer,
    ) -> io::Result<Self> {
        let (program, args) = launch
            .argv
            .split_first()
            .ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut child = Command::new(program)
            .args(args)
            .env_clear()
            .envs(&launch.env)
            .env(MARKER, &launch.id)
            .current_dir(&launch.folder)
            // A script's `kill 0` must not reach the supervisor.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pid = child.id() as i32;
        // The start time of a child that has already exited cannot be read, but its process group
        // is still needed for the sweep.
        let process =
            processes::describe(pid).map_or(Process { pid, birth: 0 }, |info| info.process);
        let spawned = Spawned {
            child: Some(process),
            session: getpid().as_raw(),
        };
        journal.append(Payload::Spawned(spawned));
        Ok(Self {
            launch_id: launch.id.clone(),
            spawned,
            sweep_method,
            phase: Phase::Running,
            exit: None,
            resources: Resources::default(),
            stdin: child.stdin.take().map(into_nonblocking_file),
            pending_input: Vec::new(),
            close_after_input: false,
            last_write_number: 0,
            seen_note_ids: HashSet::new(),
            stdout: OutputPipe {
                pipe: child.stdout.take().map(into_nonblocking_file),
                record: Payload::Stdout,
            },
            stderr: OutputPipe {
                pipe: child.stderr.take().map(into_nonblocking_file),
                record: Payload::Stderr,
            },
        })
    }

    pub fn add_note(&mut self, note: Note, journal: &mut Writer) {
        if self.exit.is_none() && self.seen_note_ids.insert(note.id) {
            journal.append(Payload::Note(note.note));
        }
    }

    pub fn queue_write(&mut self, write: Write) {
        if write.number > self.last_write_number && self.stdin.is_some() && !self.close_after_input
        {
            self.last_write_number = write.number;
            self.pending_input.extend(write.data);
            self.close_after_input = write.close;
        }
    }

    pub fn stop(&mut self, stop: Stop) {
        let until = Instant::now() + Duration::from_millis(stop.after_ms.into());
        let is_earliest_deadline = match self.phase {
            Phase::Running => true,
            Phase::Stopping { until: current, .. } => until < current,
            Phase::Sweeping { .. } => false,
        };
        if is_earliest_deadline {
            self.phase = Phase::Stopping {
                until,
                note: stop.note,
            };
        }
    }

    pub fn interrupt(&mut self, reason: &str) {
        if !matches!(self.phase, Phase::Sweeping { .. }) {
            self.exit = Some(Outcome::Interrupted(reason.to_owned()));
            self.begin_sweep();
        }
    }

    pub fn poll_fds(&self, read_output: bool) -> Vec<PollFd<'_>> {
        let mut fds = Vec::new();
        if let Some(stdin) = &self.stdin
            && !self.pending_input.is_empty()
        {
            fds.push(PollFd::new(stdin.as_fd(), PollFlags::POLLOUT));
        }
        if read_output {
            for pipe in self.stdout.pipe.iter().chain(&self.stderr.pipe) {
                fds.push(PollFd::new(pipe.as_fd(), PollFlags::POLLIN));
            }
        }
        fds
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Running => None,
            Phase::Stopping {
                until: deadline, ..
            }
            | Phase::Sweeping {
                next_pass: deadline,
                ..
            } => Some(deadline),
        }
    }

    /// Does all the work that is possible without blocking. Returns true once the exit is
    /// journaled.
    pub fn advance(&mut self, read_output: bool, journal: &mut Writer) -> bool {
        self.flush_input();
        if read_output {
            self.stdout.read_chunk(journal);
            self.stderr.read_chunk(journal);
        }
        let no_children_left = self.reap();
        match &mut self.phase {
            Phase::Running | Phase::Stopping { .. } if self.exit.is_some() => self.begin_sweep(),
            Phase::Stopping { until, note } if *until <= Instant::now() => {
                journal.append(Payload::Note(std::mem::take(note)));
                self.begin_sweep();
            }
            _ => {}
        }
        if !self.advance_sweep(no_children_left) {
            return false;
        }
        self.reap();
        self.stdout.drain(journal);
        self.stderr.drain(journal);
        let exit = self
            .exit
            .take()
            .unwrap_or_else(|| Outcome::Interrupted("the process could not be killed".into()));
        journal.append(Payload::Exited(Exited {
            outcome: Some(exit),
            peak_memory_bytes: self.resources.peak_memory_bytes,
            cpu_ms: self.resources.cpu_ms,
        }));
        true
    }

    fn flush_input(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        let should_close = match write_some(stdin, &mut self.pending_input) {
            Ok(wrote_all) => wrote_all && self.close_after_input,
            Err(_) => true,
        };
        if should_close {
            self.stdin = None;
            self.pending_input = Vec::new();
        }
    }

    fn begin_sweep(&mut self) {
        self.stdin = None;
        let sweep = Sweep::new(self.sweep_method, &self.launch_id, self.spawned);
        self.phase = Phase::Sweeping {
            sweep,
            next_pass: Instant::now(),
        };
    }

    /// Runs a pass of the sweep if one is due. Returns true once the sweep is finished.
    fn advance_sweep(&mut self, no_children_left: bool) -> bool {
        let Phase::Sweeping { sweep, next_pass } = &mut self.phase else {
            return false;
        };
        if no_children_left && self.sweep_method == SweepMethod::Subreaper {
            return true;
        }
        if Instant::now() < *next_pass {
            return false;
        }
        let is_finished = sweep.run_pass();
        *next_pass = Instant::now() + sweep::PASS_INTERVAL;
        is_finished
    }

    /// Reaps the child and any orphans that have exited. Returns true if no child process is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: the structure holds only integers, for which zeros are valid.
            let mut usage = unsafe { std::mem::zeroed() };
            // SAFETY: both pointers are valid. nix has no wrapper that gives the usage.
            let pid = unsafe { libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage) };
            if pid > 0 {
                let used = resources::from_rusage(&usage);
                let peak = &mut self.resources.peak_memory_bytes;
                *peak = used.peak_memory_bytes.max(*peak);
                self.resources.cpu_ms += used.cpu_ms;
            }
            match pid {
                0 => return false,
                ..0 => return true,
                pid if self.spawned.child.is_some_and(|child| child.pid == pid) => {
                    let status = ExitStatus::from_raw(status);
                    self.exit = self
                        .exit
                        .take()
                        .or(status.code().map(Outcome::Code))
                        .or(status.signal().map(Outcome::Signal));
                }
                _orphan => {}
            }
        }
    }
}

impl OutputPipe {
    fn drain(&mut self, journal: &mut Writer) {
        let mut drained = 0;
        while drained < MAX_DRAIN_BYTES {
            match self.read_chunk(journal) {
                0 => break,
                count => drained += count,
            }
        }
    }

    /// Journals the next chunk of output, if there is one, and returns its size.
    fn read_chunk(&mut self, journal: &mut Writer) -> usize {
        let Some(pipe) = &mut self.pipe else { return 0 };
        let mut chunk = [0; CHUNK_BYTES];
        match pipe.read(&mut chunk) {
            Ok(count @ 1..) => {
                journal.append((self.record)(chunk[..count].to_vec()));
                return count;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => self.pipe = None,
        }
        0
    }
}

fn into_nonblocking_file(pipe: impl Into<OwnedFd>) -> File {
    let pipe = pipe.into();
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).expect("an open pipe takes flags");
    pipe.into()
}
