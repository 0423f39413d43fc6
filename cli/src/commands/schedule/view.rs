//! Formats schedules.

use belay_protocol::api::{Execution, Schedule, ScheduleTimes};

use crate::output::{TableRow, details, join, local_time, or_empty};
use crate::render::schedules::last_execution;

pub fn render_details(schedule: &Schedule) -> String {
    let mut heading = schedule.name.clone();
    if schedule.paused {
        heading.push_str(" (paused)");
    }
    let fields = [
        ("When", render_timing(schedule)),
        ("Action", render_action(schedule)),
        ("Owner", schedule.owner.clone()),
        ("On overlap", schedule.overlap.to_string()),
        ("If missed", schedule.missed.to_string()),
        ("Last", last_execution(&schedule.last)),
    ];
    let upcoming = join(schedule.upcoming.iter().copied().map(local_time), "\n");
    details(heading, &fields, &[("Next, in your time zone", &upcoming)])
}

pub fn render_preview(times: &ScheduleTimes) -> String {
    if times.local.is_empty() {
        "Never.".to_owned()
    } else {
        times.local.join("\n")
    }
}

/// An execution that created no tasks has sent a message.
pub fn render_execution(execution: &Execution) -> String {
    if execution.tasks.is_empty() {
        "Sent.".to_owned()
    } else {
        format!("Created {}.", execution.tasks.join(", "))
    }
}

fn render_timing(schedule: &Schedule) -> String {
    match &schedule.cron {
        Some(cron) => format!("{cron} ({})", schedule.timezone),
        None => "once".to_owned(),
    }
}

fn render_action(schedule: &Schedule) -> String {
    if let Some(task) = &schedule.task {
        format!("task: {}", task.title)
    } else if let Some(plan) = &schedule.plan {
        format!("plan of {} tasks", plan.tasks.len())
    } else if let Some(message) = &schedule.message {
        format!("message to {}", message.agent)
    } else {
        String::new()
    }
}

impl TableRow for Schedule {
    const HEADER: &[&str] = &["NAME", "WHEN", "NEXT", "LAST", "ACTION"];
    const EMPTY_MESSAGE: &str =
        "No schedules. Create one with `belay schedule create NAME --cron @daily --task TITLE`.";

    fn cells(&self) -> Vec<String> {
        let next = if self.paused {
            "paused".to_owned()
        } else {
            or_empty(&self.next_at.map(local_time))
        };
        vec![
            self.name.clone(),
            render_timing(self),
            next,
            last_execution(&self.last),
            render_action(self),
        ]
    }
}
