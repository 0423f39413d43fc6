//! `belay login`: verifies a token or password, and saves the login.

use anyhow::{Result, ensure};
use belay_protocol::api::{GetMe, NoInput, PasswordSignIn, SignIn};
use belay_protocol::tokens::Fingerprint;

use crate::client::{Client, Credentials};
use crate::context::Context;
use crate::local::{is_inside_run, prompt_secret};
use crate::render;

#[derive(clap::Args)]
#[command(after_help = "Prompts for the token or password, or reads it from standard input.")]
pub struct LoginArgs {
    /// The server's address, such as https://belay.example.com:7420
    url: String,
    /// Fingerprint of the server's self-signed certificate, which the server prints at startup
    #[arg(long, env = "BELAY_FINGERPRINT")]
    fingerprint: Option<Fingerprint>,
    /// Sign in with this user name and a password instead of a token
    #[arg(long)]
    name: Option<String>,
    /// Organization to sign in to [default: your first]
    #[arg(long, visible_alias = "org", requires = "name")]
    organization: Option<String>,
}

impl LoginArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        ensure_outside_run()?;
        let mut credentials = Credentials {
            url: self.url.trim_end_matches('/').to_owned(),
            token: String::new(),
            fingerprint: self.fingerprint.map(|fingerprint| fingerprint.to_string()),
        };
        credentials.token = match self.name {
            None => prompt_secret("token")?.trim().to_owned(),
            Some(name) => {
                let input = PasswordSignIn {
                    name,
                    password: prompt_secret("password")?,
                    organization: self.organization,
                    token_name: Some("belay login".to_owned()),
                };
                let signed_in = Client::new(&credentials)?.call::<SignIn>(input).await?;
                signed_in.token.unwrap_or_default()
            }
        };
        let me = Client::new(&credentials)?.call::<GetMe>(NoInput {}).await?;
        credentials.save_login()?;
        ctx.print(&me, |me| {
            render::identity::current_user(me, &credentials.url)
        });
        Ok(())
    }
}

pub fn ensure_outside_run() -> Result<()> {
    ensure!(
        !is_inside_run(),
        "An agent's run cannot change a person's login."
    );
    Ok(())
}
