//! `belay chain`: continues or ends a chain of agents waking each other, after it has exhausted
//! its wake budget.

use anyhow::Result;
use belay_protocol::api::{ChainName, ContinueChain, EndChain};
use belay_protocol::ids::ChainId;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum ChainCommand {
    /// Renew a chain's exhausted wake budget, and wake the agents that were held back
    Continue {
        /// Chain id, from `belay inbox`
        chain: ChainId,
    },
    /// End a chain whose wake budget is exhausted, without waking the agents that were held back
    End {
        /// Chain id, from `belay inbox`
        chain: ChainId,
    },
}

impl ChainCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Continue { chain } => {
                let message = "Renewed the chain's wake budget.";
                ctx.call_and_print::<ContinueChain>(ChainName { chain }, |_| message.into())
                    .await
            }
            Self::End { chain } => {
                let message = "Ended the chain.";
                ctx.call_and_print::<EndChain>(ChainName { chain }, |_| message.into())
                    .await
            }
        }
    }
}
