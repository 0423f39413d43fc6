//! `belay agent`: creates, configures and controls agents.

mod settings;
mod view;

use anyhow::Result;
use belay_protocol::api::*;

use self::settings::{CreateArgs, EditArgs};
use self::view::{render_details, render_status};
use crate::activity_log::{LogOutput, LogSource};
use crate::args::ListLimit;
use crate::args::agent_config::{EnvArgs, McpServerArgs};
use crate::args::logs::LogArgs;
use crate::context::Context;
use crate::output::or_empty;

/// An agent's log never ends, so `agent logs` starts with its most recent entries.
const DEFAULT_LOG_TAIL: u32 = 100;

#[derive(clap::Subcommand)]
pub enum AgentCommand {
    /// Create an agent and start it
    Create(CreateArgs),
    /// List agents and what each is doing
    #[command(visible_alias = "ls")]
    List {
        /// Filter by worker
        #[arg(long, short)]
        worker: Option<String>,
        /// Include archived agents
        #[arg(long)]
        archived: bool,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show an agent
    Show(AgentArg),
    /// Print an agent's recent activity
    Logs {
        /// Agent name
        agent: String,
        #[command(flatten)]
        options: LogArgs,
    },
    /// List an agent's unfinished work, in order
    Queue {
        /// Agent name
        agent: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Edit an agent; the changes apply from its next run
    Edit(EditArgs),
    /// Set or remove an agent's environment variables
    Env {
        /// Agent name
        agent: String,
        #[command(flatten)]
        change: EnvArgs,
    },
    /// Add an MCP server to an agent, or remove one
    Mcp {
        /// Agent name
        agent: String,
        #[command(flatten)]
        change: McpServerArgs,
    },
    /// Start a stopped or failed agent
    Start(AgentArg),
    /// Stop an agent; its work waits until it is started again
    Stop(AgentArg),
    /// Move an agent to another worker; its current run is fenced and can change nothing more
    Move {
        /// Agent name
        agent: String,
        /// Worker to move to [default: the least busy worker that fits]
        worker: Option<String>,
    },
    /// Interrupt an agent's current turn, including any command that it is running
    Interrupt(AgentArg),
    /// Permanently retire a stopped agent, and keep its history
    Archive(AgentArg),
    /// Delete a stopped agent, and free its name
    Delete(AgentArg),
}

#[derive(clap::Args)]
pub struct AgentArg {
    /// Agent name
    agent: String,
}

impl From<AgentArg> for AgentName {
    fn from(arg: AgentArg) -> Self {
        Self { agent: arg.agent }
    }
}

impl AgentCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create(args) => args.run(ctx).await,
            Self::List {
                worker,
                archived,
                limit,
            } => {
                let filter = AgentFilter {
                    worker,
                    archived: archived.then_some(true),
                    ..Default::default()
                };
                ctx.print_list::<ListAgents, _>(filter, limit).await
            }
            Self::Show(agent) => {
                ctx.call_and_print::<GetAgent>(agent.into(), render_details)
                    .await
            }
            Self::Logs { agent, options } => print_logs(ctx, &agent, options).await,
            Self::Queue { agent, limit } => {
                let filter = AgentWorkFilter {
                    agent,
                    ..Default::default()
                };
                ctx.print_list::<ListAgentWork, _>(filter, limit).await
            }
            Self::Edit(args) => {
                ctx.call_and_print::<UpdateAgent>(args.into(), render_details)
                    .await
            }
            Self::Env { agent, change } => edit_env(ctx, agent, change).await,
            Self::Mcp { agent, change } => edit_mcp_servers(ctx, agent, change).await,
            Self::Start(agent) => {
                ctx.call_and_print::<StartAgent>(agent.into(), render_status)
                    .await
            }
            Self::Stop(agent) => {
                ctx.call_and_print::<StopAgent>(agent.into(), render_status)
                    .await
            }
            Self::Move { agent, worker } => {
                let render = |agent: &Agent| {
                    format!(
                        "{} is {} on {}.",
                        agent.name,
                        agent.lifecycle,
                        or_empty(&agent.worker)
                    )
                };
                ctx.call_and_print::<MoveAgent>(AgentMove { agent, worker }, render)
                    .await
            }
            Self::Interrupt(agent) => {
                ctx.call_and_print::<InterruptAgent>(agent.into(), render_status)
                    .await
            }
            Self::Archive(agent) => {
                ctx.call_and_print::<ArchiveAgent>(agent.into(), render_status)
                    .await
            }
            Self::Delete(AgentArg { agent }) => {
                let message = format!("Deleted {agent}.");
                ctx.call_and_print::<DeleteAgent>(AgentName { agent }, |_| message)
                    .await
            }
        }
    }
}

async fn edit_env(ctx: &Context, agent: String, change: EnvArgs) -> Result<()> {
    let mut env = ctx
        .call::<GetAgent>(AgentName {
            agent: agent.clone(),
        })
        .await?
        .env;
    change.apply(&mut env, &agent)?;
    let changes = AgentChanges {
        agent,
        env: Some(env),
        ..Default::default()
    };
    ctx.call_and_print::<UpdateAgent>(changes, render_details)
        .await
}

async fn edit_mcp_servers(ctx: &Context, agent: String, change: McpServerArgs) -> Result<()> {
    let mut servers = ctx
        .call::<GetAgent>(AgentName {
            agent: agent.clone(),
        })
        .await?
        .mcp_servers;
    change.apply(&mut servers, &agent)?;
    let changes = AgentChanges {
        agent,
        mcp_servers: Some(servers),
        ..Default::default()
    };
    ctx.call_and_print::<UpdateAgent>(changes, render_details)
        .await
}

async fn print_logs(ctx: &Context, agent: &str, options: LogArgs) -> Result<()> {
    let client = ctx.client()?;
    let source = LogSource::Agent(agent);
    let output = LogOutput::for_logs(ctx, options.full);
    let tail = options.tail.unwrap_or(DEFAULT_LOG_TAIL);
    let mut after = source.cursor_before_last(client, tail).await?;
    after = source.print_after(client, after, output).await?;
    if !options.follow {
        return Ok(());
    }
    let mut events = client.events(None);
    let client = client.with_unlimited_retries();
    loop {
        events
            .wait_for_change(|event| event["agent"] == agent)
            .await?;
        after = source.print_after(&client, after, output).await?;
    }
}
