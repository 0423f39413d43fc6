//! `belay invitation`: links that let people join the organization.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::InvitationId;

use crate::args::parsers::duration_seconds;
use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{TableRow, or_empty};

#[derive(clap::Subcommand)]
pub enum InvitationCommand {
    /// Print an invitation link that lets one person join
    Create(InviteArgs),
    /// List invitations
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Revoke an invitation
    Revoke {
        /// Invitation id, from `belay invitation list`
        id: InvitationId,
    },
}

#[derive(clap::Args)]
pub struct InviteArgs {
    /// Note on who the invitation is for; only admins see it
    note: Option<String>,
    /// Role that the new person gets [default: member]
    #[arg(long, value_parser = enum_parser!(Role))]
    role: Option<Role>,
    /// How long the link is valid, such as 12h [default: 7d]
    #[arg(long, value_parser = duration_seconds, value_name = "SPAN")]
    expires_in: Option<u32>,
}

impl InvitationCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create(args) => args.run(ctx).await,
            Self::List(limit) => {
                ctx.print_list::<ListInvitations, _>(Paging::default(), limit)
                    .await
            }
            Self::Revoke { id } => {
                let input = InvitationRef { invitation: id };
                ctx.call_and_print::<RevokeInvitation>(input, |_| "Revoked the invitation.".into())
                    .await
            }
        }
    }
}

impl InviteArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let base_url = ctx.public_url()?;
        let input = NewInvitation {
            role: self.role,
            note: self.note,
            ttl_seconds: self.expires_in,
        };
        ctx.call_and_print::<CreateInvitation>(input, |created| {
            format!("{base_url}{}", created.link)
        })
        .await
    }
}

impl TableRow for Invitation {
    const HEADER: &[&str] = &["ID", "ROLE", "STATE", "ACCEPTED BY", "NOTE"];
    const EMPTY_MESSAGE: &str = "No invitations. Create one with `belay member invite`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.role.to_string(),
            self.state.to_string(),
            or_empty(&self.accepted_by),
            self.note.clone(),
        ]
    }
}
