//! `belay organization`: creates and shows organizations.

use anyhow::Result;
use belay_protocol::api::*;

use crate::context::Context;
use crate::output::table;

#[derive(clap::Subcommand)]
pub enum OrganizationCommand {
    /// Create an organization that you own, and print a token for it
    Create {
        /// Name of the new organization
        name: String,
    },
    /// Show the organization that your token belongs to
    Show,
}

impl OrganizationCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create { name } => {
                let input = NewOrganization { name };
                ctx.call_and_print::<CreateOrganization>(input, |created| created.token.clone())
                    .await
            }
            Self::Show => {
                ctx.call_and_print::<GetAccount>(NoInput {}, render_memberships)
                    .await
            }
        }
    }
}

fn render_memberships(account: &Account) -> String {
    let rows = account
        .organizations
        .iter()
        .map(|membership| vec![membership.name.clone(), membership.role.to_string()]);
    table(&["NAME", "YOUR ROLE"], rows)
}
