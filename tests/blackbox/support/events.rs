//! A client of the event stream.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Api, with_timeout};

pub struct Events {
    stream: BoxStream<'static, (Option<String>, Value)>,
    /// The last SSE id read, to resume from.
    pub last_id: Option<String>,
}

impl Events {
    pub async fn open(api: &Api, last_id: Option<&str>) -> reqwest::Result<Self> {
        let mut request = api.request("GET", "/events");
        if let Some(id) = last_id {
            request = request.header("Last-Event-ID", id);
        }
        let bytes = request.send().await?.error_for_status()?.bytes_stream();
        let stream = SseStream::from_bytes_stream(bytes)
            .take_while(|frame| std::future::ready(frame.is_ok()))
            .filter_map(async |frame| {
                let frame = frame.ok()?;
                Some((
                    frame.id,
                    serde_json::from_str(&frame.data?).expect("an event holds JSON"),
                ))
            });
        Ok(Self {
            stream: stream.fuse().boxed(),
            last_id: last_id.map(str::to_owned),
        })
    }

    /// The next event, or none if the stream has ended.
    pub async fn next(&mut self) -> Option<Value> {
        let (id, event) = with_timeout("an event", self.stream.next()).await?;
        self.last_id = id.or(self.last_id.take());
        Some(event)
    }

    /// Reads events until one satisfies `predicate`, and returns all that were read, with the match
    /// last.
    pub async fn read_until(&mut self, predicate: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut seen = Vec::new();
        let reading = async {
            while let Some(event) = self.next().await {
                let found = predicate(&event);
                seen.push(event);
                if found {
                    return true;
                }
            }
            false
        };
        let found = tokio::time::timeout(super::WAIT_TIMEOUT, reading).await;
        assert!(
            found == Ok(true),
            "the expected event did not arrive; received: {:#.6000}",
            Value::from(seen).to_string()
        );
        seen
    }

    /// Skips to the next event of this type.
    pub async fn next_of(&mut self, kind: &str) -> Value {
        self.read_until(|event| event["type"] == kind)
            .await
            .pop()
            .unwrap()
    }

    /// Waits up to `timeout` for an event, and discards all that have arrived. Returns false if the
    /// stream has ended.
    pub(super) async fn wait_and_drain(&mut self, timeout: Duration) -> bool {
        if let Ok(None) = tokio::time::timeout(timeout, self.stream.next()).await {
            return false;
        }
        while let Some(Some(_)) = self.stream.next().now_or_never() {}
        true
    }
}

impl Api {
    /// Requests `path` and never reads the reply, like a frozen browser tab.
    pub async fn request_without_reading(&self, path: &str) -> tokio::net::TcpStream {
        use tokio::io::AsyncWriteExt;
        let address = self.url.trim_start_matches("http://");
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(1024).unwrap();
        let mut stream = socket.connect(address.parse().unwrap()).await.unwrap();
        let token = &self.token;
        let request = format!(
            "GET /api/v1{path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.readable().await.unwrap();
        stream
    }
}
