//! The order of a lane's pending commands: which command waits for which, and which cancels which.

use anyhow::bail;
use belay_protocol::worker::command::Action;
use tokio_util::sync::CancellationToken;

pub struct PendingCommand {
    pub kind: CommandKind,
    pub cancel: CancellationToken,
    pub done: CancellationToken,
}

/// The aspects of a command that affect ordering.
#[derive(PartialEq)]
pub enum CommandKind {
    StartAgent,
    StopAgent,
    Launch(String),
    StopRun(String),
    Other,
}

impl CommandKind {
    pub fn from_action(lane: &str, action: Option<&Action>) -> Self {
        match action {
            Some(Action::StartAgent(_)) => Self::StartAgent,
            Some(Action::StopAgent(_) | Action::StopJob(_)) => Self::StopAgent,
            Some(Action::StartJob(_)) => Self::Launch(lane.to_owned()),
            Some(Action::Launch(launch)) => Self::Launch(launch.run.clone()),
            Some(Action::StopRun(stop)) => Self::StopRun(stop.run.clone()),
            _ => Self::Other,
        }
    }

    pub fn cancels(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::StopAgent, Self::StartAgent | Self::Launch(_)) => true,
            (Self::StopRun(stopped), Self::Launch(run)) => stopped == run,
            _ => false,
        }
    }

    /// Whether this command waits for `earlier`. A stop waits only for the commands that it
    /// cancelled, which may be too far along to abort.
    pub fn waits_for(&self, earlier: &Self) -> bool {
        !matches!(self, Self::StopAgent | Self::StopRun(_)) || self.cancels(earlier)
    }
}

/// Awaits a future that is safe to drop at any point, or fails if the command is cancelled.
pub async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    future: impl Future<Output = T>,
) -> anyhow::Result<T> {
    match cancel.run_until_cancelled(future).await {
        Some(value) => Ok(value),
        None => bail!("it was stopped before it started"),
    }
}
