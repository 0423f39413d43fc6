//! Streams a task's work until it ends, for `task logs`, `task wait` and the `--wait` flags.

use anyhow::{Result, bail};
use belay_protocol::api::*;
use belay_protocol::errors::Code;

use crate::activity_log::{LogOutput, LogSource};
use crate::args::logs::LogArgs;
use crate::client::Client;
use crate::context::Context;
use crate::output::or_empty;
use crate::render;
use crate::render::tasks::status_line;

pub async fn print_logs(ctx: &Context, key: &str, options: LogArgs) -> Result<()> {
    let client = ctx.client()?;
    let source = LogSource::Task(key);
    let output = LogOutput::for_logs(ctx, options.full);
    let after = match options.tail {
        Some(count) => source.cursor_before_last(client, count).await?,
        None => None,
    };
    if options.follow {
        let task = follow(ctx, key, after, output).await?;
        errln!("{}", status_line(&task));
    } else {
        source.print_after(client, after, output).await?;
    }
    Ok(())
}

/// Streams a task's work and prints its outcome. Fails unless it ends completed or verified.
pub async fn wait_until_done(ctx: &Context, key: &str) -> Result<()> {
    let task = follow(ctx, key, None, LogOutput::for_wait(ctx)).await?;
    let card = &task.card;
    if matches!(card.state, TaskState::Completed | TaskState::Verified) {
        ctx.print(&task, render_outcome);
        return Ok(());
    }
    if ctx.json {
        ctx.print(&task, status_line);
    }
    bail!("{} is {}. {}", card.key, card.state, or_empty(&task.reason))
}

/// A merge that was requested, and where its activity starts.
pub struct RequestedMerge {
    key: String,
    last_entry: Option<i64>,
}

pub async fn request_merge(ctx: &Context, request: MergeRequest) -> Result<RequestedMerge> {
    let last_entry = LogSource::Task(&request.task)
        .cursor_before_last(ctx.client()?, 0)
        .await?;
    let key = ctx.call::<MergeTask>(request).await?.card.key;
    Ok(RequestedMerge { key, last_entry })
}

impl RequestedMerge {
    /// Streams the merge, and returns the task, whether or not it has merged.
    pub async fn wait(self, ctx: &Context) -> Result<Task> {
        follow(ctx, &self.key, self.last_entry, LogOutput::for_wait(ctx)).await
    }
}

pub fn render_merged(task: &Task) -> String {
    let base = or_empty(&task.code.base);
    let commit = or_empty(&task.code.merge_commit);
    format!("{} is merged into {base}, as {commit:.10}.", task.card.key)
}

fn render_outcome(task: &Task) -> String {
    let status = format!("{} is {}.", task.card.key, render::tasks::state(&task.card));
    match &task.summary {
        Some(summary) => format!("{status} {summary}"),
        None => status,
    }
}

/// Prints a task's activity until nothing more can happen without a person, and returns the task.
/// Wait reasons and thread messages go to stderr. No entry is lost or repeated if the server
/// restarts.
async fn follow(
    ctx: &Context,
    key: &str,
    mut last_entry: Option<i64>,
    output: LogOutput,
) -> Result<Task> {
    // Events use the canonical key, which may differ from what the user typed.
    let key = ctx
        .call::<GetTask>(TaskKey {
            task: key.to_owned(),
        })
        .await?
        .card
        .key;
    let client = &ctx.client()?.with_unlimited_retries();
    let mut events = client.events(None);
    let mut last_message = None;
    let mut last_wait_reason = String::new();
    loop {
        events
            .wait_for_change(|event| event["task"].is_null() || event["task"] == *key)
            .await?;
        // Read the task first: if it has ended, all of its activity is already stored.
        let task = client
            .call::<GetTask>(TaskKey { task: key.clone() })
            .await?;
        last_entry = LogSource::Task(&key)
            .print_after(client, last_entry, output)
            .await?;
        last_message = print_thread_messages(client, &key, last_message).await?;
        if !task.follow_up_pending && has_ended(client, &task.card).await? {
            return Ok(task);
        }
        let wait_reason = render::agents::wait_reason(&task.card.waiting);
        if wait_reason != last_wait_reason && !wait_reason.is_empty() {
            errln!("{key} is waiting: {wait_reason}");
        }
        last_wait_reason = wait_reason;
    }
}

async fn has_ended(client: &Client, task: &TaskCard) -> Result<bool> {
    let is_reviewed_by_agent = match &task.reviewer {
        Some(reviewer) if task.state == TaskState::Completed => {
            is_unarchived_agent(client, reviewer).await?
        }
        _ => false,
    };
    Ok(task.has_ended(is_reviewed_by_agent))
}

async fn is_unarchived_agent(client: &Client, name: &str) -> Result<bool> {
    match client
        .call::<GetAgent>(AgentName {
            agent: name.to_owned(),
        })
        .await
    {
        Ok(agent) => Ok(agent.lifecycle != Lifecycle::Archived),
        Err(problem) if problem.code == Code::NotFound => Ok(false),
        Err(problem) => Err(problem.into()),
    }
}

/// Prints the thread's messages after the sequence number `after`, except notices. Returns the
/// sequence number to continue from.
async fn print_thread_messages(
    client: &Client,
    key: &str,
    mut after: Option<i64>,
) -> Result<Option<i64>> {
    loop {
        let filter = MessageFilter {
            conversation: key.to_owned(),
            after,
            ..Default::default()
        };
        let page = client.call::<ListMessages>(filter).await?;
        for message in &page.items {
            if message.kind != MessageKind::Notice {
                errln!(
                    "In the thread, from {}",
                    render::conversations::message(message)
                );
            }
            after = Some(message.seq);
        }
        if page.next_cursor.is_none() {
            return Ok(after);
        }
    }
}
