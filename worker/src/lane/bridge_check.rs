//! Fails the turn of an agent that never connected to Belay's MCP bridge. ACP does not report
//! whether an MCP server has started, and an adapter reads no files, so the lane checks this.

use std::path::PathBuf;

use belay_protocol::bridge::PENDING_FILE;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Failure, TurnEnded};

use crate::worker_state::run_blocking;

const MESSAGE: &str = "The agent never connected to Belay's MCP server, so the model had none of \
    Belay's tools. Check that the CLI starts the MCP servers that its client lists, and that no \
    setting or policy blocks the server `belay`.";

/// Adds the failure to the end of a turn that would otherwise count as a success.
pub async fn check_turn(payload: &mut Payload, scratch: impl FnOnce() -> PathBuf) {
    let Payload::TurnEnded(TurnEnded {
        failure: failure @ None,
        interrupted: false,
        ..
    }) = payload
    else {
        return;
    };
    let pending_file = scratch().join(PENDING_FILE);
    let metadata = run_blocking(move || pending_file.symlink_metadata()).await;
    if metadata.is_ok_and(|file| file.len() > 0) {
        *failure = Some(Failure {
            class: Class::Workspace.into(),
            message: MESSAGE.into(),
            ..Failure::default()
        });
    }
}
