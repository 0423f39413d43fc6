//! `belay report`: what happened since a given time, and what needs a person.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::parsers::since;
use crate::context::Context;
use crate::output::{local_time, or_empty, table, time_ago};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Start of the period, such as 12h, 7d, 2026-03-01 or "2026-03-01 18:00"
    #[arg(long, short, value_name = "TIME", default_value = "24h", value_parser = since)]
    since: String,
    /// Report on this project only
    #[arg(long, short)]
    project: Option<String>,
    /// Maximum number of rows in each list [default: 50]
    #[arg(long, short = 'n')]
    limit: Option<u32>,
}

impl ReportArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let query = ReportQuery {
            since: Some(self.since),
            project: self.project,
            limit: self.limit,
        };
        ctx.call_and_print::<GetReport>(query, render).await
    }
}

fn render(report: &Report) -> String {
    const NEEDS_YOU: &[&str] = &["TASK", "KIND", "OPENED", "SIZE", "COST", "WHY"];
    const FAILED: &[&str] = &["KEY", "STATE", "ASSIGNEE", "SIZE", "COST", "TITLE", "WHY"];
    const DONE: &[&str] = &["KEY", "ASSIGNEE", "ATTEMPTS", "SIZE", "COST", "TITLE"];
    const FIGURES: &[&str] = &[
        "NAME",
        "COMPLETED",
        "MERGED",
        "PASSED FIRST ATTEMPT",
        "FAILED ATTEMPTS",
        "REJECTIONS",
        "COST",
        "PER MERGED TASK",
    ];
    let Report { counts, .. } = report;
    let sections = [
        section(
            "Needs you",
            counts.needs_you,
            NEEDS_YOU,
            &report.needs_you,
            item_row,
        ),
        section("Failed", counts.failed, FAILED, &report.failed, failed_row),
        section("Merged", counts.merged, DONE, &report.merged, done_row),
        section(
            "Completed",
            counts.completed,
            DONE,
            &report.completed,
            done_row,
        ),
        section(
            "Agents",
            counts.agents,
            FIGURES,
            &report.agents,
            figures_row,
        ),
        section(
            "Models",
            counts.models,
            FIGURES,
            &report.models,
            figures_row,
        ),
    ];
    let mut parts = vec![format!(
        "Since {}: {}",
        local_time(report.since),
        report.headline()
    )];
    parts.extend(sections.into_iter().flatten());
    parts.join("\n\n")
}

/// `None` for an empty list.
fn section<T>(
    title: &str,
    total: u32,
    header: &[&str],
    items: &[T],
    row: fn(&T) -> Vec<String>,
) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    let mut text = format!(
        "{title} ({total})\n{}",
        table(header, items.iter().map(row))
    );
    let unlisted = (total as usize).saturating_sub(items.len());
    if unlisted > 0 {
        text += &format!("\nAnd {unlisted} more. Pass --limit to see them.");
    }
    Some(text)
}

fn item_row(item: &ReportedItem) -> Vec<String> {
    let task = item.task.as_ref();
    vec![
        or_empty(&task.map(|task| &task.key)),
        item.kind.to_string(),
        time_ago(item.opened_at),
        or_empty(&task.map(size)),
        or_empty(&task.map(|task| cost(&task.usage))),
        item.summary.clone(),
    ]
}

fn failed_row(task: &ReportedTask) -> Vec<String> {
    vec![
        task.key.clone(),
        task.state.to_string(),
        or_empty(&task.assignee),
        size(task),
        cost(&task.usage),
        task.title.clone(),
        or_empty(&task.reason),
    ]
}

fn done_row(task: &ReportedTask) -> Vec<String> {
    vec![
        task.key.clone(),
        or_empty(&task.assignee),
        task.attempts.to_string(),
        size(task),
        cost(&task.usage),
        task.title.clone(),
    ]
}

fn figures_row(figures: &ReportFigures) -> Vec<String> {
    let per_merged_task = match figures.cost_per_merged_task_usd {
        Some(cost) => format!("${cost:.2}"),
        None if figures.merged > 0 => "unknown".to_owned(),
        None => String::new(),
    };
    vec![
        figures
            .name
            .as_deref()
            .unwrap_or("(not reported)")
            .to_owned(),
        figures.completed.to_string(),
        figures.merged.to_string(),
        format!(
            "{} of {}",
            figures.first_attempt_passes, figures.first_attempts
        ),
        figures.failed_attempts.to_string(),
        figures.rejections.to_string(),
        cost(&figures.usage),
        per_merged_task,
    ]
}

fn size(task: &ReportedTask) -> String {
    or_empty(&task.diff.as_ref().map(DiffSize::summary))
}

fn cost(usage: &Usage) -> String {
    usage
        .format_reported_cost()
        .unwrap_or_else(|| "unknown".to_owned())
}
