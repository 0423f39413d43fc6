//! `belay team`: groups of agents that share a queue of tasks.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::agent_config::EnvArgs;
use crate::args::{ListLimit, replacement_list};
use crate::context::Context;
use crate::output::{TableRow, details, or_empty};
use crate::render;

#[derive(clap::Subcommand)]
pub enum TeamCommand {
    /// Create a team; a task assigned to the team goes to its first free agent
    Create {
        /// Name of the new team
        name: String,
        /// Names of existing agents
        #[arg(required_unless_present = "role", conflicts_with = "role")]
        agents: Vec<String>,
        #[command(flatten)]
        elastic: ElasticArgs,
    },
    /// Show a team, and why it cannot reach its size
    Show {
        /// Team name
        team: String,
    },
    /// Edit an elastic team; its agents change between runs
    Edit {
        /// Team name
        team: String,
        #[command(flatten)]
        elastic: ElasticArgs,
    },
    /// Set or remove the environment variables of an elastic team's agents
    Env {
        /// Team name
        team: String,
        #[command(flatten)]
        change: EnvArgs,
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

#[derive(clap::Args)]
pub struct ElasticArgs {
    /// Role that Belay makes the agents from; naming it again applies someone else's edit of it
    #[arg(long)]
    role: Option<String>,
    /// How many agents Belay keeps; those that leave finish their work first
    #[arg(long)]
    size: Option<u32>,
    /// Agent CLI to run, such as claude [default: the role's]
    #[arg(long, short)]
    runtime: Option<String>,
    /// Use only workers that have these labels
    #[arg(long = "worker-label", value_delimiter = ',', value_name = "LABEL")]
    worker_labels: Option<Vec<String>>,
    /// Return a task in progress to the queue once its worker has been offline this long; 0 means
    /// never
    #[arg(long, value_name = "SECONDS")]
    failover_seconds: Option<u32>,
    /// Let everyone in the organization give the team work
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    shared: Option<bool>,
    /// People who may give the team work, separated by commas; replaces the current list
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    shared_with: Option<Vec<String>>,
}

impl TeamCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create {
                name,
                agents,
                elastic,
            } => {
                let input = NewTeam {
                    name,
                    agents: (!agents.is_empty()).then_some(agents),
                    role: elastic.role,
                    size: elastic.size,
                    runtime: elastic.runtime,
                    worker_labels: replacement_list(elastic.worker_labels),
                    failover_seconds: elastic.failover_seconds,
                    shared: elastic.shared,
                    shared_with: replacement_list(elastic.shared_with),
                    env: None,
                };
                ctx.call_and_print::<CreateTeam>(input, render_details)
                    .await
            }
            Self::Show { team } => {
                ctx.call_and_print::<GetTeam>(TeamName { team }, render_details)
                    .await
            }
            Self::Edit { team, elastic } => {
                let changes = TeamChanges {
                    team,
                    role: elastic.role,
                    size: elastic.size,
                    runtime: elastic.runtime,
                    worker_labels: replacement_list(elastic.worker_labels),
                    failover_seconds: elastic.failover_seconds,
                    shared: elastic.shared,
                    shared_with: replacement_list(elastic.shared_with),
                    ..TeamChanges::default()
                };
                ctx.call_and_print::<UpdateTeam>(changes, render_details)
                    .await
            }
            Self::Env { team, change } => {
                let current = ctx.call::<GetTeam>(TeamName { team }).await?;
                let mut env = current
                    .elastic
                    .map(|elastic| elastic.env)
                    .unwrap_or_default();
                change.apply(&mut env, &current.name)?;
                let changes = TeamChanges {
                    team: current.name,
                    env: Some(env),
                    ..TeamChanges::default()
                };
                ctx.call_and_print::<UpdateTeam>(changes, render_details)
                    .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListTeams, _>(Paging::default(), limit)
                    .await
            }
            Self::Set { team, agents } => {
                let changes = TeamChanges {
                    team,
                    agents: Some(agents),
                    ..TeamChanges::default()
                };
                ctx.call_and_print::<UpdateTeam>(changes, render_details)
                    .await
            }
            Self::Delete { team } => {
                ctx.call_and_print::<DeleteTeam>(TeamName { team }, |_| "Deleted.".into())
                    .await
            }
        }
    }
}

fn render_details(team: &Team) -> String {
    let agents = team.agents.join(", ");
    let Some(elastic) = &team.elastic else {
        return format!("The team {} has these agents: {agents}.", team.name);
    };
    let failover = elastic
        .failover_seconds
        .map(|seconds| format!("after {seconds} s"));
    let fields = [
        ("Role", or_empty(&team.role)),
        ("Size", or_empty(&team.size)),
        ("Problem", or_empty(&team.problem)),
        ("Agents", agents),
        ("Leaving", elastic.leaving.join(", ")),
        ("Queued", team.queued.to_string()),
        ("Runtime", or_empty(&elastic.runtime)),
        ("Worker labels", elastic.worker_labels.join(", ")),
        ("Fails over", or_empty(&failover)),
        ("Variables", render::agents::variables(&elastic.env)),
        ("Owner", elastic.owner.clone()),
        (
            "Shared with",
            render::identity::shared_with(elastic.shared, &elastic.shared_with),
        ),
    ];
    details(&team.name, &fields, &[])
}

impl TableRow for Team {
    const HEADER: &[&str] = &["NAME", "QUEUED", "AGENTS", "PROBLEM"];
    const EMPTY_MESSAGE: &str =
        "No teams. Create one with `belay team create NAME --role ROLE --size N`.";

    fn cells(&self) -> Vec<String> {
        let agents = match (self.size, &self.role) {
            (Some(size), Some(role)) => {
                format!("{} of {size}, from the role {role}", self.agents.len())
            }
            _ => self.agents.join(", "),
        };
        vec![
            self.name.clone(),
            self.queued.to_string(),
            agents,
            or_empty(&self.problem),
        ]
    }
}
