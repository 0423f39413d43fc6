//! `belay member`: the people in the organization.

use anyhow::Result;
use belay_protocol::api::*;

use super::invitation::InviteArgs;
use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{TableRow, time_ago};

#[derive(clap::Subcommand)]
pub enum MemberCommand {
    /// List the people in the organization
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Print an invitation link that lets one person join
    Invite(InviteArgs),
    /// Change a person's role
    Role {
        /// The person's name
        member: String,
        /// New role
        #[arg(value_parser = enum_parser!(Role))]
        role: Role,
    },
    /// Remove a person, along with their tokens, secrets and workers
    Remove {
        /// The person's name
        member: String,
    },
}

impl MemberCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::List(limit) => {
                ctx.print_list::<ListMembers, _>(Paging::default(), limit)
                    .await
            }
            Self::Invite(args) => args.run(ctx).await,
            Self::Role { member, role } => {
                let render = |member: &Member| {
                    format!("The role of {} is now {}.", member.name, member.role)
                };
                ctx.call_and_print::<SetRole>(RoleChange { member, role }, render)
                    .await
            }
            Self::Remove { member } => {
                let message = format!("Removed {member}.");
                ctx.call_and_print::<RemoveMember>(MemberName { member }, |_| message)
                    .await
            }
        }
    }
}

impl TableRow for Member {
    const HEADER: &[&str] = &["NAME", "ROLE", "JOINED"];
    const EMPTY_MESSAGE: &str = "No members.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.role.to_string(),
            time_ago(self.joined_at),
        ]
    }
}
