//! `belay task verify`, `merge` and `cancel`, which take several keys. Each task is a request of its
//! own, so one that is refused does not hold up the others.

use anyhow::{Result, bail};
use belay_protocol::api::*;
use belay_protocol::errors::Problem;

use super::watch;
use crate::args::parsers::text_or_stdin;
use crate::context::Context;
use crate::error::UsageError;
use crate::output::{to_json_line, to_json_pretty};
use crate::render::tasks::status_line;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// Task keys, such as T12; inside an agent's run, defaults to the run's task
    #[arg(
        value_name = "TASK",
        required = true,
        env = "BELAY_TASK",
        hide_env = true
    )]
    tasks: Vec<String>,
    /// What was done and how it was checked; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    summary: Option<String>,
    #[command(flatten)]
    reviewed: ReviewedCommitArg,
}

#[derive(clap::Args)]
pub struct MergeArgs {
    /// Task keys, such as T12, in the order in which to queue them
    #[arg(value_name = "TASK", required = true)]
    tasks: Vec<String>,
    #[command(flatten)]
    reviewed: ReviewedCommitArg,
    /// Message of the commit that lands the task; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    message: Option<String>,
    /// Stream the merge, then exit with 0 only if every task is merged
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct CancelArgs {
    /// Task keys, such as T12
    #[arg(value_name = "TASK", required = true)]
    tasks: Vec<String>,
    /// Reason for the change
    #[arg(long, short)]
    reason: Option<String>,
}

#[derive(clap::Args)]
struct ReviewedCommitArg {
    /// The commit that you reviewed; fails if the task has another by now
    #[arg(long)]
    commit: Option<String>,
}

impl VerifyArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let batch = Batch::new(ctx, self.tasks);
        batch.forbid_for_several("--commit", &self.reviewed.commit)?;
        let input = |task| Verification {
            task,
            summary: self.summary.clone(),
            commit: self.reviewed.commit.clone(),
        };
        batch.call_for_each::<VerifyTask>(input).await
    }
}

impl CancelArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let input = |task| OptionalTaskReason {
            task,
            reason: self.reason.clone(),
        };
        Batch::new(ctx, self.tasks)
            .call_for_each::<CancelTask>(input)
            .await
    }
}

impl MergeArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let mut batch = Batch::new(ctx, self.tasks);
        batch.forbid_for_several("--commit", &self.reviewed.commit)?;
        batch.forbid_for_several("--message", &self.message)?;
        let input = |task| MergeRequest {
            task,
            commit: self.reviewed.commit.clone(),
            message: self.message.clone(),
        };
        if !self.wait {
            return batch.call_for_each::<MergeTask>(input).await;
        }
        // All are queued first, so that the merge queue can check them together.
        let mut merges = Vec::new();
        for key in batch.keys.clone() {
            match watch::request_merge(ctx, input(key.clone())).await {
                Ok(merge) => merges.push(merge),
                Err(error) => batch.record_failure(&key, error)?,
            }
        }
        for merge in merges {
            let task = merge.wait(ctx).await?;
            let key = task.card.key.clone();
            if task.card.landing == Some(MergeState::Merged) {
                batch.print(task, watch::render_merged);
                continue;
            }
            let reason = task.reason.as_deref().unwrap_or_default();
            let error = anyhow::anyhow!("{key} is not merged. {reason}");
            if ctx.json {
                batch.print(task, status_line);
            }
            batch.record_failure(&key, error)?;
        }
        batch.finish()
    }
}

/// The keys of one command, and what became of them. With one key, the command's output is that
/// task or its error. With several, `--json` prints an array of tasks.
struct Batch<'a> {
    ctx: &'a Context,
    keys: Vec<String>,
    json_tasks: Vec<Task>,
    failed_keys: Vec<String>,
}

impl<'a> Batch<'a> {
    fn new(ctx: &'a Context, arguments: Vec<String>) -> Self {
        let mut keys: Vec<String> = Vec::new();
        for key in arguments {
            if !keys.iter().any(|other| other.eq_ignore_ascii_case(&key)) {
                keys.push(key);
            }
        }
        Self {
            ctx,
            keys,
            json_tasks: Vec::new(),
            failed_keys: Vec::new(),
        }
    }

    fn is_single(&self) -> bool {
        self.keys.len() == 1
    }

    fn forbid_for_several(&self, flag: &str, value: &Option<String>) -> Result<()> {
        if value.is_some() && !self.is_single() {
            bail!(UsageError::new(format!(
                "{flag} applies to one task. Give only one key with it."
            )));
        }
        Ok(())
    }

    async fn call_for_each<O: Operation<Output = Task>>(
        mut self,
        input: impl Fn(String) -> O::Input,
    ) -> Result<()> {
        for key in self.keys.clone() {
            match self.ctx.call::<O>(input(key.clone())).await {
                Ok(task) => self.print(task, status_line),
                Err(error) => self.record_failure(&key, error)?,
            }
        }
        self.finish()
    }

    fn print(&mut self, task: Task, render: fn(&Task) -> String) {
        if self.ctx.json && !self.is_single() {
            self.json_tasks.push(task);
        } else {
            self.ctx.print(&task, render);
        }
    }

    fn record_failure(&mut self, key: &str, error: anyhow::Error) -> Result<()> {
        if self.is_single() {
            return Err(error);
        }
        match error.downcast_ref::<Problem>() {
            Some(problem) if self.ctx.json => errln!("{}", to_json_line(problem)),
            _ => errln!("error: {key}: {error:#}"),
        }
        self.failed_keys.push(key.to_owned());
        Ok(())
    }

    fn finish(self) -> Result<()> {
        if self.ctx.json && !self.is_single() {
            outln!("{}", to_json_pretty(&self.json_tasks));
        }
        if !self.failed_keys.is_empty() {
            bail!(
                "The command failed for {} of {} tasks: {}.",
                self.failed_keys.len(),
                self.keys.len(),
                self.failed_keys.join(", ")
            );
        }
        Ok(())
    }
}
