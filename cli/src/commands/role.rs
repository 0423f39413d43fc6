//! `belay role`: templates for new agents.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::agent_config::McpServerArgs;
use crate::args::model::effort_parser;
use crate::args::parsers::text_or_stdin;
use crate::args::{ListLimit, enum_parser, replacement_list};
use crate::context::Context;
use crate::output::{TableRow, details, join, or_empty};
use crate::render;

#[derive(clap::Subcommand)]
pub enum RoleCommand {
    /// Create a role, to use with `belay agent create NAME --role ROLE`
    Create {
        /// Name of the new role
        name: String,
        #[command(flatten)]
        settings: RoleSettingsArgs,
    },
    /// List roles
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Show a role
    Show {
        /// Role name
        role: String,
    },
    /// Edit a role; your elastic teams follow it, and other agents do not change
    Edit {
        /// Role name
        role: String,
        #[command(flatten)]
        settings: RoleSettingsArgs,
    },
    /// Add an MCP server to a role, or remove one
    Mcp {
        /// Role name
        role: String,
        #[command(flatten)]
        change: McpServerArgs,
    },
    /// Delete a role, or reset a built-in role to its defaults
    Delete {
        /// Role name
        role: String,
    },
}

#[derive(clap::Args)]
pub struct RoleSettingsArgs {
    /// One line on what the role is for
    #[arg(long, short)]
    description: Option<String>,
    /// Instructions that apply to all of an agent's work; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    instructions: Option<String>,
    /// Agent CLI to run, such as claude; if omitted, each agent needs its own --runtime
    #[arg(long, short)]
    runtime: Option<String>,
    /// Model to use [default: chosen by the agent CLI]
    #[arg(long, short)]
    model: Option<String>,
    /// How much the model reasons; "" leaves it to the agent CLI
    #[arg(long, value_parser = effort_parser())]
    effort: Option<String>,
    /// What agents may do without approval: only read (ask), also edit files in their folder
    /// (edits, the default), or anything (all)
    #[arg(long, short, value_parser = enum_parser!(Permission))]
    permission: Option<Permission>,
    /// The role's skills, separated by commas; replaces the current list
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    skills: Option<Vec<String>>,
}

impl RoleSettingsArgs {
    fn into_new_role(self, name: String) -> NewAgentRole {
        NewAgentRole {
            name,
            description: self.description,
            instructions: self.instructions,
            runtime: self.runtime,
            model: self.model,
            effort: self.effort,
            permission: self.permission,
            mcp_servers: None,
            skills: replacement_list(self.skills),
        }
    }

    fn into_changes(self, role: String) -> AgentRoleChanges {
        AgentRoleChanges {
            role,
            description: self.description,
            instructions: self.instructions,
            runtime: self.runtime,
            model: self.model,
            effort: self.effort,
            permission: self.permission,
            mcp_servers: None,
            skills: replacement_list(self.skills),
        }
    }
}

impl RoleCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create { name, settings } => {
                ctx.call_and_print::<CreateRole>(settings.into_new_role(name), render_details)
                    .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListRoles, _>(Paging::default(), limit)
                    .await
            }
            Self::Show { role } => {
                ctx.call_and_print::<GetRole>(AgentRoleName { role }, render_details)
                    .await
            }
            Self::Edit { role, settings } => {
                ctx.call_and_print::<UpdateRole>(settings.into_changes(role), render_details)
                    .await
            }
            Self::Mcp { role, change } => {
                let mut servers = fetch_role(ctx, &role).await?.mcp_servers;
                change.apply(&mut servers, &role)?;
                let changes = AgentRoleChanges {
                    role,
                    mcp_servers: Some(servers),
                    ..Default::default()
                };
                ctx.call_and_print::<UpdateRole>(changes, render_details)
                    .await
            }
            Self::Delete { role } => {
                let message = if fetch_role(ctx, &role).await?.built_in {
                    format!("Reset {role} to its defaults.")
                } else {
                    format!("Deleted {role}.")
                };
                ctx.call_and_print::<DeleteRole>(AgentRoleName { role }, |_| message)
                    .await
            }
        }
    }
}

async fn fetch_role(ctx: &Context, name: &str) -> Result<AgentRole> {
    ctx.call::<GetRole>(AgentRoleName {
        role: name.to_owned(),
    })
    .await
}

fn render_author(role: &AgentRole) -> String {
    match &role.author {
        None => "built in".to_owned(),
        Some(_) if role.built_in => "built in, edited".to_owned(),
        Some(author) => author.clone(),
    }
}

fn render_details(role: &AgentRole) -> String {
    let fields = [
        ("Purpose", role.description.clone()),
        ("Runtime", or_empty(&role.runtime)),
        ("Model", or_empty(&role.model)),
        ("Effort", or_empty(&role.effort)),
        ("Permission", role.permission.to_string()),
        ("Skills", role.skills.join(", ")),
        ("Author", render_author(role)),
    ];
    // The MCP servers are shown in full, because anyone who creates an agent from this role runs
    // them with their own secrets.
    let servers = role
        .mcp_servers
        .iter()
        .map(|(name, server)| render::agents::mcp_server(name, server));
    let servers = join(servers, "\n");
    details(
        &role.name,
        &fields,
        &[
            ("MCP servers", &servers),
            ("Instructions", &role.instructions),
        ],
    )
}

impl TableRow for AgentRole {
    const HEADER: &[&str] = &["NAME", "RUNTIME", "PERMISSION", "SKILLS", "AUTHOR", "FOR"];
    const EMPTY_MESSAGE: &str = "No roles.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            or_empty(&self.runtime),
            self.permission.to_string(),
            self.skills.join(", "),
            render_author(self),
            self.description.clone(),
        ]
    }
}
