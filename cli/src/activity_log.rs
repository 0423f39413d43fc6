//! Prints the activity log of a task or an agent, for `task logs`, `agent logs` and `--wait`.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::limits::MAX_PAGE_SIZE;

use crate::client::{Client, to_json_object};
use crate::context::Context;
use crate::output::to_json_line;
use crate::render::activity::{self as render, Detail};

/// Whose activity to print.
#[derive(Clone, Copy)]
pub enum LogSource<'a> {
    Task(&'a str),
    Agent(&'a str),
}

/// How and where entries are printed.
#[derive(Clone, Copy)]
pub struct LogOutput {
    format: LogFormat,
    detail: Detail,
}

#[derive(Clone, Copy)]
enum LogFormat {
    Stdout,
    Stderr,
    /// One JSON object for each line, on stdout.
    JsonLines,
}

impl LogOutput {
    /// For a command whose result is the log itself.
    pub fn for_logs(ctx: &Context, full: bool) -> Self {
        Self {
            format: if ctx.json {
                LogFormat::JsonLines
            } else {
                LogFormat::Stdout
            },
            detail: if full { Detail::Full } else { Detail::Short },
        }
    }

    /// For a command whose result is the finished task. With `--json`, stdout holds only that task.
    pub fn for_wait(ctx: &Context) -> Self {
        Self {
            format: if ctx.json {
                LogFormat::Stderr
            } else {
                LogFormat::Stdout
            },
            detail: Detail::Short,
        }
    }

    async fn print(self, client: &Client, mut entry: Activity) -> Result<()> {
        if self.detail == Detail::Full {
            load_full_text(client, &mut entry).await?;
        }
        match self.format {
            LogFormat::Stdout => outln!("{}", render::entry(&entry, self.detail)),
            LogFormat::Stderr => errln!("{}", render::entry(&entry, self.detail)),
            LogFormat::JsonLines => outln!("{}", to_json_line(&entry)),
        }
        Ok(())
    }
}

/// If the entry's text is only a preview, replaces it with the whole text.
pub async fn load_full_text(client: &Client, entry: &mut Activity) -> Result<()> {
    if entry.size.is_none() {
        return Ok(());
    }
    let input = to_json_object(&ActivityName { entry: entry.id });
    let response = client
        .call_streaming(&GetActivityContent::DECLARATION, input)
        .await?;
    entry.text = response.text().await?;
    entry.size = None;
    Ok(())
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
            for entry in page.items {
                after = Some(entry.id);
                output.print(client, entry).await?;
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
