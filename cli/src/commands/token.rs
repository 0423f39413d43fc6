//! `belay token`: personal API tokens.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::TokenId;
use belay_protocol::time::Time;

use crate::args::ListLimit;
use crate::args::parsers::duration_seconds;
use crate::context::Context;
use crate::output::{TableRow, time_ago};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Create a personal token and print it
    Create {
        /// Name that says what the token is for
        name: String,
        /// How long the token is valid, such as 12h or 90d [default: no expiry]
        #[arg(long, value_parser = duration_seconds, value_name = "SPAN")]
        expires_in: Option<u32>,
    },
    /// List your tokens
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Revoke a token
    Revoke {
        /// Token id, from `belay token list`
        id: TokenId,
    },
}

impl TokenCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create { name, expires_in } => {
                let input = NewToken {
                    name,
                    ttl_seconds: expires_in,
                };
                ctx.call_and_print::<CreateToken>(input, |created| created.token.clone())
                    .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListTokens, _>(Paging::default(), limit)
                    .await
            }
            Self::Revoke { id } => {
                let input = TokenRef { token: id };
                ctx.call_and_print::<RevokeToken>(input, |_| "Revoked the token.".into())
                    .await
            }
        }
    }
}

impl TableRow for PersonalToken {
    const HEADER: &[&str] = &["ID", "NAME", "MADE", "EXPIRES"];
    const EMPTY_MESSAGE: &str = "No tokens. Create one with `belay token create NAME`.";

    fn cells(&self) -> Vec<String> {
        let name = if self.current {
            format!("{} (this one)", self.name)
        } else {
            self.name.clone()
        };
        let expires = match self.expires_at {
            Some(time) if time <= Time::now() => "expired".to_owned(),
            Some(time) => time.to_string(),
            None => "never".to_owned(),
        };
        vec![
            self.id.to_string(),
            name,
            time_ago(self.created_at),
            expires,
        ]
    }
}
