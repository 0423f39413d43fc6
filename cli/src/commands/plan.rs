//! `belay plan`: creates and shows graphs of dependent tasks.

use std::path::PathBuf;

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::plan_file::PlanFile;
use crate::checkout_project::CheckoutProject;
use crate::context::Context;
use crate::output::{or_empty, table};

#[derive(clap::Subcommand)]
pub enum PlanCommand {
    /// Create all the tasks in a plan file; if one is invalid, none are created
    Apply {
        /// The plan, as a YAML file; `-` reads standard input
        file: PathBuf,
        /// Validate the plan and show what it would create
        #[arg(long)]
        dry_run: bool,
    },
    /// Show a task and all the tasks that are linked to it
    Show {
        /// Task key, such as T12
        task: String,
    },
}

impl PlanCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Apply { file, dry_run } => {
                let file = PlanFile::read(&file)?;
                let mut plan: NewPlan = file.parse()?;
                if plan.project.is_none() && plan.issue.is_none() && plan.parent.is_none() {
                    plan.project = CheckoutProject::find(ctx.client()?)
                        .await?
                        .name_or_warn(ctx);
                }
                plan.dry_run = Some(dry_run || plan.dry_run == Some(true));
                let result = ctx.call_and_print::<CreatePlan>(plan, render_plan).await;
                result.map_err(|error| file.locate_error(error))
            }
            Self::Show { task } => {
                ctx.call_and_print::<GetTaskGraph>(TaskKey { task }, render_graph)
                    .await
            }
        }
    }
}

fn render_plan(plan: &Plan) -> String {
    let rows = plan.tasks.iter().map(|task| {
        vec![
            task.key.clone(),
            or_empty(&task.id),
            or_empty(&task.assignee),
            render_dependencies(&task.links),
            or_empty(&task.links.parent),
            task.title.clone(),
        ]
    });
    let mut text = table(
        &["KEY", "ID", "ASSIGNEE", "WAITS FOR", "PARENT", "TITLE"],
        rows,
    );
    if !plan.created {
        text.push_str("\nThis was a dry run. Nothing was created.");
    }
    text
}

fn render_graph(graph: &TaskGraph) -> String {
    let rows = graph.tasks.iter().map(|task| {
        vec![
            task.key.clone(),
            task.state.to_string(),
            or_empty(&task.assignee.as_ref().or(task.team.as_ref())),
            render_dependencies(&task.links),
            or_empty(&task.links.parent),
            task.title.clone(),
        ]
    });
    table(
        &["KEY", "STATE", "ASSIGNEE", "WAITS FOR", "PARENT", "TITLE"],
        rows,
    )
}

fn render_dependencies(links: &TaskLinks) -> String {
    let mut dependencies = links.depends_on.clone();
    dependencies.extend(
        links
            .fallback_for
            .iter()
            .map(|key| format!("{key} to fail")),
    );
    dependencies.join(", ")
}
