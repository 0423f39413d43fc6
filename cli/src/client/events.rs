//! Reads the server's event stream. After a disconnect, it resumes from the last event id.

use std::time::Duration;

use belay_protocol::api::{EventCursor, Operation, StreamEvents};
use belay_protocol::errors::Problem;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::{Sse, SseStream};

use super::{Client, to_json_object};

/// A connection that is silent for this long is dead: the server sends a frame every 15 seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(45);
const RECONNECT_DELAY: Duration = Duration::from_millis(200);

/// The server's events, as untyped JSON because a newer server may have more kinds. Each connection
/// starts with `stream.ready` or `stream.reset`.
pub struct EventStream {
    events: BoxStream<'static, Result<Value, Problem>>,
}

impl Client {
    /// Returns a stream that connects when it is first read. After the first connection succeeds,
    /// it reconnects for as long as any outage lasts.
    pub fn events(&self, cursor: Option<String>) -> EventStream {
        let reader = EventReader {
            client: self.clone(),
            cursor,
            frames: None,
        };
        let events = futures_util::stream::unfold(reader, async |mut reader| {
            Some((reader.next().await, reader))
        });
        EventStream {
            events: events.boxed(),
        }
    }
}

impl EventStream {
    /// Waits for the next event. The stream never ends.
    pub async fn next(&mut self) -> Result<Value, Problem> {
        Ok(self
            .events
            .try_next()
            .await?
            .expect("the reader reconnects instead of ending"))
    }

    /// Waits until the caller should fetch its data again: for a stored event that `is_relevant`
    /// accepts, or for a `stream.*` event. A burst of events counts as one change.
    pub async fn wait_for_change(
        &mut self,
        is_relevant: impl Fn(&Value) -> bool,
    ) -> Result<(), Problem> {
        loop {
            let event = self.next().await?;
            if is_stream_event(&event) || (is_stored_event(&event) && is_relevant(&event)) {
                break;
            }
        }
        while let Some(buffered) = self.next().now_or_never() {
            buffered?;
        }
        Ok(())
    }
}

/// Whether the event is about the stream itself, such as `stream.ready`.
pub fn is_stream_event(event: &Value) -> bool {
    event["type"]
        .as_str()
        .is_some_and(|name| name.starts_with("stream."))
}

/// Whether the server has stored the event. Transient events have no id.
pub fn is_stored_event(event: &Value) -> bool {
    !event["id"].is_null()
}

struct EventReader {
    client: Client,
    cursor: Option<String>,
    /// `None` while disconnected.
    frames: Option<BoxStream<'static, Result<Sse, sse_stream::Error>>>,
}

impl EventReader {
    async fn next(&mut self) -> Result<Value, Problem> {
        loop {
            let Some(frames) = &mut self.frames else {
                self.connect().await?;
                continue;
            };
            let Ok(Some(Ok(frame))) = tokio::time::timeout(IDLE_TIMEOUT, frames.next()).await
            else {
                self.frames = None;
                tokio::time::sleep(RECONNECT_DELAY).await;
                continue;
            };
            if frame.id.is_some() {
                self.cursor = frame.id;
            }
            if let Some(data) = frame.data
                && let Ok(event) = serde_json::from_str(&data)
            {
                return Ok(event);
            }
        }
    }

    async fn connect(&mut self) -> Result<(), Problem> {
        let input = to_json_object(&EventCursor {
            cursor: self.cursor.clone(),
        });
        let response = self
            .client
            .call_streaming(&StreamEvents::DECLARATION, input)
            .await?;
        self.frames = Some(SseStream::from_bytes_stream(response.bytes_stream()).boxed());
        self.client = self.client.with_unlimited_retries();
        Ok(())
    }
}
