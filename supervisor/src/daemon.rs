//! Detaches the supervisor from the worker: a new parent, its own process session, and none of the
//! worker's file descriptors.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::ExitCode;

use nix::libc;
use nix::unistd::{self, ForkResult};

/// Signals that the supervisor has started. Until then, the process that started it waits and
/// receives its stderr.
pub struct ReadySignal(PipeWriter);

impl ReadySignal {
    pub fn send(mut self) -> io::Result<()> {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        let log = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open("supervisor.log")?;
        unistd::dup2_stdin(&null)?;
        unistd::dup2_stdout(&null)?;
        unistd::dup2_stderr(&log)?;
        // The waiting process may have been killed, which is no reason to stop.
        let _ = self.0.write_all(b"!");
        Ok(())
    }
}

/// Runs `daemon_main` in a detached process. The calling process learns only whether it became
/// ready.
pub fn detach(daemon_main: impl FnOnce(ReadySignal) -> io::Result<()>) -> io::Result<ExitCode> {
    close_inherited_descriptors()?;
    let (mut ready_reader, ready) = io::pipe()?;
    // SAFETY: `crate::main` is called before any other thread exists.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { .. } => {
            drop(ready);
            Ok(if ready_reader.read_exact(&mut [0]).is_ok() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            })
        }
        ForkResult::Child => {
            drop(ready_reader);
            unistd::setsid()?;
            daemon_main(ReadySignal(ready)).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn close_inherited_descriptors() -> io::Result<()> {
    let open: Vec<i32> = std::fs::read_dir("/dev/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open
        .into_iter()
        .filter(|descriptor| *descriptor > libc::STDERR_FILENO)
    {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
