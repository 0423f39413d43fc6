//! Relays between a tunnel and a process, which has pipes or a terminal.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use belay_protocol::worker::tunnel_frame::Frame;
use belay_protocol::worker::{TunnelEnd, TunnelProcess};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use super::channel::{Input, Output, closed_error, read_chunk};
use super::helper::Helper;
use crate::sandbox::terminal;
use crate::workspaces::tunnel_helper::{Exit, ProcessSpec, Reply};

/// What a shell reports for a program that it cannot find.
const NOT_STARTED_EXIT_CODE: i32 = 127;
/// A background process may keep the output open after the command has exited. It is read for this
/// long, and then only what is there already.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);
/// More than a pipe can hold.
const MAX_BYTES_AFTER_EXIT: usize = 2 << 20;
const CTRL_D: u8 = 4;

struct Stdio {
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
    /// A terminal has none.
    stderr: Option<pipe::Receiver>,
}

pub async fn relay(
    helper: &Arc<Helper>,
    process: &TunnelProcess,
    input: &mut Input,
    output: &Output,
) -> anyhow::Result<TunnelEnd> {
    let spec = ProcessSpec {
        command: process.command.clone(),
        terminal: process.terminal.map(|size| (size.columns, size.rows)),
        variables: process.variables.clone(),
    };
    let (socket, stdio) = match helper.spawn(spec).await? {
        (Reply::Started, descriptors) => unpack(descriptors)?,
        (Reply::HelperFailed(problem), _) => bail!(problem),
        (Reply::ProgramFailed(problem), _) => {
            return Ok(TunnelEnd {
                exit_code: Some(NOT_STARTED_EXIT_CODE),
                problem: Some(problem),
            });
        }
    };

    let exited = CancellationToken::new();
    let finish = async {
        tokio::try_join!(
            wait_for_exit(socket, &exited),
            send_output(Some(stdio.stdout), Frame::Data, &exited, output),
            send_output(stdio.stderr, Frame::Stderr, &exited, output),
        )
    };
    let (exit, (), ()) = tokio::select! {
        finished = finish => finished?,
        () = receive_input(input, stdio.stdin, process.terminal.is_some()) => return Err(closed_error()),
    };
    Ok(TunnelEnd {
        exit_code: Some(exit.code),
        problem: exit.limit,
    })
}

fn unpack(descriptors: Vec<OwnedFd>) -> io::Result<(UnixStream, Stdio)> {
    for descriptor in &descriptors {
        fcntl(descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    let mut descriptors = descriptors.into_iter();
    let (Some(socket), Some(stdin)) = (descriptors.next(), descriptors.next()) else {
        return Err(io::Error::other(
            "the tunnel helper sent too few descriptors",
        ));
    };
    let stdout = descriptors.next().map_or_else(|| stdin.try_clone(), Ok)?;
    let stderr = descriptors.next();
    let stdio = Stdio {
        stdin: pipe::Sender::from_owned_fd_unchecked(stdin)?,
        stdout: pipe::Receiver::from_owned_fd_unchecked(stdout)?,
        stderr: stderr
            .map(pipe::Receiver::from_owned_fd_unchecked)
            .transpose()?,
    };
    Ok((UnixStream::from_std(socket.into())?, stdio))
}

async fn wait_for_exit(mut socket: UnixStream, exited: &CancellationToken) -> anyhow::Result<Exit> {
    let mut json = Vec::new();
    socket.read_to_end(&mut json).await?;
    exited.cancel();
    serde_json::from_slice(&json)
        .ok()
        .context("The worker's tunnel helper has ended.")
}

async fn send_output(
    source: Option<pipe::Receiver>,
    to_frame: fn(Vec<u8>) -> Frame,
    exited: &CancellationToken,
    output: &Output,
) -> anyhow::Result<()> {
    let Some(mut source) = source else {
        return Ok(());
    };
    let mut grace = std::pin::pin!(async {
        exited.cancelled().await;
        tokio::time::sleep(OUTPUT_GRACE).await;
    });
    let mut bytes_after_exit = 0;
    while bytes_after_exit < MAX_BYTES_AFTER_EXIT {
        let chunk = tokio::select! {
            biased;
            // A terminal ends with an error.
            chunk = read_chunk(&mut source) => chunk.unwrap_or_default(),
            () = &mut grace => break,
        };
        if chunk.is_empty() {
            break;
        }
        if exited.is_cancelled() {
            bytes_after_exit += chunk.len();
        }
        output.send(to_frame(chunk)).await?;
    }
    Ok(())
}

/// Returns when the tunnel closes. Input that the process no longer takes is dropped.
async fn receive_input(input: &mut Input, mut stdin: pipe::Sender, is_terminal: bool) {
    while let Some(frame) = input.next().await {
        let _ = match frame {
            Frame::Data(bytes) => stdin.write_all(&bytes).await,
            Frame::Resize(size) => terminal::resize(stdin.as_fd(), size.columns, size.rows),
            Frame::Eof(_) if is_terminal => stdin.write_all(&[CTRL_D]).await,
            Frame::Eof(_) => break,
            _ => Ok(()),
        };
    }
    drop(stdin);
    while input.next().await.is_some() {}
}
