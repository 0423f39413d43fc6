//! `belay agent`

use anyhow::{Result, bail};
use belay_protocol::api::*;

use super::activity::Logs;
use super::equipment;
use super::phrases::{self, sharing};
use super::session::{Amount, Session, replacing, text_or_stdin};
use super::usage::Usage;
use crate::output::{Row, details, or_blank};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an agent and start it
    Create {
        name: String,
        /// One of the worker's runtimes, such as claude; `belay worker list` shows them
        #[arg(long, short, required_unless_present = "role")]
        runtime: Option<String>,
        /// Where its other settings come from, such as coder; `belay role list` shows them
        #[arg(long)]
        role: Option<String>,
        /// Needed only if several workers offer the runtime, and no label is given
        #[arg(long, short)]
        worker: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// List agents, with what each is doing
    #[command(visible_alias = "ls")]
    List {
        #[arg(long, short)]
        worker: Option<String>,
        /// Include the archived ones
        #[arg(long)]
        archived: bool,
        #[command(flatten)]
        amount: Amount,
    },
    /// Show an agent
    Show { agent: String },
    /// Print the latest of what an agent did
    Logs {
        agent: String,
        #[command(flatten)]
        logs: Logs,
    },
    /// List an agent's unfinished work, in order
    Queue {
        agent: String,
        #[command(flatten)]
        amount: Amount,
    },
    /// Edit an agent; its next run gets the changes
    Edit {
        agent: String,
        /// Stop the agent first
        #[arg(long, short)]
        runtime: Option<String>,
        /// Stop the agent first
        #[arg(long, short)]
        worker: Option<String>,
        #[command(flatten)]
        settings: Settings,
        /// Replaces the people who may direct it
        #[arg(long, value_delimiter = ',', value_name = "NAME")]
        shared_with: Option<Vec<String>>,
    },
    /// Change an agent's variables
    Env(equipment::Env),
    /// Give an agent another MCP server, or take one away
    Mcp(equipment::Mcp),
    /// Start a stopped or failed agent
    Start { agent: String },
    /// Stop an agent; its work waits until it starts again
    Stop { agent: String },
    /// Move an agent to another worker, by default the least crowded that fits; its run is fenced
    Move { agent: String, worker: Option<String> },
    /// End the turn that an agent is running, with its command
    Interrupt { agent: String },
    /// Retire a stopped agent for good, keeping its history
    Archive { agent: String },
    /// Delete a stopped agent, and free its name
    Delete { agent: String },
}

#[derive(clap::Args)]
pub struct Settings {
    /// By default, the CLI's own choice
    #[arg(long, short)]
    model: Option<String>,
    /// Standing instructions; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    instructions: Option<String>,
    /// What it may do unasked: read, also edit its folder (the default), or anything
    #[arg(long, short, value_parser = one_of!(Permission))]
    permission: Option<Permission>,
    /// Replaces its skills
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    skills: Option<Vec<String>>,
    /// Let everyone in the organization direct it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    shared: Option<bool>,
    /// Place it on any worker that has these labels, and let its queued work follow it
    #[arg(long = "worker-label", value_delimiter = ',', value_name = "LABEL")]
    worker_labels: Option<Vec<String>>,
    /// Let work that it has begun move once its worker has been offline for this long; 0 is never
    #[arg(long, value_name = "SECONDS")]
    failover_seconds: Option<u32>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let status = |agent: &Agent| format!("{} is {}.", agent.name, agent.lifecycle);
        match self {
            Self::Create { name, runtime, role, worker, settings } => {
                let Settings { model, instructions, permission, skills, shared, worker_labels, failover_seconds } =
                    settings;
                let worker_labels = replacing(worker_labels).unwrap_or_default();
                let runtime = match (runtime, role.clone()) {
                    (None, Some(role)) => runtime_of(session, role).await?,
                    (runtime, _) => runtime.unwrap_or_default(),
                };
                let worker = match worker {
                    None if worker_labels.is_empty() => Some(only_worker_with(session, &runtime).await?),
                    worker => worker,
                };
                let new = NewAgent {
                    name,
                    worker,
                    worker_labels,
                    failover_seconds,
                    role,
                    runtime: Some(runtime),
                    skills: replacing(skills),
                    model,
                    instructions,
                    permission,
                    shared,
                    ..Default::default()
                };
                session.show::<CreateAgent>(new, status).await
            }
            Self::List { worker, archived, amount } => {
                let filter = AgentFilter { worker, archived: archived.then_some(true), ..Default::default() };
                session.list::<ListAgents, _>(filter, amount).await
            }
            Self::Show { agent } => session.show::<GetAgent>(AgentName { agent }, describe).await,
            Self::Logs { agent, logs } => logs.of_agent(session, &agent).await,
            Self::Queue { agent, amount } => {
                session.list::<ListAgentWork, _>(AgentWorkFilter { agent, ..Default::default() }, amount).await
            }
            Self::Edit { agent, runtime, worker, settings, shared_with } => {
                let Settings { model, instructions, permission, skills, shared, worker_labels, failover_seconds } =
                    settings;
                let (shared_with, skills) = (replacing(shared_with), replacing(skills));
                let changes = AgentChanges {
                    agent,
                    worker,
                    worker_labels: replacing(worker_labels),
                    failover_seconds,
                    runtime,
                    model,
                    instructions,
                    permission,
                    shared,
                    skills,
                    shared_with,
                    ..Default::default()
                };
                session.show::<UpdateAgent>(changes, describe).await
            }
            Self::Env(env) => session.show::<UpdateAgent>(env.changes(session).await?, describe).await,
            Self::Mcp(mcp) => session.show::<UpdateAgent>(mcp.changes(session).await?, describe).await,
            Self::Start { agent } => session.show::<StartAgent>(AgentName { agent }, status).await,
            Self::Stop { agent } => session.show::<StopAgent>(AgentName { agent }, status).await,
            Self::Move { agent, worker } => {
                let moved = |it: &Agent| format!("{} is {} on {}.", it.name, it.lifecycle, or_blank(&it.worker));
                session.show::<MoveAgent>(AgentMove { agent, worker }, moved).await
            }
            Self::Interrupt { agent } => session.show::<InterruptAgent>(AgentName { agent }, status).await,
            Self::Archive { agent } => session.show::<ArchiveAgent>(AgentName { agent }, status).await,
            Self::Delete { agent } => {
                session
                    .show::<DeleteAgent>(AgentName { agent: agent.clone() }, |_| format!("{agent} is deleted."))
                    .await
            }
        }
    }
}

