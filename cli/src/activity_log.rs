//! Prints the activity log of a task or an agent, for `task logs`, `agent logs` and `--wait`.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::limits::MAX_PAGE_SIZE;

use crate::client::Client;
use crate::context::Context;
use crate::output::to_json_line;
use crate::render;

/// Whose activity to print.
#[derive(Clone, Copy)]
pub enum LogSource<'a> {
    Task(&'a str),
    Agent(&'a str),
}

/// How and where entries are printed.
#[derive(Clone, Copy)]
pub enum LogOutput {
    Stdout,
    Stderr,
    /// One JSON object for each line, on stdout.
    JsonLines,
}

impl LogOutput {
    /// For a command whose result is the log itself.
    pub fn for_logs(ctx: &Context) -> Self {
        if ctx.json {
            Self::JsonLines
        } else {
            Self::Stdout
        }
    }

    /// For a command whose result is the finished task. With `--json`, stdout holds only that task.
    pub fn for_wait(ctx: &Context) -> Self {
        if ctx.json { Self::Stderr } else { Self::Stdout }
    }

    fn print(self, entry: &Activity) {
        match self {
            Self::Stdout => outln!("{}", render::activity::entry(entry)),
            Self::Stderr => errln!("{}", render::activity::entry(entry)),
            Self::JsonLines => outln!("{}", to_json_line(entry)),
        }
    }
}

impl LogSource<'_> {
    /// Returns the id that the last `count` entries follow, or `None` if there are no earlier ones.
    pub async fn cursor_before_last(self, client: &Client, count: u32) -> Result<Option<i64>> {
        let newest = self
            .fetch_page(client, Order::Desc, None, count + 1)
            .await?;
        Ok(newest.items.get(count as usize).map(|entry| entry.id))
    }

    /// Prints all stored entries after the id `after`, and returns the id to continue from.
    pub async fn print_after(
        self,
        client: &Client,
        mut after: Option<i64>,
        output: LogOutput,
    ) -> Result<Option<i64>> {
        loop {
            let page = self
                .fetch_page(client, Order::Asc, after, MAX_PAGE_SIZE)
                .await?;
            for entry in &page.items {
                output.print(entry);
                after = Some(entry.id);
            }
            if page.next_cursor.is_none() {
                return Ok(after);
            }
        }
    }

    async fn fetch_page(
        self,
        client: &Client,
        order: Order,
        after: Option<i64>,
        limit: u32,
    ) -> Result<Page<Activity>> {
        let order = Some(order);
        let limit = Some(limit);
        let page = match self {
            Self::Task(key) => {
                let filter = TaskActivityFilter {
                    task: key.into(),
                    order,
                    after,
                    limit,
                    cursor: None,
                };
                client.call::<ListTaskActivity>(filter).await?
            }
            Self::Agent(name) => {
                let filter = AgentActivityFilter {
                    agent: name.into(),
                    order,
                    after,
                    limit,
                    cursor: None,
                };
                client.call::<ListAgentActivity>(filter).await?
            }
        };
        Ok(page)
    }
}
