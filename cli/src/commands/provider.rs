//! `belay provider`: work that is paused because a model provider rejects its requests.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::ProviderPauseId;

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{TableRow, local_time, or_empty};

#[derive(clap::Subcommand)]
pub enum ProviderCommand {
    /// List the accounts and runtimes that are paused because their provider rejects requests
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Retry now, for example after logging in again or paying a bill
    Retry {
        /// Pause id, from `belay provider list` [default: all pauses]
        pause: Option<ProviderPauseId>,
    },
}

impl ProviderCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::List(limit) => {
                ctx.print_list::<ListProviderPauses, _>(Paging::default(), limit)
                    .await
            }
            Self::Retry { pause } => retry(ctx, pause).await,
        }
    }
}

async fn retry(ctx: &Context, pause: Option<ProviderPauseId>) -> Result<()> {
    let ids = match pause {
        Some(id) => vec![id],
        None => {
            let pauses = ctx
                .fetch_all::<ListProviderPauses, _>(Paging::default())
                .await?;
            pauses.iter().map(|pause| pause.id).collect()
        }
    };
    for id in &ids {
        ctx.call::<RetryProvider>(ProviderPauseName { pause: *id })
            .await?;
    }
    let message = if ids.is_empty() {
        ProviderPause::EMPTY_MESSAGE
    } else {
        "Trying again."
    };
    ctx.print(&Done {}, |_| message.into());
    Ok(())
}

impl TableRow for ProviderPause {
    const HEADER: &[&str] = &["ID", "PHASE", "NEXT TRY", "AGENTS", "CAUSE"];
    const EMPTY_MESSAGE: &str = "No provider is rejecting requests.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.phase.to_string(),
            or_empty(&self.until.map(local_time)),
            self.agents.join(", "),
            self.summary.clone(),
        ]
    }
}
