//! `belay agent create` and `belay agent edit`, which take an agent's settings as flags.

use anyhow::{Result, bail};
use belay_protocol::api::*;

use super::view::render_status;
use crate::args::model::effort_parser;
use crate::args::parsers::text_or_stdin;
use crate::args::{enum_parser, replacement_list};
use crate::context::Context;
use crate::error::UsageError;

#[derive(clap::Args)]
struct AgentSettingsArgs {
    /// Model to use [default: chosen by the agent CLI]
    #[arg(long, short)]
    model: Option<String>,
    /// How much the model reasons; "" leaves it to the agent CLI
    #[arg(long, value_parser = effort_parser())]
    effort: Option<String>,
    /// Instructions that apply to all of the agent's work; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    instructions: Option<String>,
    /// What the agent may do without approval: only read (ask), also edit files in its folder
    /// (edits, the default), or anything (all)
    #[arg(long, short, value_parser = enum_parser!(Permission))]
    permission: Option<Permission>,
    /// The agent's skills, separated by commas; replaces the current list
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    skills: Option<Vec<String>>,
    /// Let everyone in the organization give the agent work
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    shared: Option<bool>,
    /// Run on any worker that has these labels; queued work moves with the agent
    #[arg(long = "worker-label", value_delimiter = ',', value_name = "LABEL")]
    worker_labels: Option<Vec<String>>,
    /// Move work in progress to another worker once the current one has been offline this long;
    /// 0 means never
    #[arg(long, value_name = "SECONDS")]
    failover_seconds: Option<u32>,
}

#[derive(clap::Args)]
pub struct CreateArgs {
    /// Name of the new agent
    name: String,
    /// Agent CLI to run, such as claude; `belay worker list` shows each worker's runtimes
    #[arg(long, short, required_unless_present = "role")]
    runtime: Option<String>,
    /// Role to copy the other settings from, such as coder; see `belay role list`
    #[arg(long)]
    role: Option<String>,
    /// Worker to run on; needed only if several offer the runtime and no --worker-label is given
    #[arg(long, short)]
    worker: Option<String>,
    #[command(flatten)]
    settings: AgentSettingsArgs,
}

impl CreateArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let settings = self.settings;
        let worker_labels = replacement_list(settings.worker_labels).unwrap_or_default();
        let runtime = match (self.runtime, &self.role) {
            (Some(runtime), _) => runtime,
            (None, Some(role)) => fetch_role_runtime(ctx, role).await?,
            (None, None) => unreachable!("clap requires --runtime or --role"),
        };
        let mut worker = self.worker;
        if worker.is_none() && worker_labels.is_empty() {
            worker = Some(find_only_worker(ctx, &runtime).await?);
        }
        let input = NewAgent {
            name: self.name,
            worker,
            worker_labels,
            failover_seconds: settings.failover_seconds,
            role: self.role,
            runtime: Some(runtime),
            skills: replacement_list(settings.skills),
            model: settings.model,
            effort: settings.effort,
            instructions: settings.instructions,
            permission: settings.permission,
            shared: settings.shared,
            ..Default::default()
        };
        ctx.call_and_print::<CreateAgent>(input, render_status)
            .await
    }
}

async fn fetch_role_runtime(ctx: &Context, role: &str) -> Result<String> {
    let role = ctx
        .call::<GetRole>(AgentRoleName {
            role: role.to_owned(),
        })
        .await?;
    let Some(runtime) = role.runtime else {
        bail!(UsageError::new(format!(
            "The role {} has no runtime. Choose one with --runtime.",
            role.name
        )));
    };
    Ok(runtime)
}

/// Returns the worker that offers `runtime` to the caller. Fails unless there is exactly one.
async fn find_only_worker(ctx: &Context, runtime: &str) -> Result<String> {
    let mut names = Vec::new();
    for worker in ctx.fetch_all::<ListWorkers, _>(Paging::default()).await? {
        let offers_runtime = worker
            .runtimes
            .iter()
            .any(|offered| offered.name == runtime);
        if offers_runtime && worker.actions.contains(&WorkerAction::PlaceAgent) {
            names.push(worker.name);
        }
    }
    match names.as_slice() {
        [name] => Ok(name.clone()),
        [] => bail!(
            "No worker that you may use offers the runtime `{runtime}`. `belay worker list` shows \
             each worker's runtimes."
        ),
        _ => bail!(UsageError::new(format!(
            "Choose a worker with --worker: {}.",
            names.join(", ")
        ))),
    }
}

#[derive(clap::Args)]
pub struct EditArgs {
    /// Agent name
    agent: String,
    /// New runtime; stop the agent first
    #[arg(long, short)]
    runtime: Option<String>,
    /// New worker; stop the agent first
    #[arg(long, short)]
    worker: Option<String>,
    #[command(flatten)]
    settings: AgentSettingsArgs,
    /// People who may give the agent work, separated by commas; replaces the current list
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    shared_with: Option<Vec<String>>,
}

impl From<EditArgs> for AgentChanges {
    fn from(args: EditArgs) -> Self {
        let settings = args.settings;
        Self {
            agent: args.agent,
            worker: args.worker,
            worker_labels: replacement_list(settings.worker_labels),
            failover_seconds: settings.failover_seconds,
            runtime: args.runtime,
            model: settings.model,
            effort: settings.effort,
            instructions: settings.instructions,
            permission: settings.permission,
            shared: settings.shared,
            skills: replacement_list(settings.skills),
            shared_with: replacement_list(args.shared_with),
            ..Default::default()
        }
    }
}
