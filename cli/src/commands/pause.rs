//! `belay pause`: pauses all agents in the organization.

use anyhow::Result;
use belay_protocol::api::{NewPause, PauseOrganization};

use crate::context::Context;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// Why the agents are paused
    #[arg(long, short)]
    reason: Option<String>,
    /// Let runs in progress finish; by default, they are stopped and resume later
    #[arg(long)]
    let_finish: bool,
}

impl PauseArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let input = NewPause {
            reason: self.reason,
            let_finish: Some(self.let_finish),
        };
        let message = "All agents are paused. Run `belay resume` to continue.";
        ctx.call_and_print::<PauseOrganization>(input, |_| message.into())
            .await
    }
}
