//! The commands that a lane has taken on: which waits for which, and which cancels which.

use anyhow::bail;
use belay_protocol::worker::command::Action;
use tokio_util::sync::CancellationToken;

pub struct Pending {
    pub aim: Aim,
    pub cancel: CancellationToken,
    pub done: CancellationToken,
}

/// What a command is, as far as order goes.
#[derive(PartialEq)]
pub enum Aim {
    StartAgent,
    StopAgent,
    Launch(String),
    StopRun(String),
    Other,
}

impl Aim {
    pub fn of(lane: &str, action: Option<&Action>) -> Self {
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

    /// A stop waits only for what it has cancelled, which may be past the point of no return.
    pub fn follows(&self, earlier: &Self) -> bool {
        !matches!(self, Self::StopAgent | Self::StopRun(_)) || self.cancels(earlier)
    }
}

/// Waits for something that can be given up at any point.
pub async fn unless_stopped<T>(cancel: &CancellationToken, wait: impl Future<Output = T>) -> anyhow::Result<T> {
    match cancel.run_until_cancelled(wait).await {
        Some(value) => Ok(value),
        None => bail!("it was stopped before it started"),
    }
}
