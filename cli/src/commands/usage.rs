//! `belay usage`: reports token usage and cost.

use std::time::Duration;

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::time::Time;

use crate::args::enum_parser;
use crate::context::Context;
use crate::output::table;

#[derive(clap::Args)]
pub struct UsageArgs {
    /// What to group the totals by
    #[arg(long, short, default_value = "agent", value_parser = enum_parser!(UsageGrouping))]
    by: UsageGrouping,
    /// Number of past days to include
    #[arg(long, short, default_value_t = 30)]
    days: u16,
    /// Filter by agent
    #[arg(long, short)]
    agent: Option<String>,
    /// Filter by project
    #[arg(long, short)]
    project: Option<String>,
    /// Filter by task
    #[arg(long, short)]
    task: Option<String>,
    /// Number of groups to list, starting with the most tokens [default: 50]
    #[arg(long, short = 'n')]
    limit: Option<u32>,
}

impl UsageArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let filter = UsageFilter {
            from: Some(Time::now() - Duration::from_hours(24) * self.days.into()),
            by: Some(self.by),
            agent: self.agent,
            project: self.project,
            task: self.task,
            limit: self.limit,
            ..Default::default()
        };
        ctx.call_and_print::<GetUsage>(filter, |report| render_report(report, self.by))
            .await
    }
}

fn render_report(report: &UsageReport, grouping: UsageGrouping) -> String {
    let mut rows = Vec::new();
    for group in &report.groups {
        rows.push(usage_row(
            group.name.as_deref().unwrap_or("(other)"),
            &group.usage,
        ));
    }
    rows.push(usage_row("(total)", &report.total));
    let group_column = grouping.as_str().to_uppercase();
    table(
        &[
            &group_column,
            "INPUT",
            "OUTPUT",
            "CACHE READ",
            "CACHE WRITE",
            "COST",
        ],
        rows,
    )
}

fn usage_row(name: &str, usage: &Usage) -> Vec<String> {
    let cost_suffix = if usage.partial && usage.unpriced_tokens == 0 {
        " or more"
    } else {
        ""
    };
    vec![
        name.to_owned(),
        usage.input_tokens.to_string(),
        usage.output_tokens.to_string(),
        usage.cache_read_tokens.to_string(),
        usage.cache_write_tokens.to_string(),
        usage.format_cost() + cost_suffix,
    ]
}
