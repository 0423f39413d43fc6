//! `belay task export`: fetches everything about a task, and writes it as one Markdown document.

mod markdown;
mod transcript;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use belay_protocol::api::*;
use serde_json::json;

use super::TaskKeyArg;
use crate::activity_log::load_full_text;
use crate::client::to_json_object;
use crate::context::Context;
use crate::output::sanitize;

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    key: TaskKeyArg,
    /// Write to this file, instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Include the whole of each output that is over 16 KiB, and every field of tools' replies
    #[arg(long)]
    full: bool,
}

/// All lists are oldest first.
struct TaskRecord {
    task: Task,
    messages: Vec<Message>,
    activity: Vec<Activity>,
    runs: Vec<TaskRun>,
    revisions: Vec<Revision>,
    diff: String,
}

impl ExportArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let mut record = fetch(ctx, self.key.task).await?;
        if self.full {
            for entry in &mut record.activity {
                load_full_text(ctx.client()?, entry).await?;
            }
        }
        let markdown = sanitize(transcript::render(&record, self.full).trim_end());
        let Some(path) = self.output else {
            ctx.print(&json!({ "markdown": markdown }), |_| markdown.clone());
            return Ok(());
        };
        std::fs::write(&path, markdown + "\n")
            .with_context(|| format!("cannot write {}", path.display()))?;
        ctx.print(&json!({ "path": path.to_string_lossy() }), |_| {
            format!("Wrote {}.", path.display())
        });
        Ok(())
    }
}

async fn fetch(ctx: &Context, key: String) -> Result<TaskRecord> {
    let task = ctx.call::<GetTask>(TaskKey { task: key }).await?;
    let key = || task.card.key.clone();
    let messages = MessageFilter {
        conversation: key(),
        ..Default::default()
    };
    let activity = TaskActivityFilter {
        task: key(),
        order: Some(Order::Asc),
        ..Default::default()
    };
    let runs = TaskRunFilter {
        task: key(),
        ..Default::default()
    };
    let revisions = RevisionFilter {
        task: key(),
        ..Default::default()
    };
    let diff = to_json_object(&json!({ "task": key() }));
    let diff = ctx
        .client()?
        .call_streaming(&GetTaskDiff::DECLARATION, diff)
        .await?;
    Ok(TaskRecord {
        diff: diff.text().await?,
        messages: ctx.fetch_all::<ListMessages, _>(messages).await?,
        activity: ctx.fetch_all::<ListTaskActivity, _>(activity).await?,
        runs: ctx.fetch_all::<ListTaskRuns, _>(runs).await?,
        revisions: ctx.fetch_all::<ListRevisions, _>(revisions).await?,
        task,
    })
}
