//! `belay secret`

use std::io::IsTerminal;

use anyhow::Result;
use belay_protocol::api::*;

use super::session::{Amount, Session, text_or_stdin};
use crate::output::{Row, ago};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store or replace a secret; it asks for the value, or reads standard input
    Set { name: String },
    /// List your secrets, without their values
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Delete a secret that no agent refers to
    Delete { name: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Set { name } => {
                let value = match std::io::stdin().is_terminal() {
                    true => rpassword::prompt_password("Its value (it stays hidden): ")?,
                    false => text_or_stdin("-")?,
                };
                session
                    .show::<SetSecret>(SecretValue { secret: name, value }, |it| format!("{} is set.", it.name))
                    .await
            }
            Self::List(amount) => session.list::<ListSecrets, _>(Paging::default(), amount).await,
            Self::Delete { name } => {
                let text = format!("{name} is deleted.");
                session.show::<DeleteSecret>(SecretName { secret: name }, |_| text).await
            }
        }
    }
}

impl Row for Secret {
    const HEADER: &[&str] = &["NAME", "AGENTS", "SET", "LAST USED"];
    const NONE: &str = "No secrets. `belay secret set NAME` stores one.";

    fn cells(&self) -> Vec<String> {
        let used = self.last_used_at.map_or_else(|| "never".to_owned(), ago);
        vec![self.name.clone(), self.agents.join(", "), ago(self.updated_at), used]
    }
}
