//! Tests both sides of each limit in `docs/reference/limits.md`, on servers and workers with little
//! memory.
//!
//! Limits that need another area's fixtures are tested in that area, under the same memory cap: the
//! largest file, the longest diff, the wake budget and sign-in through a provider. The benchmarks
//! test the maximum number of connections.

mod counts;
#[cfg(target_os = "linux")]
mod lifetimes;
#[cfg(target_os = "linux")]
mod notifications;
mod output;
mod prompts;
mod replies;
mod repositories;
mod requests;
mod slow_clients;
#[cfg(target_os = "linux")]
mod timeouts;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

fn filler(count: usize) -> String {
    "x".repeat(count)
}

fn numbered_names(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// Asserts that `limit + 1` is refused with an error that contains `expected`, and that `limit` is
/// accepted.
async fn assert_limit(limit: usize, expected: &str, send: impl AsyncFn(usize) -> Reply) {
    assert_limit_error(send(limit + 1).await, expected);
    send(limit).await.ok();
}

#[track_caller]
fn assert_limit_error(reply: Reply, limit: &str) {
    let names_limit = reply.body["detail"]
        .as_str()
        .is_some_and(|detail| detail.contains(limit));
    assert!(
        matches!(reply.status, 400 | 409 | 413) && names_limit,
        "{limit}: {reply:.300?}"
    );
}

const FRONT_MATTER: &str = "---\ndescription: Large\n---\n";

/// A skill with this total size and number of files. After its front matter, each byte is an `x`.
fn skill_of_size(bytes: usize, files: usize) -> Value {
    let manifest = json!({ "path": "SKILL.md", "content": FRONT_MATTER.to_owned() + &filler(bytes - FRONT_MATTER.len()) });
    let others = (1..files).map(|n| json!({ "path": format!("{n}.md"), "content": "" }));
    json!({ "files": others.chain([manifest]).collect::<Value>() })
}

/// Creates a trigger, and returns its path and a caller who may fire it.
async fn create_trigger(belay: &Belay, name: &str) -> (String, Api) {
    let trigger = belay
        .post(
            "/triggers",
            json!({ "name": name, "task": { "title": "Fired" } }),
        )
        .await;
    (
        text(&trigger["path"]).replace("/api/v1", ""),
        belay.with_token(&text(&trigger["secret"])),
    )
}

/// Sends these bytes, and then neither sends nor reads.
async fn send_and_stall(belay: &Belay, sent: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(belay.port.address()).await.unwrap();
    // The server may already have evicted the connection.
    let _ = with_timeout("the server to read", stream.write_all(sent)).await;
    stream
}

fn request_head(route: &str, token: &str, length: usize) -> String {
    format!(
        "{route} HTTP/1.1\r\nHost: belay\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n"
    )
}

/// Whether the server has neither sent anything nor closed the connection.
fn is_open_and_silent(stream: &TcpStream) -> bool {
    stream
        .try_read(&mut [0])
        .is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

/// The error message of a gRPC reply.
fn grpc_message(reply: &reqwest::Response) -> String {
    reply.headers()["grpc-message"]
        .to_str()
        .unwrap()
        .replace("%20", " ")
}
