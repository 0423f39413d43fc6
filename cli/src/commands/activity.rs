//! Agents' work as text: `task logs`, `agent logs`, and following a task to its end.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use belay_protocol::api::*;
use belay_protocol::errors::Code;
use belay_protocol::limits::PAGE_MAX;

use super::message;
use super::phrases::{standing, status, waiting};
use super::session::Session;
use crate::client::Client;
use crate::client::events::changed;
use crate::output::{indented, or_blank, to_json};

/// How much of a tool's result is shown. `--json` has it all.
const RESULT_LINES: usize = 10;

#[derive(clap::Args)]
#[group(skip)]
pub struct Logs {
    /// Keep printing as it happens; for a task, until it is done, blocked or canceled
    #[arg(long, short)]
    follow: bool,
    /// Begin with only the last N entries
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(..i64::from(PAGE_MAX)))]
    tail: Option<u32>,
}

#[derive(Clone, Copy)]
enum Sink {
    Stdout,
    Stderr,
    /// One entry to a line, on stdout.
    Json,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Task(&'a str),
    Agent(&'a str),
}

impl Logs {
    pub async fn of_task(self, session: &Session, key: &str) -> Result<()> {
        let (client, source) = (session.client()?, Source::Task(key));
        let after = source.before_last(client, self.tail).await?;
        match self.follow {
            true => note!("{}", status(&follow_task(session, key, after, Sink::of(session)).await?)),
            false => _ = source.print(client, after, Sink::of(session)).await?,
        }
        Ok(())
    }

    /// An agent's history has no end, so this begins near the present.
    pub async fn of_agent(self, session: &Session, name: &str) -> Result<()> {
        let (client, source) = (session.client()?, Source::Agent(name));
        let mut after = source.before_last(client, self.tail.or(Some(100))).await?;
        after = source.print(client, after, Sink::of(session)).await?;
        let (client, mut events) = (client.with_patience(Duration::MAX), client.events(None));
        while self.follow && changed(&mut events, |event| event["agent"] == name).await? {
            after = source.print(&client, after, Sink::of(session)).await?;
        }
        Ok(())
    }
}

/// Streams a task's work and prints its outcome. Fails unless the task is done.
pub async fn await_outcome(session: &Session, key: &str) -> Result<()> {
    let task = follow_task(session, key, None, Sink::before_outcome(session)).await?;
    let TaskCard { key, state, .. } = &task.card;
    if matches!(state, TaskState::Completed | TaskState::Verified) {
        let summary = task.summary.as_ref().map(|summary| format!(" {summary}"));
        session.print(&task, |_| format!("{key} is {}.{}", standing(&task.card), or_blank(&summary)));
        return Ok(());
    }
    if session.json {
        session.print(&task, status);
    }
    bail!("{key} is {state}. {}", or_blank(&task.reason))
}

/// Asks for a task's merge and streams it. Fails unless it is merged.
pub async fn await_merge(session: &Session, task: String) -> Result<()> {
    let after = Source::Task(&task).before_last(session.client()?, Some(0)).await?;
    let key = session.call::<MergeTask>(TaskKey { task }).await?.card.key;
    let task = follow_task(session, &key, after, Sink::before_outcome(session)).await?;
    session.print(&task, status);
    ensure!(task.card.landing == Some(Landing::Merged), "{key} is not merged. {}", or_blank(&task.reason));
    Ok(())
}

/// Prints a task's activity until nothing more happens to it without a person, and returns it. What it waits
/// for and what is said in its thread go to stderr. A restart of the server loses and repeats nothing.
async fn follow_task(session: &Session, key: &str, mut after: Option<i64>, sink: Sink) -> Result<Task> {
    let key = session.call::<GetTask>(TaskKey { task: key.to_owned() }).await?.card.key;
    let client = &session.client()?.with_patience(Duration::MAX);
    let mut events = client.events(None);
    let (mut waiting_for, mut seq) = (String::new(), None);
    loop {
        changed(&mut events, |event| event["task"].is_null() || event["task"] == *key).await?;
        // The task is read first: if it has ended, all its activity was stored before.
        let task = client.call::<GetTask>(TaskKey { task: key.clone() }).await?;
        after = Source::Task(&key).print(client, after, sink).await?;
        seq = note_messages(client, &key, seq).await?;
        if has_ended(client, &task.card).await? {
            return Ok(task);
        }
        let now = waiting(&task.card.waiting);
        if now != waiting_for && !now.is_empty() {
            note!("{key} is waiting: {now}");
        }
        waiting_for = now;
    }
}

async fn has_ended(client: &Client, task: &TaskCard) -> Result<bool> {
    Ok(match (task.state, &task.reviewer) {
        _ if task.step.is_some() => false,
        _ if matches!(task.landing, Some(Landing::Queued | Landing::Merging | Landing::PullRequest)) => false,
        // An agent's review follows by itself, and may send the task back.
        (TaskState::Completed, Some(reviewer)) => {
            match client.call::<GetAgent>(AgentName { agent: reviewer.clone() }).await {
                Ok(agent) => agent.lifecycle == Lifecycle::Archived,
                Err(problem) if problem.code == Code::NotFound => true,
                Err(problem) => return Err(problem.into()),
            }
        }
        (state, _) => {
            matches!(state, TaskState::Completed | TaskState::Verified | TaskState::Blocked | TaskState::Canceled)
        }
    })
}

async fn note_messages(client: &Client, key: &str, mut after: Option<i64>) -> Result<Option<i64>> {
    loop {
        let filter = MessageFilter { conversation: key.to_owned(), after, ..Default::default() };
        let page = client.call::<ListMessages>(filter).await?;
        for said in page.items.iter().filter(|message| message.kind != MessageKind::Notice) {
            note!("In the thread, from {}", message::render(said));
        }
        after = page.items.last().map(|message| message.seq).or(after);
        if page.next_cursor.is_none() {
            return Ok(after);
        }
    }
}

impl Source<'_> {
    async fn page(self, client: &Client, order: Order, after: Option<i64>, limit: u32) -> Result<Page<Activity>> {
        let (order, limit, cursor) = (Some(order), Some(limit), None);
        Ok(match self {
            Self::Task(key) => {
                client
                    .call::<ListTaskActivity>(TaskActivityFilter { task: key.into(), order, after, limit, cursor })
                    .await?
            }
            Self::Agent(name) => {
                let filter = AgentActivityFilter { agent: name.into(), order, after, limit, cursor };
                client.call::<ListAgentActivity>(filter).await?
            }
        })
    }

    /// The id after which the last `count` entries come.
    async fn before_last(self, client: &Client, count: Option<u32>) -> Result<Option<i64>> {
        let Some(count) = count else { return Ok(None) };
        Ok(self.page(client, Order::Desc, None, count + 1).await?.items.get(count as usize).map(|entry| entry.id))
    }

    /// Prints all that is stored after an id, and returns the last id.
    async fn print(self, client: &Client, mut after: Option<i64>, sink: Sink) -> Result<Option<i64>> {
        loop {
            let page = self.page(client, Order::Asc, after, PAGE_MAX).await?;
            page.items.iter().for_each(|entry| sink.print(entry));
            after = page.items.last().map(|entry| entry.id).or(after);
            if page.next_cursor.is_none() {
                return Ok(after);
            }
        }
    }
}

impl Sink {
    fn of(session: &Session) -> Self {
        if session.json { Self::Json } else { Self::Stdout }
    }

