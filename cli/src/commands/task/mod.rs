//! `belay task`: creates tasks and moves them through their lifecycle.

mod bulk;
mod comment;
mod create;
mod edit;
mod exec;
mod export;
mod files;
mod forward;
mod implementation_plan;
mod list;
mod revisions;
mod runs;
mod view;
pub mod watch;

use anyhow::Result;
use belay_protocol::api::*;
use serde_json::json;

use self::view::render_details;
use crate::args::logs::LogArgs;
use crate::args::parsers::text_or_stdin;
use crate::client::to_json_object;
use crate::context::Context;
use crate::output::{print_response_body, to_json_pretty};
use crate::render::tasks::status_line;

#[derive(clap::Subcommand)]
pub enum TaskCommand {
    /// Create a task
    Create(create::CreateArgs),
    /// List tasks, newest first
    #[command(visible_alias = "ls")]
    List(list::ListArgs),
    /// Show a task
    Show(TaskKeyArg),
    /// Print what agents did on a task
    Logs {
        #[command(flatten)]
        key: TaskKeyArg,
        #[command(flatten)]
        options: LogArgs,
    },
    /// Write a task's whole history as one Markdown transcript
    Export(export::ExportArgs),
    /// Stream a task's work, then exit with 0 if it is done, or 1 if it is blocked or canceled
    Wait {
        /// Task key, such as T12
        task: String,
    },
    /// Edit a task
    Edit(edit::EditArgs),
    /// Approve the implementation plan of a --plan-first task, so that its agent can edit
    ApprovePlan(implementation_plan::ApprovePlanArgs),
    /// Send the implementation plan of a --plan-first task back to its agent
    RejectPlan(implementation_plan::RejectPlanArgs),
    /// Assign a task to an agent, a team or a person
    Assign {
        /// Task key, such as T12
        task: String,
        /// Name of the agent, team or person
        assignee: String,
    },
    /// Unassign a task, and stop the work on it
    Unassign {
        /// Task key, such as T12
        task: String,
    },
    /// Mark a task as completed
    Complete(SummaryArgs),
    /// Confirm that tasks that someone else completed are really done
    Verify(bulk::VerifyArgs),
    /// Print a task's own changes
    Diff {
        #[command(flatten)]
        key: TaskKeyArg,
        /// Print the changes of this revision [default: the latest]
        #[arg(long, value_name = "NUMBER")]
        revision: Option<u32>,
    },
    /// List the submissions of a task's work
    Revisions(TaskKeyArg),
    /// List a task's runs, with why each ended and its peak memory and CPU time
    Runs(TaskKeyArg),
    /// List or download the files in the folder of a task that has no repository
    Files(files::FilesArgs),
    /// Run a command in a task's folder, on whichever worker, and exit with its code
    Exec(exec::ExecArgs),
    /// Open a shell in a task's folder
    Shell(exec::ShellArgs),
    /// Forward a local port to a port of a task's run or shell
    Forward(forward::ForwardArgs),
    /// Merge tasks' branches, or open their pull requests; this also verifies a completed task
    Merge(bulk::MergeArgs),
    /// Create a task that undoes a merged one
    Revert(OptionalReasonArgs),
    /// Send a completed task back for another attempt
    Reject(RequiredReasonArgs),
    /// Mark a task as blocked, because the work cannot continue
    Block(RequiredReasonArgs),
    /// Unblock a task, and reset its count of attempts
    Unblock(OptionalReasonArgs),
    /// Cancel tasks, and stop the work on them
    Cancel(bulk::CancelArgs),
    /// Reopen a canceled or verified task
    Reopen(OptionalReasonArgs),
    /// Post a comment in a task's thread
    Comment(comment::CommentArgs),
}

#[derive(clap::Args)]
pub struct TaskKeyArg {
    /// Task key, such as T12; inside an agent's run, defaults to the run's task
    #[arg(env = "BELAY_TASK", hide_env = true)]
    task: String,
}

#[derive(clap::Args)]
pub struct SummaryArgs {
    #[command(flatten)]
    key: TaskKeyArg,
    /// What was done and how it was checked; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    summary: Option<String>,
}

