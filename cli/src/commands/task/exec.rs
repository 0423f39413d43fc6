//! `belay task exec` and `belay task shell`: a process in a task's folder, with this process's
//! stdin, stdout, stderr and exit code.

use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;

use anyhow::{Context as _, Result};
use belay_protocol::api::{NewTunnel, TerminalSize};
use futures_util::stream;
use tokio::signal::unix::{SignalKind, signal};

use crate::client::tunnel::{TunnelClient, TunnelConnection, TunnelEnd};
use crate::context::Context;

const DEFAULT_SIZE: TerminalSize = TerminalSize {
    columns: 80,
    rows: 24,
};
/// What a shell reports for a process that SIGPIPE has ended.
const BROKEN_PIPE_EXIT_CODE: i32 = 141;
/// The same for SIGTERM.
const TERMINATED_EXIT_CODE: i32 = 143;

#[derive(clap::Args)]
pub struct ExecArgs {
    /// Task key, such as T12
    task: String,
    /// Run the command in a terminal, as an editor needs
    #[arg(long, short)]
    tty: bool,
    /// Program and its arguments, after `--`; no shell interprets them
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct ShellArgs {
    /// Task key, such as T12
    task: String,
    /// Use a terminal even if standard input is not one
    #[arg(long, short)]
    tty: bool,
}

impl ShellArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let args = ExecArgs {
            task: self.task,
            tty: self.tty || io::stdin().is_terminal(),
            command: Vec::new(),
        };
        args.run(ctx).await
    }
}

impl ExecArgs {
    /// Returns only if the tunnel fails.
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let client = TunnelClient::new(ctx.client()?)?;
        let input = NewTunnel {
            task: self.task,
            command: self.command,
            terminal: self.tty.then(terminal_size),
            ..NewTunnel::default()
        };
        let connection = client.connect(&client.open(input).await?).await?;
        let is_broken_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
        let end = match relay(connection, self.tty).await {
            Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => {
                std::process::exit(BROKEN_PIPE_EXIT_CODE)
            }
            ended => ended?,
        };
        if let Some(detail) = end.detail {
            errln!("error: {detail}");
        }
        std::process::exit(end.exit_code.unwrap_or(1))
    }
}

/// The output is the process's own, so it is not escaped.
async fn relay(connection: TunnelConnection, has_terminal: bool) -> Result<TunnelEnd> {
    let mut resizes = signal(SignalKind::window_change())?;
    let sizes = stream::poll_fn(|cx| resizes.poll_recv(cx).map(|_| Some(terminal_size())));
    let mut terminations = signal(SignalKind::terminate())?;
    let mut raw_mode = None;
    if has_terminal && io::stdin().is_terminal() {
        raw_mode = Some(RawMode::enable()?);
    }
    let output = unbuffered(io::stdout())?;
    let errors = unbuffered(io::stderr())?;
    let ended = tokio::select! {
        ended = connection.relay(tokio::io::stdin(), sizes, output, errors) => ended,
        _ = terminations.recv() => Ok(TunnelEnd { exit_code: Some(TERMINATED_EXIT_CODE), detail: None }),
    };
    drop(raw_mode);
    ended
}

fn unbuffered(stream: impl AsFd) -> io::Result<tokio::fs::File> {
    Ok(std::fs::File::from(stream.as_fd().try_clone_to_owned()?).into())
}

fn terminal_size() -> TerminalSize {
    match crossterm::terminal::window_size() {
        Ok(size) if size.columns > 0 && size.rows > 0 => TerminalSize {
            columns: size.columns,
            rows: size.rows,
        },
        _ => DEFAULT_SIZE,
    }
}

/// While it exists, every key goes to the remote terminal, Ctrl-C included.
struct RawMode;

impl RawMode {
    fn enable() -> Result<Self> {
        crossterm::terminal::enable_raw_mode().context("cannot set up this terminal")?;
        Ok(Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = crossterm::terminal::disable_raw_mode();
    }
}
