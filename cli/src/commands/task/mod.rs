//! `belay task`

mod fields;
mod view;

use anyhow::Result;
use belay_protocol::api::*;

use self::fields::{Create, Edit, Key, List};
use self::view::describe;
use super::activity::{Logs, await_merge, await_outcome};
use super::file::Attach;
use super::phrases::{receipt, status};
use super::session::{Session, text_or_stdin};
use crate::client::fields_of;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a task
    Create(Create),
    /// List tasks, newest first
    #[command(visible_alias = "ls")]
    List(List),
    /// Show a task
    Show(Key),
    /// Print what agents did on a task
    Logs {
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        logs: Logs,
    },
    /// Stream a task's work, then exit with 0 if it is done and 1 if it is blocked or canceled
    Wait { task: String },
    /// Edit a task
    Edit(Edit),
    /// Give a task to an agent, a team or a person
    Assign { task: String, assignee: String },
    /// Take a task from its assignee, and stop the work on it
    Unassign { task: String },
    /// Say that a task is done
    Complete(Summary),
    /// Confirm that someone else's completed task is really done
    Verify(Summary),
    /// Print a task's changes against its base branch
    Diff(Key),
    /// Merge a task's branch, or open its pull request; this verifies a completed task
    Merge {
        task: String,
        /// Stream the merge, then exit with 0 if it is merged
        #[arg(long, short)]
        wait: bool,
    },
    /// Send a completed task back for another attempt
    Reject(Reason),
    /// Say that a task cannot go on
    Block(Reason),
    /// Let a blocked task go on, with its attempts renewed
    Unblock(Remark),
    /// Cancel a task, and stop the work on it
    Cancel(Remark),
    /// Open a canceled or verified task again
    Reopen(Remark),
    /// Write in a task's thread
    Comment {
        task: String,
        /// `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        body: String,
        #[command(flatten)]
        attach: Attach,
        /// Make it a comment on this line of the diff
        #[arg(long, value_name = "PATH:LINE", value_parser = place, conflicts_with = "Attach")]
        on: Option<(String, u32)>,
    },
}

#[derive(clap::Args)]
pub struct Summary {
    #[command(flatten)]
    key: Key,
    /// What was done and how it was checked; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    summary: Option<String>,
}

#[derive(clap::Args)]
pub struct Reason {
    #[command(flatten)]
    key: Key,
    /// What must change; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    reason: String,
}

#[derive(clap::Args)]
pub struct Remark {
    /// A key such as T12
    task: String,
    #[arg(long, short)]
    reason: Option<String>,
}

fn place(argument: &str) -> Result<(String, u32), &'static str> {
    let place = argument.rsplit_once(':').and_then(|(path, line)| Some((path.to_owned(), line.parse().ok()?)));
    place.ok_or("write a path and a line, such as src/cart.rs:12")
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let summary = |it: Summary| TaskSummary { task: it.key.task, summary: it.summary };
        let reason = |it: Reason| TaskReason { task: it.key.task, reason: it.reason };
        let remark = |it: Remark| TaskRemark { task: it.task, reason: it.reason };
        match self {
            Self::Create(create) => create.run(session).await,
            Self::List(list) => list.run(session).await,
            Self::Show(Key { task }) => session.show::<GetTask>(TaskKey { task }, describe).await,
            Self::Logs { key, logs } => logs.of_task(session, &key.task).await,
            Self::Wait { task } => await_outcome(session, &task).await,
            Self::Edit(edit) => session.show::<UpdateTask>(edit.into(), describe).await,
            Self::Assign { task, assignee } => session.show::<AssignTask>(Assignment { task, assignee }, status).await,
            Self::Unassign { task } => {
                session.show::<AssignTask>(Assignment { task, assignee: String::new() }, status).await
            }
            Self::Complete(it) => session.show::<CompleteTask>(summary(it), status).await,
            Self::Verify(it) => session.show::<VerifyTask>(summary(it), status).await,
            Self::Diff(Key { task }) => {
                let diff = session.client()?.open(&GetTaskDiff::DECLARATION, fields_of(&TaskKey { task })).await?;
                if !session.json {
                    return super::api::print_download(diff).await;
                }
                session.print(&serde_json::json!({ "diff": diff.text().await? }), |_| String::new());
                Ok(())
            }
            Self::Merge { task, wait: false } => session.show::<MergeTask>(TaskKey { task }, status).await,
            Self::Merge { task, wait: true } => await_merge(session, task).await,
            Self::Reject(Reason { key: Key { task }, reason }) => {
                session.show::<RejectTask>(Rejection { task, reason, comments: Vec::new() }, status).await
            }
            Self::Block(it) => session.show::<BlockTask>(reason(it), status).await,
            Self::Unblock(it) => session.show::<UnblockTask>(remark(it), status).await,
            Self::Cancel(it) => session.show::<CancelTask>(remark(it), status).await,
            Self::Reopen(it) => session.show::<ReopenTask>(remark(it), status).await,
            Self::Comment { task, body, on: Some((path, line)), .. } => {
                let comments = vec![NewLineComment { path, line, side: None, body }];
                session.show::<CommentOnDiff>(NewLineComments { task, comments, body: None }, status).await
            }
            Self::Comment { task, body, attach, on: None } => {
                let message = NewTaskMessage { task, body, attachments: attach.upload(session).await? };
                session.show::<PostTaskMessage>(message, receipt).await
            }
        }
    }
}
