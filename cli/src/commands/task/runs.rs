//! `belay task runs`.

use anyhow::Result;
use belay_protocol::api::{ListTaskRuns, TaskRun, TaskRunFilter};
use indicatif::HumanBytes;

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{TableRow, or_empty, time_ago};

pub async fn print(ctx: &Context, task: String) -> Result<()> {
    let filter = TaskRunFilter {
        task,
        ..TaskRunFilter::default()
    };
    ctx.print_list::<ListTaskRuns, _>(filter, ListLimit::ALL)
        .await
}

impl TableRow for TaskRun {
    const HEADER: &[&str] = &[
        "STARTED", "AGENT", "KIND", "WORKER", "MODEL", "EFFORT", "SANDBOX", "MEMORY", "CPU",
        "RESULT",
    ];
    const EMPTY_MESSAGE: &str = "No agent has started on the task.";

    fn cells(&self) -> Vec<String> {
        let cpu = self.cpu_ms.map(|ms| format!("{:.1}s", ms as f64 / 1000.0));
        let result = match &self.reason {
            Some(reason) => reason.lines().next().unwrap_or_default(),
            None => "Running.",
        };
        let effort = match self.unapplied_effort {
            Some(asked) => format!(
                "{} (not {asked})",
                self.effort.as_deref().unwrap_or("default")
            ),
            None => or_empty(&self.effort),
        };
        vec![
            time_ago(self.started_at),
            self.agent.clone(),
            self.kind.to_string(),
            self.worker.clone(),
            or_empty(&self.model),
            effort,
            if self.sandboxed { "yes" } else { "no" }.to_owned(),
            or_empty(&self.peak_memory_bytes.map(HumanBytes)),
            or_empty(&cpu),
            result.to_owned(),
        ]
    }
}