    /// With `--json`, stdout holds the finished task alone.
    fn before_outcome(session: &Session) -> Self {
        if session.json { Self::Stderr } else { Self::Stdout }
    }

    fn print(self, entry: &Activity) {
        match self {
            Self::Stdout => say!("{}", render(entry)),
            Self::Stderr => note!("{}", render(entry)),
            Self::Json => say!("{}", to_json(entry, false)),
        }
    }
}

fn render(entry: &Activity) -> String {
    let text = &entry.text;
    let shown = match entry.kind {
        ActivityKind::Output | ActivityKind::Text => text.clone(),
        ActivityKind::ToolCall => format!("> {} {text}", or_blank(&entry.tool)),
        ActivityKind::ToolResult => {
            let mut lines: Vec<_> = text.lines().take(RESULT_LINES).map(str::to_owned).collect();
            if let more @ 1.. = text.lines().count() - lines.len() {
                lines.push(format!("… {more} more lines"));
            }
            if entry.ok == Some(false) {
                lines.insert(0, "[failed]".to_owned());
            }
            indented(&lines.join("\n"))
        }
        kind => format!("[{kind}] {text}"),
    };
    match entry.size {
        Some(size) => format!("{shown}… [{size} bytes: belay api get_activity_content entry={}]", entry.id),
        None => shown,
    }
}
