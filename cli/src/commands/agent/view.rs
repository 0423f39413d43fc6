//! Formats agents and their work items.

use belay_protocol::api::{Agent, WorkItem};

use crate::output::{TableRow, details, join, or_empty};
use crate::render;

pub fn render_status(agent: &Agent) -> String {
    format!("{} is {}.", agent.name, agent.lifecycle)
}

pub fn render_details(agent: &Agent) -> String {
    let failover = agent
        .failover_seconds
        .map(|seconds| format!("after {seconds} s"));
    let fields = [
        (
            "State",
            format!("{}, {}", agent.lifecycle, agent.availability),
        ),
        ("Now", current_activity(agent)),
        ("Queued", agent.queued.to_string()),
        ("Worker", or_empty(&agent.worker)),
        ("Worker labels", agent.worker_labels.join(", ")),
        ("Fails over", or_empty(&failover)),
        ("Team", or_empty(&agent.team)),
        ("Role", or_empty(&agent.role)),
        ("Runtime", agent.runtime.clone()),
        ("Model", or_empty(&agent.model)),
        ("Effort", or_empty(&agent.effort)),
        ("Permission", agent.permission.to_string()),
        ("Variables", render::agents::variables(&agent.env)),
        ("MCP servers", join(agent.mcp_servers.keys(), ", ")),
        ("Skills", agent.skills.join(", ")),
        ("Owner", agent.owner.clone()),
        (
            "Shared with",
            render::identity::shared_with(agent.shared, &agent.shared_with),
        ),
        ("Usage", render::spending::usage_summary(&agent.usage)),
    ];
    details(
        &agent.name,
        &fields,
        &[("Instructions", &agent.instructions)],
    )
}

/// Returns why the agent failed, what it is waiting for, or what it is doing, in that order.
fn current_activity(agent: &Agent) -> String {
    let candidates = [
        or_empty(&agent.failure),
        render::agents::wait_reason(&agent.waiting),
        render::agents::current_step(&agent.step),
    ];
    candidates
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}

impl TableRow for Agent {
    const HEADER: &[&str] = &[
        "NAME",
        "STATE",
        "AVAILABILITY",
        "RUNTIME",
        "WORKER",
        "QUEUED",
        "NOW",
    ];
    const EMPTY_MESSAGE: &str =
        "No agents. Create one with `belay agent create NAME --runtime RUNTIME`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.lifecycle.to_string(),
            self.availability.to_string(),
            self.runtime.clone(),
            or_empty(&self.worker),
            self.queued.to_string(),
            current_activity(self),
        ]
    }
}

impl TableRow for WorkItem {
    const HEADER: &[&str] = &["KIND", "TASK", "STATE", "TITLE", "WAITING"];
    const EMPTY_MESSAGE: &str = "The agent has no unfinished work.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.kind.to_string(),
            or_empty(&self.task),
            self.state.to_string(),
            self.title.clone(),
            render::agents::wait_reason(&self.waiting),
        ]
    }
}
