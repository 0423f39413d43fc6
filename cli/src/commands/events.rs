//! `belay events`: lists past events, or follows new ones.

use anyhow::Result;
use belay_protocol::api::{EventFilter, ListEvents};
use belay_protocol::events::EventRecord;
use belay_protocol::time::Time;
use serde_json::Value;

use crate::args::ListLimit;
use crate::args::parsers::past_time;
use crate::client::events::{is_stored_event, is_stream_event};
use crate::client::to_json_object;
use crate::context::Context;
use crate::output::{TableRow, local_time, or_empty, single_line, to_json_line};

#[derive(clap::Args)]
pub struct EventsArgs {
    /// Filter by the start of the event name, such as pm.task
    #[arg(long = "type", short = 't', value_name = "PREFIX")]
    kind: Option<String>,
    /// Filter by the person or agent who caused the event
    #[arg(long, short)]
    actor: Option<String>,
    /// Filter by worker
    #[arg(long, short, conflicts_with = "follow")]
    worker: Option<String>,
    /// Show events from this time on, such as 12h, 2026-03-01 or "2026-03-01 14:00"
    #[arg(long, value_name = "TIME", value_parser = past_time, conflicts_with = "follow")]
    since: Option<Time>,
    /// Show events before this date or time
    #[arg(long, value_name = "TIME", value_parser = past_time, conflicts_with = "follow")]
    until: Option<Time>,
    /// Print new events as they happen, instead of past events
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    limit: ListLimit,
}

impl EventsArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        if self.follow {
            return self.follow_events(ctx).await;
        }
        let filter = EventFilter {
            kind: self.kind,
            actor: self.actor,
            worker: self.worker,
            since: self.since,
            until: self.until,
            ..Default::default()
        };
        ctx.print_list::<ListEvents, _>(filter, self.limit).await
    }

    async fn follow_events(&self, ctx: &Context) -> Result<()> {
        let mut events = ctx.client()?.events(None);
        loop {
            let event = events.next().await?;
            if event["type"] == "stream.reset" {
                errln!("Some events were missed.");
            }
            if is_stream_event(&event) || !is_stored_event(&event) || !self.matches(&event) {
                continue;
            }
            // An event from a newer server may not parse, and is then printed as JSON.
            match serde_json::from_value::<EventRecord>(event.clone()) {
                Ok(record) if !ctx.json => outln!("{}", single_line(&record.cells().join(" "))),
                _ => outln!("{}", to_json_line(&event)),
            }
        }
    }

    fn matches(&self, event: &Value) -> bool {
        let name = event["type"].as_str().unwrap_or_default();
        name.starts_with(self.kind.as_deref().unwrap_or_default())
            && self
                .actor
                .as_ref()
                .is_none_or(|actor| event["actor"] == **actor)
    }
}

impl TableRow for EventRecord {
    const HEADER: &[&str] = &["TIME", "EVENT", "BY", "ABOUT"];
    const EMPTY_MESSAGE: &str = "No matching events.";

    fn cells(&self) -> Vec<String> {
        let mut fields = Vec::new();
        for (name, value) in to_json_object(&self.event) {
            if name == "type" {
                continue;
            }
            match value {
                Value::Null => {}
                // UUIDs mean nothing to a reader, and `--json` includes them.
                Value::String(text) if text.parse::<uuid::Uuid>().is_ok() => {}
                Value::String(text) => fields.push(format!("{name}={text}")),
                _ => fields.push(format!("{name}={value}")),
            }
        }
        vec![
            local_time(self.at),
            self.event.name().to_owned(),
            or_empty(&self.actor),
            fields.join(" "),
        ]
    }
}
