//! `belay token`, `password`, `organization`, `sign-in` and `recover`

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use belay_protocol::api::*;
use belay_protocol::ids::TokenId;
use belay_protocol::time::Time;
use belay_server::operator::{self, Entry};
use serde_json::json;

use super::session::{Amount, Session};
use super::usage::Usage;
use crate::output::{Row, ago, table};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a personal token, and print it
    Create {
        /// What it is for
        name: String,
        /// Such as 12h or 90d [default: never]
        #[arg(long, value_parser = seconds, value_name = "SPAN")]
        expires_in: Option<u32>,
    },
    /// List your tokens
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Revoke a token
    Revoke { id: TokenId },
}

impl TokenCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { name, expires_in } => {
                session.show::<CreateToken>(NewToken { name, ttl_seconds: expires_in }, |it| it.token.clone()).await
            }
            Self::List(amount) => session.list::<ListTokens, _>(Paging::default(), amount).await,
            Self::Revoke { id } => {
                session.show::<RevokeToken>(TokenRef { token: id }, |_| "It is revoked.".into()).await
            }
        }
    }
}

impl Row for PersonalToken {
    const HEADER: &[&str] = &["ID", "NAME", "MADE", "EXPIRES"];
    const NONE: &str = "No tokens. `belay token create NAME` makes one.";

    fn cells(&self) -> Vec<String> {
        let name = if self.current { format!("{} (this one)", self.name) } else { self.name.clone() };
        let expires = match self.expires_at {
            Some(at) if at <= Time::now() => "expired".to_owned(),
            Some(at) => at.to_string(),
            None => "never".to_owned(),
        };
        vec![self.id.to_string(), name, ago(self.created_at), expires]
    }
}

/// The parser of a span such as `30m`, `12h` or `7d`.
pub fn seconds(text: &str) -> Result<u32, String> {
    let span = text
        .parse::<jiff::Span>()
        .ok()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_secs().try_into().ok());
    span.ok_or_else(|| "expected a span of weeks, days, hours, minutes or seconds, such as 7d or 12h".to_owned())
}

#[derive(clap::Subcommand)]
pub enum OrganizationCommand {
    /// Create an organization that you own, and print a token for it
    Create { name: String },
    /// Show the organization that your token belongs to
    Show,
}

impl OrganizationCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { name } => {
                session.show::<CreateOrganization>(NewOrganization { name }, |it| it.token.clone()).await
            }
            Self::Show => {
                let row = |it: &Membership| vec![it.name.clone(), it.role.to_string()];
                let text = |it: &Account| table(&["NAME", "YOUR ROLE"], it.organizations.iter().map(row));
                session.show::<GetAccount>(Nothing {}, text).await
            }
        }
    }
}

/// Asks at the terminal without showing the answer, or else takes the next line of standard input.
pub fn ask_hidden(what: &str) -> Result<String> {
    let answer = match std::io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("Your {what} (it stays hidden): "))?,
        false => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
    };
    ensure!(!answer.trim().is_empty(), Usage(format!("No {what} was given. Type it, or pipe it in.")));
    Ok(answer)
}

pub async fn set_password(session: &Session) -> Result<()> {
    let account = session.call::<GetAccount>(Nothing {}).await?;
    let current_password = account.has_password.then(|| ask_hidden("current password")).transpose()?;
    let password = ask_hidden("new password")?;
    if std::io::stdin().is_terminal() {
        ensure!(ask_hidden("new password again")? == password, "The two passwords differ.");
    }
    let done = |_: &Done| format!("You can now sign in as {} with that password.", account.name);
    session.show::<SetPassword>(NewPassword { password, current_password }, done).await
}

#[derive(clap::Args)]
pub struct Whom {
    /// The person [default: the oldest owner]
    name: Option<String>,
    /// [default: their first]
    #[arg(long, visible_alias = "org")]
    organization: Option<String>,
}

impl Whom {
    fn into_person(self) -> operator::Whom {
        operator::Whom { name: self.name, organization: self.organization }
    }

    pub async fn sign_in(self, session: &Session) -> Result<()> {
        print_link(session, &operator::sign_in_link(&session.data_dir.path()?, self.into_person()).await?)
    }

    pub async fn recover(self, session: &Session) -> Result<()> {
        let entry = operator::recover(&session.data_dir.path()?, self.into_person()).await?;
        note!("The password of {} is forgotten. They can choose a new one after signing in with the link.", entry.name);
        if entry.owner_token_renewed {
            note!("owner.token holds a new token of theirs, and the old one is revoked.");
        }
        print_link(session, &entry)
    }
}

fn print_link(session: &Session, entry: &Entry) -> Result<()> {
    let url = session.data_dir.server()?.map(|server| server.public_url.unwrap_or(server.url));
    if url.is_none() {
        note!("The server is not running. Start it, and put its address in front of this path.");
    }
    let link = format!("{}{}", url.unwrap_or_default(), entry.link);
    session.print(&json!({ "name": entry.name, "organization": entry.organization, "link": link }), |_| link.clone());
    Ok(())
}
