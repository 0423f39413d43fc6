//! Tunnels: a command, a terminal or a TCP connection in a task's folder, on whichever worker.
//!
//! An operation opens a tunnel, and a WebSocket at [`TUNNEL_ROUTE`] carries it. Binary messages are
//! its bytes, and those from the server start with a [`TunnelChannel`]. Text messages are
//! [`TunnelControl`] and [`TunnelNotice`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::errors::Code;
use crate::ids::TunnelId;

operations! {
    /// Opens a tunnel to a command, a shell or a port in a task's folder. Nothing runs until the
    /// same token connects a WebSocket to `/api/v1/tunnels/{id}`, within 30 seconds.
    OpenTunnel "open_tunnel": Post "/tasks/{task}/tunnels" (NewTunnel) -> Tunnel, for People;
}

/// The WebSocket of a tunnel, relative to the API's prefix.
pub const TUNNEL_ROUTE: &str = "/tunnels/{tunnel}";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTunnel {
    /// The task's key, such as `T12`.
    pub task: String,
    /// A program and its arguments. Without this and `port`, the tunnel leads to a shell.
    #[serde(default)]
    pub command: Vec<String>,
    /// Runs the command or the shell in a terminal of this size.
    pub terminal: Option<TerminalSize>,
    /// Keeps the terminal for 30 minutes after its WebSocket closes, so that another can connect.
    #[serde(default)]
    pub resumable: bool,
    /// A TCP port to connect to.
    pub port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tunnel {
    pub id: TunnelId,
    pub worker: String,
    /// The host name of the worker's machine.
    pub hostname: String,
    pub sandboxed: bool,
}

/// Where a task's work is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TaskLocation {
    /// The worker on which an agent last worked on the task.
    pub worker: Option<String>,
    /// The path of the task's folder on that worker. Null once it has been removed.
    pub folder: Option<String>,
    /// Whether the caller has the right to open a tunnel to the folder.
    #[serde(default)]
    pub can_open_tunnel: bool,
}

/// The first byte of a binary message from the server.
pub struct TunnelChannel;

impl TunnelChannel {
    /// A terminal's latest output from before this WebSocket connected.
    pub const REPLAY: u8 = 0;
    /// Stdout, a terminal's output, or the bytes of a connection.
    pub const DATA: u8 = 1;
    pub const STDERR: u8 = 2;
}

/// A text message from the client.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TunnelControl {
    /// There is no more input.
    Eof,
    Resize(TerminalSize),
    /// Holds the output back. A browser has no other way to slow it down.
    Pause,
    Resume,
    /// Ends the tunnel, even a resumable one.
    Close,
}

/// A text message from the server.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TunnelNotice {
    /// The other end of a connection sends no more.
    Eof,
    /// The last message, if the process has exited or the connection has closed.
    End {
        exit_code: Option<i32>,
        /// What explains the exit code, such as a missing program.
        detail: Option<String>,
    },
    /// The last message otherwise.
    Error { code: Code, detail: String },
}

impl From<TerminalSize> for crate::worker::TerminalSize {
    fn from(size: TerminalSize) -> Self {
        Self {
            columns: size.columns.into(),
            rows: size.rows.into(),
        }
    }
}
