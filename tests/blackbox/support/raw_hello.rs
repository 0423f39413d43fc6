//! Opens a worker's link with a hand-encoded hello, as a worker of another release would.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{Api, http2};

pub struct RawHello<'a> {
    pub protocol: u8,
    pub version: &'a str,
    /// `None` leaves the field out, as release 1 does.
    pub capabilities: Option<&'a [&'a str]>,
}

impl RawHello<'_> {
    /// Sends the hello and closes the stream. Returns the headers and the body of the reply.
    pub async fn send(&self, server: &Api, worker_token: &str) -> String {
        let frame = grpc_frame(&bytes_field(1, &self.encode()));
        let request = server
            .grpc(&http2(), "Link")
            .bearer_auth(worker_token)
            .body(frame);
        let reply = request.send().await.unwrap();
        let headers = reply.headers().clone();
        format!("{headers:?} {}", reply.text().await.unwrap())
    }

    /// Sends the hello, and then only a heartbeat at each interval, until the reply is dropped.
    pub async fn keep_open(
        &self,
        server: &Api,
        worker_token: &str,
        interval: Duration,
    ) -> reqwest::Response {
        let hello = grpc_frame(&bytes_field(1, &self.encode()));
        let heartbeats = stream::repeat(()).then(move |()| async move {
            tokio::time::sleep(interval).await;
            grpc_frame(&bytes_field(2, &[]))
        });
        let frames = stream::iter([hello]).chain(heartbeats);
        let body = reqwest::Body::wrap_stream(frames.map(std::io::Result::Ok));
        let request = server.grpc(&http2(), "Link").bearer_auth(worker_token);
        request.body(body).send().await.unwrap()
    }

    /// The field numbers are those of `protocol/proto/worker.proto`.
    fn encode(&self) -> Vec<u8> {
        let slots = 1;
        let mut node_info = integer_field(1, slots);
        if let Some(capabilities) = self.capabilities {
            let mut names = Vec::new();
            for name in capabilities {
                names.extend(bytes_field(1, name.as_bytes()));
            }
            node_info.extend(bytes_field(31, &names));
        }
        [
            integer_field(1, self.protocol.into()),
            bytes_field(2, self.version.as_bytes()),
            bytes_field(5, &node_info),
        ]
        .concat()
    }
}

fn grpc_frame(message: &[u8]) -> Vec<u8> {
    let length = (message.len() as u32).to_be_bytes();
    [&[0][..], &length, message].concat()
}

fn integer_field(number: usize, value: usize) -> Vec<u8> {
    [varint(number << 3), varint(value)].concat()
}

fn bytes_field(number: usize, bytes: &[u8]) -> Vec<u8> {
    [&varint((number << 3) | 2), &varint(bytes.len()), bytes].concat()
}

fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
