//! The event stream, resumed from its last id whenever it breaks.

use std::time::Duration;

use belay_protocol::api::{EventCursor, Operation, StreamEvents};
use belay_protocol::errors::Problem;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, StreamExt};
use serde_json::Value;
use sse_stream::{Sse, SseStream};

use super::{Client, fields_of};

/// The server sends something every 15 seconds.
const SILENCE: Duration = Duration::from_secs(45);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

struct Follower {
    client: Client,
    cursor: Option<String>,
    frames: Option<BoxStream<'static, Result<Sse, sse_stream::Error>>>,
}

impl Client {
    /// Events stay JSON, since a newer server has more kinds. Each connection opens with `stream.ready` or
    /// `stream.reset`. Once connected, it waits through any outage.
    pub fn events(&self, cursor: Option<String>) -> impl Stream<Item = Result<Value, Problem>> + Unpin + use<> {
        let follower = Follower { client: self.clone(), cursor, frames: None };
        futures_util::stream::unfold(follower, async |mut follower| Some((follower.next().await, follower))).boxed()
    }
}

impl Follower {
    async fn next(&mut self) -> Result<Value, Problem> {
        loop {
            let Some(frames) = &mut self.frames else {
                let input = fields_of(&EventCursor { cursor: self.cursor.clone() });
                let response = self.client.open(&StreamEvents::DECLARATION, input).await?;
                self.frames = Some(SseStream::from_bytes_stream(response.bytes_stream()).boxed());
                self.client = self.client.with_patience(Duration::MAX);
                continue;
            };
            let Ok(Some(Ok(frame))) = tokio::time::timeout(SILENCE, frames.next()).await else {
                self.frames = None;
                tokio::time::sleep(RECONNECT_PAUSE).await;
                continue;
            };
            self.cursor = frame.id.or(self.cursor.take());
            if let Some(event) = frame.data.and_then(|data| serde_json::from_str(&data).ok()) {
                return Ok(event);
            }
        }
    }
}

/// Waits for a reason to read again: a stored event that `matters`, or one of the stream's own. Takes a burst as one.
pub async fn changed(
    events: &mut (impl Stream<Item = Result<Value, Problem>> + Unpin),
    matters: impl Fn(&Value) -> bool,
) -> Result<bool, Problem> {
    while let Some(event) = events.next().await.transpose()? {
        let of_stream = event["type"].as_str().is_some_and(|name| name.starts_with("stream."));
        if of_stream || (!event["id"].is_null() && matters(&event)) {
            while events.next().now_or_never().flatten().transpose()?.is_some() {}
            return Ok(true);
        }
    }
    Ok(false)
}
