//! `belay role`

use anyhow::Result;
use belay_protocol::api::*;

use super::equipment::{McpEdit, describe_server};
use super::session::{Amount, Session, replacing, text_or_stdin};
use crate::output::{Row, details, or_blank};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a role; `belay agent create NAME --role ROLE` makes an agent from it
    Create {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List roles
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Show a role
    Show { role: String },
    /// Edit a role; agents that were made from it stay as they are
    Edit {
        role: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Give a role another MCP server, or take one away
    Mcp {
        role: String,
        #[command(flatten)]
        edit: McpEdit,
    },
    /// Delete a role, or put a built-in one back as it came
    Delete { role: String },
}

#[derive(clap::Args)]
pub struct Settings {
    /// One line on what it is for
    #[arg(long, short)]
    description: Option<String>,
    /// Standing instructions; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    instructions: Option<String>,
    /// Without one, each agent names its own
    #[arg(long, short)]
    runtime: Option<String>,
    /// By default, the CLI's own choice
    #[arg(long, short)]
    model: Option<String>,
    /// What its agents may do unasked: read, also edit their folder (the default), or anything
    #[arg(long, short, value_parser = one_of!(Permission))]
    permission: Option<Permission>,
    /// Replaces its skills
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    skills: Option<Vec<String>>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { name, settings } => {
                let Settings { description, instructions, runtime, model, permission, skills } = settings;
                let (mcp_servers, skills) = (None, replacing(skills));
                let new =
                    NewAgentRole { name, description, instructions, runtime, model, permission, mcp_servers, skills };
                session.show::<CreateRole>(new, describe).await
            }
            Self::List(amount) => session.list::<ListRoles, _>(Paging::default(), amount).await,
            Self::Show { role } => session.show::<GetRole>(AgentRoleName { role }, describe).await,
            Self::Edit { role, settings } => {
                let Settings { description, instructions, runtime, model, permission, skills } = settings;
                let (mcp_servers, skills) = (None, replacing(skills));
                let changes = AgentRoleChanges {
                    role,
                    description,
                    instructions,
                    runtime,
                    model,
                    permission,
                    mcp_servers,
                    skills,
                };
                session.show::<UpdateRole>(changes, describe).await
            }
            Self::Mcp { role, edit } => {
                let servers = session.call::<GetRole>(AgentRoleName { role: role.clone() }).await?.mcp_servers;
                let mcp_servers = Some(edit.applied_to(servers, &role)?);
                session.show::<UpdateRole>(AgentRoleChanges { role, mcp_servers, ..Default::default() }, describe).await
            }
            Self::Delete { role } => {
                let built_in = session.call::<GetRole>(AgentRoleName { role: role.clone() }).await?.built_in;
                let text = format!("{role} is {}.", if built_in { "as it came again" } else { "deleted" });
                session.show::<DeleteRole>(AgentRoleName { role }, |_| text).await
            }
        }
    }
}

fn author(role: &AgentRole) -> String {
    match (&role.author, role.built_in) {
        (None, _) => "built in".to_owned(),
        (Some(_), true) => "built in, edited".to_owned(),
        (Some(author), false) => author.clone(),
    }
}

fn describe(role: &AgentRole) -> String {
    let facts = [
        ("For", role.description.clone()),
        ("Runtime", or_blank(&role.runtime)),
        ("Model", or_blank(&role.model)),
        ("Permission", role.permission.to_string()),
        ("Skills", role.skills.join(", ")),
        ("Author", author(role)),
    ];
    // Whoever makes an agent from it runs these with their own secrets, so they are shown whole.
    let servers = role.mcp_servers.iter().map(|(name, server)| describe_server(name, server));
    let servers = servers.collect::<Vec<_>>().join("\n");
    details(&role.name, &facts, &[("MCP servers", &servers), ("Instructions", &role.instructions)])
}

impl Row for AgentRole {
    const HEADER: &[&str] = &["NAME", "RUNTIME", "PERMISSION", "SKILLS", "AUTHOR", "FOR"];
    const NONE: &str = "No roles.";

    fn cells(&self) -> Vec<String> {
        let Self { name, runtime, permission, skills, description, .. } = self;
        vec![
            name.clone(),
            or_blank(runtime),
            permission.to_string(),
            skills.join(", "),
            author(self),
            description.clone(),
        ]
    }
}