async fn runtime_of(session: &Session, role: String) -> Result<String> {
    let AgentRole { name, runtime, .. } = session.call::<GetRole>(AgentRoleName { role }).await?;
    runtime.ok_or_else(|| Usage(format!("The role {name} names no runtime. Choose one with --runtime.")).into())
}

async fn only_worker_with(session: &Session, runtime: &str) -> Result<String> {
    let mut workers = session.fetch::<ListWorkers, _>(Paging::default(), Amount::ALL).await?.items;
    workers.retain(|worker| {
        worker.actions.contains(&WorkerAction::PlaceAgent) && worker.runtimes.iter().any(|it| it.name == runtime)
    });
    let names: Vec<_> = workers.into_iter().map(|worker| worker.name).collect();
    match &names[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "No worker that you may use offers the runtime `{runtime}`. `belay worker list` shows what each offers."
        ),
        _ => bail!(Usage(format!("Choose a worker with --worker: {}.", names.join(", ")))),
    }
}

/// What it does, or why it does nothing.
fn doing(agent: &Agent) -> String {
    let reasons = [or_blank(&agent.failure), phrases::waiting(&agent.waiting), phrases::step(&agent.step)];
    reasons.into_iter().find(|reason| !reason.is_empty()).unwrap_or_default()
}

fn describe(agent: &Agent) -> String {
    let facts = [
        ("State", format!("{}, {}", agent.lifecycle, agent.availability)),
        ("Now", doing(agent)),
        ("Queued", agent.queued.to_string()),
        ("Worker", or_blank(&agent.worker)),
        ("Worker labels", agent.worker_labels.join(", ")),
        ("Fails over", or_blank(&agent.failover_seconds.map(|seconds| format!("after {seconds} s")))),
        ("Role", or_blank(&agent.role)),
        ("Runtime", agent.runtime.clone()),
        ("Model", or_blank(&agent.model)),
        ("Permission", agent.permission.to_string()),
        ("Variables", equipment::describe_env(&agent.env)),
        ("MCP servers", agent.mcp_servers.keys().cloned().collect::<Vec<_>>().join(", ")),
        ("Skills", agent.skills.join(", ")),
        ("Owner", agent.owner.clone()),
        ("Shared with", sharing(agent.shared, &agent.shared_with)),
        ("Usage", phrases::usage(&agent.usage)),
    ];
    details(&agent.name, &facts, &[("Instructions", &agent.instructions)])
}

impl Row for Agent {
    const HEADER: &[&str] = &["NAME", "STATE", "AVAILABILITY", "RUNTIME", "WORKER", "QUEUED", "NOW"];
    const NONE: &str = "No agents. `belay agent create NAME --runtime RUNTIME` makes one.";

    fn cells(&self) -> Vec<String> {
        let Self { name, lifecycle, availability, runtime, worker, queued, .. } = self;
        let (lifecycle, availability) = (lifecycle.to_string(), availability.to_string());
        vec![name.clone(), lifecycle, availability, runtime.clone(), or_blank(worker), queued.to_string(), doing(self)]
    }
}

impl Row for WorkItem {
    const HEADER: &[&str] = &["KIND", "TASK", "STATE", "TITLE", "WAITING"];
    const NONE: &str = "It has no unfinished work.";

    fn cells(&self) -> Vec<String> {
        let Self { kind, task, state, title, waiting, .. } = self;
        vec![kind.to_string(), or_blank(task), state.to_string(), title.clone(), phrases::waiting(waiting)]
    }
}
