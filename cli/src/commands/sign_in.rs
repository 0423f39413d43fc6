//! `belay sign-in`: prints a one-time link to the console. It works on the data folder and needs
//! no token.

use anyhow::Result;
use belay_server::local_admin::{self, LocalSignIn};
use serde_json::json;

use crate::context::Context;

#[derive(clap::Args)]
pub struct PersonArgs {
    /// The person's name [default: the oldest owner]
    name: Option<String>,
    /// Organization to sign in to [default: the person's first]
    #[arg(long, visible_alias = "org")]
    organization: Option<String>,
}

impl From<PersonArgs> for local_admin::PersonSelector {
    fn from(args: PersonArgs) -> Self {
        Self {
            name: args.name,
            organization: args.organization,
        }
    }
}

pub async fn run(ctx: &Context, person: PersonArgs) -> Result<()> {
    let sign_in = local_admin::sign_in_link(&ctx.data_dir.path()?, person.into()).await?;
    print_link(ctx, &sign_in)
}

pub fn print_link(ctx: &Context, sign_in: &LocalSignIn) -> Result<()> {
    let base_url = match ctx.data_dir.running_server()? {
        Some(server) => server.public_url.unwrap_or(server.url),
        None => {
            errln!(
                "The server is not running. Start it, and put its address in front of this path."
            );
            String::new()
        }
    };
    let link = format!("{base_url}{}", sign_in.link);
    let output =
        json!({ "name": sign_in.name, "organization": sign_in.organization, "link": link });
    ctx.print(&output, |_| link);
    Ok(())
}
