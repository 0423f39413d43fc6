//! `belay team`: groups of agents that share a queue of tasks.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::TableRow;

#[derive(clap::Subcommand)]
pub enum TeamCommand {
    /// Create a team; a task assigned to the team goes to its first free agent
    Create {
        /// Name of the new team
        name: String,
        /// Names of the agents in the team
        #[arg(required = true)]
        agents: Vec<String>,
    },
    /// List teams
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Replace the agents in a team
    Set {
        /// Team name
        team: String,
        /// Names of the agents in the team
        #[arg(required = true)]
        agents: Vec<String>,
    },
    /// Delete a team, and unassign the tasks in its queue
    Delete {
        /// Team name
        team: String,
    },
}

impl TeamCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create { name, agents } => {
                ctx.call_and_print::<CreateTeam>(NewTeam { name, agents }, render_members)
                    .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListTeams, _>(Paging::default(), limit)
                    .await
            }
            Self::Set { team, agents } => {
                ctx.call_and_print::<UpdateTeam>(TeamChanges { team, agents }, render_members)
                    .await
            }
            Self::Delete { team } => {
                ctx.call_and_print::<DeleteTeam>(TeamName { team }, |_| "Deleted.".into())
                    .await
            }
        }
    }
}

fn render_members(team: &Team) -> String {
    format!(
        "The team {} has these agents: {}.",
        team.name,
        team.agents.join(", ")
    )
}

impl TableRow for Team {
    const HEADER: &[&str] = &["NAME", "QUEUED", "AGENTS"];
    const EMPTY_MESSAGE: &str = "No teams. Create one with `belay team create NAME AGENT…`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.queued.to_string(),
            self.agents.join(", "),
        ]
    }
}
