//! `belay sandbox init`, the first process of a sandbox. It starts commands for the helper on its
//! stdin, reaps orphans and enforces the limits. When the helper exits, so does this process, and
//! Linux then kills all the others.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use belay_supervisor::Signals;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::control::{self, CommandSpec, Reply, Request};
use super::limits::{self, Monitor};
use super::{ports, terminal};

pub const ACTION: &str = "init";
pub const UNCONFINED_ACTION: &str = "init-unconfined";

/// How often memory and processes are counted.
const MONITOR_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Init {
    /// For each command that runs, the pipe that gets its exit status.
    status_pipes: HashMap<i32, File>,
    monitor: Monitor,
}

pub fn run() -> anyhow::Result<()> {
    protect_self()?;
    serve_helper()
}

/// The same outside a sandbox, where the kernel does not end the other processes.
pub fn run_unconfined() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    let served = serve_helper();
    belay_supervisor::kill_descendants();
    served
}

fn serve_helper() -> anyhow::Result<()> {
    let helper = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut signals = Signals::install()?;
    let mut init = Init::default();
    let mut next_check = Instant::now() + MONITOR_INTERVAL;
    loop {
        let mut polled =
            [helper.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let timeout =
            next_check.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
        match poll(&mut polled, PollTimeout::try_from(timeout)?) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let has_request = polled[0].any() == Some(true);
        // A stop reaches each process by itself, and they get their time to exit.
        signals.take_termination_request();
        init.reap(libc::WNOHANG);

        if Instant::now() >= next_check {
            if init.monitor.is_over_limit() {
                init.kill_all();
            }
            next_check = Instant::now() + MONITOR_INTERVAL;
        }
        if has_request {
            match init.serve(&helper) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                served => served?,
            }
        }
    }
}

/// The other processes have the same user, and must not reach this one's memory or descriptors.
fn protect_self() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        // Inherited. If the machine runs out of memory, a sandbox goes before a supervisor.
        std::fs::write("/proc/self/oom_score_adj", "500").ok();
        nix::sys::prctl::set_dumpable(false)?;
    }
    Ok(())
}

impl Init {
    fn serve(&mut self, helper: &UnixStream) -> io::Result<()> {
        let (request, descriptors) = control::receive(helper)?;
        match self.handle(request, descriptors) {
            Ok((reply, opened)) => {
                let opened: Vec<_> = opened.iter().map(AsFd::as_fd).collect();
                control::send(helper, &Ok::<_, String>(reply), &opened)
            }
            Err(error) => control::send(helper, &Err::<Reply, _>(format!("{error:#}")), &[]),
        }
    }

    fn handle(
        &mut self,
        request: Request,
        descriptors: Vec<OwnedFd>,
    ) -> anyhow::Result<(Reply, Vec<OwnedFd>)> {
        let reply = match request {
            Request::Configure(limits) => {
                self.monitor.limits = Some(limits);
                Reply::Done
            }
            Request::Listen(port) => {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                    .with_context(|| format!("cannot listen on port {port}"))?;
                return Ok((Reply::Done, vec![listener.into()]));
            }
            Request::OpenSockets => return Ok((Reply::Done, ports::open_sockets()?)),
            Request::OpenTerminal => return Ok((Reply::Done, terminal::open()?.into())),
            Request::Spawn(spec) => Reply::Spawned(self.spawn(spec, descriptors)?),
            Request::SignalGroup { leader, signal } => {
                killpg(Pid::from_raw(leader), Signal::try_from(signal)?)?;
                Reply::Done
            }
            Request::Measure => Reply::Measured(self.monitor.take_usage()),
            Request::KillAll => {
                self.kill_all();
                Reply::Measured(self.monitor.take_usage())
            }
        };
        Ok((reply, Vec::new()))
    }

    fn spawn(&mut self, spec: CommandSpec, descriptors: Vec<OwnedFd>) -> anyhow::Result<i32> {
        let mut descriptors = descriptors.into_iter();
        let mut next = || descriptors.next().context("a descriptor is missing");
        let status_pipe = next()?;
        let mut command = Command::from(spec);
        let stdin = next()?;
        if stdin.is_terminal() {
            terminal::start_session(&mut command);
        } else {
            command.process_group(0);
        }
        command.stdin(stdin).stdout(next()?).stderr(next()?);
        if let Ok(cgroup) = next() {
            let join = move || Ok(nix::unistd::write(&cgroup, b"0").map(drop)?);
            // SAFETY: between the fork and the exec, `join` makes only one system call.
            unsafe { command.pre_exec(join) };
        }
        let pid = command.spawn()?.id().cast_signed();
        self.status_pipes.insert(pid, status_pipe.into());
        Ok(pid)
    }

    fn kill_all(&mut self) {
        // Anywhere else, this would signal processes outside the sandbox.
        if limits::has_own_processes() {
            let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
            self.reap(0);
        }
    }

    fn reap(&mut self, options: libc::c_int) {
        let mut status = 0;
        // SAFETY: `status` is valid. nix's wrapper would lose an exit by a real-time signal.
        while let pid @ 1.. = unsafe { libc::waitpid(-1, &mut status, options) } {
            if let Some(mut pipe) = self.status_pipes.remove(&pid) {
                let _ = pipe.write_all(&status.to_le_bytes());
            }
        }
    }
}
