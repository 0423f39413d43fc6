//! Creates one agent for each agent CLI that the local worker finds, including CLIs that are
//! installed while `belay up` runs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::capabilities::Capability;
use belay_protocol::errors::Code;

use crate::context::Context;
use crate::local::{read_json, write_private};

/// Lists the runtimes that have already been given an agent, so that a deleted agent is not
/// created again.
const STATE_FILE: &str = "agents-made.json";

/// Watches the worker's runtimes. Returns only on error.
pub async fn run(ctx: &Context, worker_name: &str) -> Result<()> {
    let state_file = ctx.data_dir.path()?.join(STATE_FILE);
    let mut creator = AgentCreator {
        ctx,
        handled_runtimes: read_json(&state_file)?.unwrap_or_default(),
        state_file,
        printed_messages: BTreeSet::new(),
    };
    let mut events = ctx.client()?.events(None);
    loop {
        events
            .wait_for_change(|event| event["worker"] == worker_name)
            .await?;
        let worker = ctx
            .call::<GetWorker>(WorkerName {
                worker: worker_name.to_owned(),
            })
            .await?;
        if worker.status == WorkerStatus::Online {
            creator.create_missing_agents(&worker).await?;
        }
    }
}

struct AgentCreator<'a> {
    ctx: &'a Context,
    state_file: PathBuf,
    handled_runtimes: BTreeSet<String>,
    printed_messages: BTreeSet<String>,
}

impl AgentCreator<'_> {
    async fn create_missing_agents(&mut self, worker: &Worker) -> Result<()> {
        let agent_clis: Vec<_> = worker
            .runtimes
            .iter()
            .filter(|runtime| runtime.kind != "command")
            .collect();
        if agent_clis.is_empty() {
            self.print_once(
                "No agent CLI is on the PATH. Install Claude Code, Codex, opencode, Gemini CLI or \
                 Qwen Code, and Belay will detect it.",
            );
            self.print_once("Until then, `belay tour` shows a demo task that needs no model.");
        }
        for runtime in agent_clis {
            if let Some(problem) = &runtime.problem {
                self.print_once(&format!("{} is not ready: {problem}", runtime.name));
            } else if !self.handled_runtimes.contains(&runtime.name) {
                self.create_agent(worker, &runtime.name).await?;
            }
        }
        Ok(())
    }

    /// Creates an agent that is named after its runtime.
    async fn create_agent(&mut self, worker: &Worker, name: &str) -> Result<()> {
        let permission = if worker.capabilities.contains(&Capability::Sandbox) {
            Permission::Auto
        } else {
            Permission::Edits
        };
        let agent = NewAgent {
            name: name.to_owned(),
            worker: Some(worker.name.clone()),
            runtime: Some(name.to_owned()),
            permission: Some(permission.min(worker.max_permission)),
            ..Default::default()
        };
        match self.ctx.client()?.call::<CreateAgent>(agent).await {
            Ok(_) => {
                let flag = self.ctx.data_dir.flag_suffix();
                self.print_once(&format!(
                    "Created the agent {name}. Try: belay task create \"…\" -a {name} --wait{flag}"
                ));
            }
            Err(problem) if problem.code == Code::NameTaken => {}
            Err(problem) => {
                // The runtime is not recorded, so the next change to the worker retries it.
                self.print_once(&format!("Cannot create an agent for {name}: {problem}"));
                return Ok(());
            }
        }
        self.handled_runtimes.insert(name.to_owned());
        write_private(
            &self.state_file,
            &serde_json::to_vec(&self.handled_runtimes)?,
        )
    }

    fn print_once(&mut self, message: &str) {
        if self.printed_messages.insert(message.to_owned()) {
            errln!("{message}");
        }
    }
}
