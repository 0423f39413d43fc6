//! Formats workers.

use belay_protocol::api::Worker;

use crate::output::{TableRow, details, join, local_time, or_empty, time_ago};
use crate::render;

pub fn render_details(worker: &Worker) -> String {
    let since = local_time(worker.status_since);
    let capabilities: Vec<_> = worker
        .capabilities
        .iter()
        .map(|capability| capability.as_str())
        .collect();
    let fields = [
        (
            "Status",
            format!("{} since {since}{}", worker.status, status_suffix(worker)),
        ),
        ("Runtimes", render_runtimes(worker)),
        (
            "Slots",
            format!("{} of {} in use", worker.slots_used, worker.slots),
        ),
        ("Memory", render_memory(worker)),
        ("Labels", worker.labels.join(", ")),
        ("Permission", format!("at most {}", worker.max_permission)),
        ("Sandbox", render_sandbox(worker)),
        (
            "Capabilities",
            if capabilities.is_empty() {
                "none".to_owned()
            } else {
                capabilities.join(", ")
            },
        ),
        ("Host", worker.hostname.clone()),
        ("Platform", worker.platform.clone()),
        ("Version", worker.version.clone()),
        ("Skew", or_empty(&worker.skew)),
        ("Owner", worker.owner.clone()),
        (
            "Shared with",
            render::identity::shared_with(worker.shared, &worker.shared_with),
        ),
    ];
    details(&worker.name, &fields, &[])
}

fn render_memory(worker: &Worker) -> String {
    match (worker.available_memory_bytes, worker.memory_bytes) {
        (Some(available), Some(total)) => format!(
            "about {} of {} available",
            indicatif::HumanBytes(available),
            indicatif::HumanBytes(total)
        ),
        _ => String::new(),
    }
}

fn render_sandbox(worker: &Worker) -> String {
    match &worker.sandbox_problem {
        Some(problem) => format!("unavailable. {problem}"),
        None if worker.sandbox_required => "required for all work".to_owned(),
        None => "available".to_owned(),
    }
}

pub fn render_drain_progress(worker: &Worker) -> String {
    let name = &worker.name;
    match worker.slots_used {
        0 => format!("{name} is drained, with no runs left."),
        1 => format!("{name} is draining, with 1 run left."),
        runs => format!("{name} is draining, with {runs} runs left."),
    }
}

fn status_suffix(worker: &Worker) -> String {
    let mut suffix = String::new();
    if worker.draining {
        suffix.push_str(", draining");
    }
    if worker.rotating {
        suffix.push_str(", rotating");
    }
    suffix
}

fn render_runtimes(worker: &Worker) -> String {
    let runtimes = worker
        .runtimes
        .iter()
        .map(|runtime| match &runtime.problem {
            Some(problem) => format!("{} (not ready: {problem})", runtime.name),
            None => runtime.name.clone(),
        });
    join(runtimes, ", ")
}

impl TableRow for Worker {
    const HEADER: &[&str] = &[
        "NAME", "STATUS", "SINCE", "SLOTS", "OWNER", "VERSION", "RUNTIMES",
    ];
    const EMPTY_MESSAGE: &str = "No workers. Run `belay worker token` to add a machine.";

    fn cells(&self) -> Vec<String> {
        let mut version = self.version.clone();
        if self.skew.is_some() {
            version.push_str(" (differs)");
        }
        vec![
            self.name.clone(),
            format!("{}{}", self.status, status_suffix(self)),
            time_ago(self.status_since),
            format!("{}/{}", self.slots_used, self.slots),
            self.owner.clone(),
            version,
            render_runtimes(self),
        ]
    }
}