impl From<SummaryArgs> for TaskSummary {
    fn from(args: SummaryArgs) -> Self {
        Self {
            task: args.key.task,
            summary: args.summary,
        }
    }
}

#[derive(clap::Args)]
pub struct RequiredReasonArgs {
    #[command(flatten)]
    key: TaskKeyArg,
    /// What is wrong and what must change; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    reason: String,
}

#[derive(clap::Args)]
pub struct OptionalReasonArgs {
    /// Task key, such as T12
    task: String,
    /// Reason for the change
    #[arg(long, short)]
    reason: Option<String>,
}

impl From<OptionalReasonArgs> for OptionalTaskReason {
    fn from(args: OptionalReasonArgs) -> Self {
        Self {
            task: args.task,
            reason: args.reason,
        }
    }
}

impl TaskCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create(args) => args.run(ctx).await,
            Self::List(args) => args.run(ctx).await,
            Self::Show(TaskKeyArg { task }) => {
                ctx.call_and_print::<GetTask>(TaskKey { task }, render_details)
                    .await
            }
            Self::Logs { key, options } => watch::print_logs(ctx, &key.task, options).await,
            Self::Export(args) => args.run(ctx).await,
            Self::Wait { task } => watch::wait_until_done(ctx, &task).await,
            Self::Edit(args) => {
                ctx.call_and_print::<UpdateTask>(args.into(), render_details)
                    .await
            }
            Self::ApprovePlan(args) => args.run(ctx).await,
            Self::RejectPlan(args) => args.run(ctx).await,
            Self::Assign { task, assignee } => {
                transition::<AssignTask>(ctx, Assignment { task, assignee }).await
            }
            Self::Unassign { task } => {
                let assignee = String::new();
                transition::<AssignTask>(ctx, Assignment { task, assignee }).await
            }
            Self::Complete(args) => transition::<CompleteTask>(ctx, args.into()).await,
            Self::Verify(args) => args.run(ctx).await,
            Self::Diff {
                key: TaskKeyArg { task },
                revision,
            } => print_diff(ctx, DiffQuery { task, revision }).await,
            Self::Files(args) => args.run(ctx).await,
            Self::Exec(args) => args.run(ctx).await,
            Self::Shell(args) => args.run(ctx).await,
            Self::Forward(args) => args.run(ctx).await,
            Self::Revisions(key) => revisions::print(ctx, key.task).await,
            Self::Runs(key) => runs::print(ctx, key.task).await,
            Self::Merge(args) => args.run(ctx).await,
            Self::Revert(args) => transition::<RevertTask>(ctx, args.into()).await,
            Self::Reject(args) => {
                let input = Rejection {
                    task: args.key.task,
                    reason: args.reason,
                    comments: Vec::new(),
                };
                transition::<RejectTask>(ctx, input).await
            }
            Self::Block(args) => {
                let input = TaskReason {
                    task: args.key.task,
                    reason: args.reason,
                };
                transition::<BlockTask>(ctx, input).await
            }
            Self::Unblock(args) => transition::<UnblockTask>(ctx, args.into()).await,
            Self::Cancel(args) => args.run(ctx).await,
            Self::Reopen(args) => transition::<ReopenTask>(ctx, args.into()).await,
            Self::Comment(args) => args.run(ctx).await,
        }
    }
}

/// Calls an operation that changes a task's state, and prints the new status.
async fn transition<O: Operation<Output = Task>>(ctx: &Context, input: O::Input) -> Result<()> {
    ctx.call_and_print::<O>(input, status_line).await
}

async fn print_diff(ctx: &Context, query: DiffQuery) -> Result<()> {
    let input = to_json_object(&query);
    let response = ctx
        .client()?
        .call_streaming(&GetTaskDiff::DECLARATION, input)
        .await?;
    if !ctx.json {
        return print_response_body(response).await;
    }
    let diff = response.text().await?;
    outln!("{}", to_json_pretty(&json!({ "diff": diff })));
    Ok(())
}
