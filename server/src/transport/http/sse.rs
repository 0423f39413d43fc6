//! Server-sent events. Events are read only as fast as the client takes them, so a stalled client costs no memory.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use belay_protocol::events::{Event, EventRecord};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::Result;
use crate::api::core::request::Request;
use crate::api::events::event_stream::{self, EventStream};
use crate::app::App;

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

pub async fn stream(
    app: Arc<App>,
    mut request: Request,
    last_event_id: Option<String>,
) -> Result<Response> {
    // A browser that reconnects repeats the URL, so the header's cursor is newer than the query's.
    if let (Some(cursor), Ok(Value::Object(fields))) = (last_event_id, &mut request.input) {
        fields.insert("cursor".to_owned(), cursor.into());
    }
    let (feed, opening) = app.open_event_stream(request).await?;
    let records = stream::iter([opening]).chain(stream::unfold(feed, next).flat_map(stream::iter));
    let events = Sse::new(records.map(|record| Ok::<_, Infallible>(render(&record))));
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

async fn next(mut feed: EventStream) -> Option<(Vec<EventRecord>, EventStream)> {
    match tokio::time::timeout(KEEP_ALIVE_INTERVAL, feed.next()).await {
        Ok(records) => Some((records.ok()?, feed)),
        Err(_) => Some((
            vec![event_stream::transient_record(None, Event::StreamAlive {})],
            feed,
        )),
    }
}

fn render(record: &EventRecord) -> sse::Event {
    let mut event = sse::Event::default().event(record.event.name());
    if let Some(id) = &record.id {
        event = event.id(id);
    }
    event.json_data(record).expect("an event is plain data")
}
