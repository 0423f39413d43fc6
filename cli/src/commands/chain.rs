//! `belay chain`: continues or ends a chain of agents waking each other, after it has exhausted
//! its wake budget.

use anyhow::Result;
use belay_protocol::api::{EndWakeBudget, RenewWakeBudget, WakeBudgetName};
use belay_protocol::ids::WakeBudgetId;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum ChainCommand {
    /// Renew a chain's exhausted wake budget, and wake the agents that were held back
    Continue {
        /// Chain id, from `belay inbox`
        chain: WakeBudgetId,
    },
    /// End a chain whose wake budget is exhausted, without waking the agents that were held back
    End {
        /// Chain id, from `belay inbox`
        chain: WakeBudgetId,
    },
}

impl ChainCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Continue { chain } => {
                let message = "Renewed the chain's wake budget.";
                ctx.call_and_print::<RenewWakeBudget>(WakeBudgetName { chain }, |_| message.into())
                    .await
            }
            Self::End { chain } => {
                let message = "Ended the chain.";
                ctx.call_and_print::<EndWakeBudget>(WakeBudgetName { chain }, |_| message.into())
                    .await
            }
        }
    }
}
