//! `belay memory reflect` and `belay memory reflection`. In a reflection, an agent reviews its
//! recent tasks and updates its notes.

use anyhow::Result;
use belay_protocol::api::*;

use crate::context::Context;
use crate::output::{details, join, local_time, or_empty};

#[derive(clap::Args)]
pub struct ReflectArgs {
    /// Agent name
    agent: String,
}

impl ReflectArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        ctx.call_and_print::<Reflect>(AgentName { agent: self.agent }, render_queued)
            .await
    }
}

#[derive(clap::Args)]
pub struct ReflectionArgs {
    /// Agent name
    agent: String,
    /// Turn automatic reflection on
    #[arg(long)]
    on: bool,
    /// Turn automatic reflection off
    #[arg(long, conflicts_with = "on")]
    off: bool,
    /// Seconds from the first new event until the agent reflects
    #[arg(long)]
    after_seconds: Option<u32>,
    /// Maximum number of tokens that one reflection may use
    #[arg(long)]
    token_budget: Option<u32>,
}

impl ReflectionArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let Self {
            agent,
            on,
            off,
            after_seconds,
            token_budget,
        } = self;
        let enabled = if on || off { Some(on) } else { None };
        if enabled.is_none() && after_seconds.is_none() && token_budget.is_none() {
            return ctx
                .call_and_print::<GetReflection>(AgentName { agent }, render_settings)
                .await;
        }
        let changes = ReflectionChanges {
            agent,
            enabled,
            after_seconds,
            token_budget,
        };
        ctx.call_and_print::<UpdateReflection>(changes, render_settings)
            .await
    }
}

fn render_queued(queued: &QueuedReflections) -> String {
    if queued.projects.is_empty() {
        return "There is nothing new to reflect on.".to_owned();
    }
    format!("Queued a reflection for: {}.", queued.projects.join(", "))
}

fn render_settings(reflection: &Reflection) -> String {
    let state = if reflection.enabled { "on" } else { "off" };
    let heading = format!("Reflection is {state} for {}", reflection.agent);
    let fields = [
        ("Delay", format!("{} s", reflection.after_seconds)),
        ("Budget", format!("{} tokens", reflection.token_budget)),
        ("New events", reflection.news.to_string()),
        ("Next", or_empty(&reflection.next_at.map(local_time))),
    ];
    let recent_runs = join(reflection.recent.iter().map(render_run), "\n");
    details(heading, &fields, &[("Recent reflections", &recent_runs)])
}

fn render_run(run: &ReflectionRun) -> String {
    format!(
        "{}  {}  {}  {} tokens",
        local_time(run.created_at),
        run.project,
        run.state,
        run.tokens
    )
}
