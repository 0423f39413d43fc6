//! `belay task list`.

use anyhow::Result;
use belay_protocol::api::{ListTasks, TaskFilter, TaskState};

use crate::args::parsers::since;
use crate::args::priority_labels::PriorityLabelFilterArgs;
use crate::args::{ListLimit, enum_parser};
use crate::context::Context;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Filter by state; separate several with commas
    #[arg(long, short, value_delimiter = ',', value_parser = enum_parser!(TaskState))]
    state: Vec<TaskState>,
    /// Filter by project
    #[arg(long, short)]
    project: Option<String>,
    /// Filter by assignee
    #[arg(long, short)]
    assignee: Option<String>,
    #[command(flatten)]
    common: PriorityLabelFilterArgs,
    /// Filter by related issue, such as I3
    #[arg(long)]
    issue: Option<String>,
    /// Show only tasks whose thread you follow
    #[arg(long)]
    following: bool,
    /// Show only tasks that have changed since then, such as 12h, 7d or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = since)]
    since: Option<String>,
    #[command(flatten)]
    limit: ListLimit,
}

impl ListArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let filter = TaskFilter {
            state: self.state,
            project: self.project,
            assignee: self.assignee,
            creator: self.common.creator,
            priority: self.common.priority,
            label: self.common.label,
            issue: self.issue,
            following: self.following.then_some(true),
            since: self.since,
            ..Default::default()
        };
        ctx.print_list::<ListTasks, _>(filter, self.limit).await
    }
}
