//! `belay secret`: the caller's stored secrets.

use std::io::IsTerminal;

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::ListLimit;
use crate::args::parsers::read_stdin;
use crate::context::Context;
use crate::output::{TableRow, time_ago};

#[derive(clap::Subcommand)]
pub enum SecretCommand {
    /// Store or replace a secret; prompts for the value, or reads it from standard input
    Set {
        /// Secret name
        name: String,
    },
    /// List your secrets, without their values
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Delete a secret that no agent uses
    Delete {
        /// Secret name
        name: String,
    },
}

impl SecretCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Set { name } => {
                let input = SecretValue {
                    secret: name,
                    value: read_value()?,
                };
                ctx.call_and_print::<SetSecret>(input, |secret| format!("{} is set.", secret.name))
                    .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListSecrets, _>(Paging::default(), limit)
                    .await
            }
            Self::Delete { name } => {
                let message = format!("Deleted {name}.");
                ctx.call_and_print::<DeleteSecret>(SecretName { secret: name }, |_| message)
                    .await
            }
        }
    }
}

/// Piped input is read to its end, because a secret may have several lines.
fn read_value() -> std::io::Result<String> {
    if std::io::stdin().is_terminal() {
        rpassword::prompt_password("Enter the secret's value (input is hidden): ")
    } else {
        read_stdin()
    }
}

impl TableRow for Secret {
    const HEADER: &[&str] = &["NAME", "AGENTS", "SET", "LAST USED"];
    const EMPTY_MESSAGE: &str = "No secrets. Store one with `belay secret set NAME`.";

    fn cells(&self) -> Vec<String> {
        let last_used = self
            .last_used_at
            .map_or_else(|| "never".to_owned(), time_ago);
        vec![
            self.name.clone(),
            self.agents.join(", "),
            time_ago(self.updated_at),
            last_used,
        ]
    }
}
