//! The messages between a helper and the first process of its sandbox, on a Unix socket. Each is a
//! length of four bytes, which carries any file descriptors, and then JSON.

use std::ffi::OsString;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::limits::{Limits, Usage};

const MAX_DESCRIPTORS: usize = 5;
/// More than a system allows for a command's arguments and environment, as JSON.
const MAX_MESSAGE_BYTES: u32 = 64 << 20;

/// Each request gets one `Result<Reply, String>`.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Configure(Limits),
    /// Binds this loopback port. The reply carries the socket.
    Listen(u16),
    /// The reply carries unconnected TCP sockets of the sandbox's network: for IPv4, and for IPv6
    /// if there is any.
    OpenSockets,
    /// The reply carries the master and the slave of a new terminal.
    OpenTerminal,
    /// Carries a pipe for the exit status, then stdin, stdout and stderr, and then perhaps the
    /// `cgroup.procs` file of a cgroup to join. If stdin is a terminal, it becomes the command's
    /// controlling terminal.
    Spawn(CommandSpec),
    SignalGroup {
        leader: i32,
        signal: i32,
    },
    Measure,
    /// Kills every other process, and then measures.
    KillAll,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    Spawned(i32),
    Measured(Usage),
}

#[derive(Serialize, Deserialize)]
pub struct CommandSpec {
    program: OsString,
    arguments: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    folder: OsString,
}

impl From<&Command> for CommandSpec {
    /// The command's own variables are its whole environment.
    fn from(command: &Command) -> Self {
        let env = command.get_envs();
        let env = env.filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        Self {
            program: command.get_program().to_owned(),
            arguments: command.get_args().map(ToOwned::to_owned).collect(),
            env: env.collect(),
            folder: command.get_current_dir().map_or("/".into(), Into::into),
        }
    }
}

impl From<CommandSpec> for Command {
    fn from(spec: CommandSpec) -> Self {
        let mut command = Self::new(spec.program);
        command
            .args(spec.arguments)
            .env_clear()
            .envs(spec.env)
            .current_dir(spec.folder);
        command
    }
}

pub fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    descriptors: &[BorrowedFd],
) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = (json.len() as u32).to_le_bytes();
    let descriptors: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = (!descriptors.is_empty()).then_some(ControlMessage::ScmRights(&descriptors));
    let data = [IoSlice::new(&length)];
    sendmsg::<()>(
        socket.as_raw_fd(),
        &data,
        rights.as_slice(),
        MsgFlags::empty(),
        None,
    )?;
    socket.write_all(&json)
}

/// Fails with `UnexpectedEof` once the other side has exited.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = nix::cmsg_space!([RawFd; MAX_DESCRIPTORS]);
    let mut data = [IoSliceMut::new(&mut length)];
    let header = recvmsg::<()>(
        socket.as_raw_fd(),
        &mut data,
        Some(&mut space),
        MsgFlags::empty(),
    )?;
    let received = header.bytes;
    let mut descriptors = Vec::new();
    for message in header.cmsgs()? {
        if let ControlMessageOwned::ScmRights(numbers) = message {
            for number in numbers {
                // SAFETY: the kernel has just opened it for this process.
                let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
                fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
                descriptors.push(descriptor);
            }
        }
    }
    socket.read_exact(&mut length[received..])?;
    let length = u32::from_le_bytes(length);
    if length > MAX_MESSAGE_BYTES {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut json = vec![0; length as usize];
    socket.read_exact(&mut json)?;
    Ok((serde_json::from_slice(&json)?, descriptors))
}
