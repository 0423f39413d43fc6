//! `belay task create`.

use anyhow::Result;
use belay_protocol::api::*;

use super::watch::wait_until_done;
use crate::args::attachments::AttachArgs;
use crate::args::model::TaskModelArgs;
use crate::args::parsers::text_or_stdin;
use crate::args::priority_labels::PriorityLabelArgs;
use crate::checkout_project::CheckoutProject;
use crate::context::Context;
use crate::render::tasks::status_line;

#[derive(clap::Args)]
pub struct CreateArgs {
    /// One-line title
    title: String,
    /// Everything the assignee needs to know, in Markdown; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    description: Option<String>,
    /// Agent, team or person to assign the task to
    #[arg(long, short)]
    assignee: Option<String>,
    /// Agent or person who verifies the result
    #[arg(long, short)]
    reviewer: Option<String>,
    /// Project to create the task in [default: the project of the current git checkout, if any]
    #[arg(long, short)]
    project: Option<String>,
    #[command(flatten)]
    common: PriorityLabelArgs,
    #[command(flatten)]
    model_settings: TaskModelArgs,
    /// Let the agent only read until a person approves its implementation plan
    #[arg(long)]
    plan_first: bool,
    /// Related issue, such as I3
    #[arg(long)]
    issue: Option<String>,
    /// Tasks that must be done first, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "TASK")]
    depends_on: Vec<String>,
    /// Create the task as a subtask of this task
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// Shell command that must pass before the task is completed [default: the project's check]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Block the task after this many failed attempts [default: 5]
    #[arg(long)]
    max_attempts: Option<u32>,
    /// Branch to merge into [default: the project's base branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Existing branch to continue, with its pull request if it has one
    #[arg(long, value_name = "BRANCH")]
    from_branch: Option<String>,
    #[command(flatten)]
    attach: AttachArgs,
    /// Stream the work, then exit with 0 if the task is done, or 1 if it is blocked or canceled
    #[arg(long, short, requires = "assignee")]
    wait: bool,
}

impl CreateArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let attachments = self.attach.upload(ctx).await?;
        // With an issue or a parent, the server infers the project.
        let server_infers_project = self.issue.is_some() || self.parent.is_some();
        let mut project = self.project;
        if project.is_none() && !server_infers_project {
            project = CheckoutProject::find(ctx.client()?)
                .await?
                .name_or_warn(ctx);
        }
        let input = NewTask {
            title: self.title,
            description: self.description,
            project,
            assignee: self.assignee,
            reviewer: self.reviewer,
            priority: self.common.priority,
            model: self.model_settings.model,
            effort: self.model_settings.effort,
            labels: self.common.labels,
            plan_first: self.plan_first.then_some(true),
            issue: self.issue,
            attachments,
            depends_on: self.depends_on,
            parent: self.parent,
            check: self.check,
            max_attempts: self.max_attempts,
            base: self.base,
            from_branch: self.from_branch,
        };
        if !self.wait {
            return ctx.call_and_print::<CreateTask>(input, status_line).await;
        }
        let key = ctx.call::<CreateTask>(input).await?.card.key;
        errln!("Created {key}. Ctrl-C stops watching, but the task keeps running.");
        wait_until_done(ctx, &key).await
    }
}
