//! `belay login`, `logout` and `whoami`

use anyhow::{Result, ensure};
use belay_protocol::api::{GetMe, Me, Nothing, PasswordSignIn, SignIn};
use belay_protocol::tokens::Fingerprint;
use serde_json::json;

use super::account::ask_hidden;
use super::session::Session;
use crate::client::{Client, Credentials};
use crate::local::inside_run;

#[derive(clap::Args)]
#[command(after_help = "It asks for the token or the password, or reads it from standard input.")]
pub struct Login {
    /// Such as https://belay.example.com:7420
    url: String,
    /// The fingerprint of the server's self-made certificate, which it prints on starting
    #[arg(long, env = "BELAY_FINGERPRINT")]
    fingerprint: Option<Fingerprint>,
    /// Sign in with this name and its password, in place of a token
    #[arg(long)]
    name: Option<String>,
    /// [default: your first]
    #[arg(long, visible_alias = "org", requires = "name")]
    organization: Option<String>,
}

impl Login {
    pub async fn run(self, session: &Session) -> Result<()> {
        refuse_inside_run()?;
        let mut credentials = Credentials {
            url: self.url.trim_end_matches('/').to_owned(),
            token: String::new(),
            fingerprint: self.fingerprint.map(|fingerprint| fingerprint.to_string()),
        };
        credentials.token = match self.name {
            None => ask_hidden("token")?.trim().to_owned(),
            Some(name) => {
                let (password, token_name) = (ask_hidden("password")?, Some("belay login".to_owned()));
                let sign_in = PasswordSignIn { name, password, organization: self.organization, token_name };
                Client::new(&credentials)?.call::<SignIn>(sign_in).await?.token.unwrap_or_default()
            }
        };
        let me = Client::new(&credentials)?.call::<GetMe>(Nothing {}).await?;
        credentials.save()?;
        session.print(&me, |me| introduce(me, &credentials.url));
        Ok(())
    }
}

pub fn logout(session: &Session) -> Result<()> {
    refuse_inside_run()?;
    let forgotten = Credentials::forget()?;
    let text = if forgotten { "The login is forgotten. Its token still works." } else { "No login was saved." };
    session.print(&json!({ "forgotten": forgotten }), |_| text.to_owned());
    Ok(())
}

pub async fn whoami(session: &Session) -> Result<()> {
    let url = session.client()?.url();
    session.show::<GetMe>(Nothing {}, |me| introduce(me, url)).await
}

fn refuse_inside_run() -> Result<()> {
    ensure!(!inside_run(), "An agent's run cannot change a person's login.");
    Ok(())
}

fn introduce(me: &Me, url: &str) -> String {
    let role = me.actor.role.map_or(me.actor.kind.as_str(), |role| role.as_str());
    format!("You are {} ({role}) in the organization {}, at {url}.", me.actor.name, me.organization)
}
