//! The limits of `docs/reference/limits.md`, each from both sides, on servers and workers with little memory.
//!
//! Those that need another area's equipment are tried there, under the same cap: the largest file, the longest diff,
//! the allowance of wakes and a sign-in through a provider. The ceiling on connections is in the benchmarks.

mod counts;
#[cfg(target_os = "linux")]
mod lifetimes;
#[cfg(target_os = "linux")]
mod notifications;
mod output;
mod prompts;
mod replies;
mod requests;
mod slow_clients;
#[cfg(target_os = "linux")]
mod timeouts;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

fn x(count: usize) -> String {
    "x".repeat(count)
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// One more than the limit is refused in words that hold `named`, and what is at the limit is taken.
async fn check(limit: usize, named: &str, send: impl AsyncFn(usize) -> Reply) {
    assert_names(send(limit + 1).await, named);
    send(limit).await.ok();
}

#[track_caller]
fn assert_names(refusal: Reply, limit: &str) {
    let named = refusal.body["detail"]
        .as_str()
        .is_some_and(|detail| detail.contains(limit));
    assert!(
        matches!(refusal.status, 400 | 409 | 413) && named,
        "{limit}: {refusal:.300?}"
    );
}

const FRONT_MATTER: &str = "---\ndescription: Large\n---\n";

/// A skill of so many bytes in so many files. After its front matter, each byte is an `x`.
fn skill(bytes: usize, files: usize) -> Value {
    let manifest = json!({ "path": "SKILL.md", "content": FRONT_MATTER.to_owned() + &x(bytes - FRONT_MATTER.len()) });
    let others = (1..files).map(|n| json!({ "path": format!("{n}.md"), "content": "" }));
    json!({ "files": others.chain([manifest]).collect::<Value>() })
}

/// Creates a trigger, and returns its path and a caller who may fire it.
async fn trigger(belay: &Belay, name: &str) -> (String, Api) {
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

/// Sends this much, and then neither sends nor reads.
async fn stall(belay: &Belay, sent: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(belay.port.address()).await.unwrap();
    // The server may already have closed it, to make room.
    let _ = with_timeout("the server to read", stream.write_all(sent)).await;
    stream
}

fn head(route: &str, token: &str, length: usize) -> String {
    format!(
        "{route} HTTP/1.1\r\nHost: belay\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n"
    )
}

/// Whether the server has neither said anything nor closed it.
fn is_quiet(stream: &TcpStream) -> bool {
    stream
        .try_read(&mut [0])
        .is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

/// Why a gRPC call was refused.
fn grpc_message(reply: &reqwest::Response) -> String {
    reply.headers()["grpc-message"]
        .to_str()
        .unwrap()
        .replace("%20", " ")
}
