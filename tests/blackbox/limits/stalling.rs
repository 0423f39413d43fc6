use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// Sends this much, and then neither sends nor reads.
async fn stall(belay: &Belay, sent: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(belay.port.address()).await.unwrap();
    // The server may already have closed it, to make room.
    let _ = within("the server to read", stream.write_all(sent)).await;
    stream
}

fn head(route: &str, token: &str, length: usize) -> String {
    format!("{route} HTTP/1.1\r\nHost: belay\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n")
}

/// The server may open 256 files, so it has room for 128 connections.
#[tokio::test]
async fn more_stalled_clients_than_there_is_room_for_starve_nobody() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", "echo done").await;
    let mut events = belay.events().await;
    let half_a_body = head("POST /api/v1/tasks", "", 100) + "{";
    let beginnings: [&[u8]; 5] =
        [b"", b"GET /api/v1/me HTTP/1.1\r\nHo", b"PRI * HT", b"\x16\x03", half_a_body.as_bytes()];
    let mut stalled = Vec::new();
    for beginning in beginnings.iter().cycle().take(400) {
        stalled.push(stall(&belay, beginning).await);
    }

    // Long before any of their time limits, the first have made way, and those who were being served have not.
    assert!(!matches!(within("the close", stalled[2].read(&mut [0])).await, Ok(1)));
    let task = belay.task("Carry on", "coder").await;
    let seen = events.through(|event| event["task"] == *task && event["to"] == "completed").await;
    assert!(seen.iter().all(|event| event["type"] != "workforce.worker.offline"));
    assert!(!belay.server.log().contains("cannot accept"));

    // Nor can streams that nobody reads fill the room.
    stalled.clear();
    for _ in 0..200 {
        let mut stream = stall(&belay, head("GET /api/v1/events", &belay.token, 0).as_bytes()).await;
        within("the stream to open", stream.read_exact(&mut [0; 12])).await.unwrap();
        stalled.push(stream);
    }
    belay.task_in_state(&belay.task("Still", "coder").await, "completed").await;
}

#[tokio::test]
async fn one_callers_unfinished_bodies_and_unread_replies_hold_up_nobody_else() {
    let belay = Belay::start_capped().await;
    let slow = belay.member("slow").await;
    let file = text(&slow.upload("large", None, vec![7; 16 * MIB]).await.ok()["id"]);
    let mut stalled = Vec::new();
    for _ in 0..12 {
        for (route, token, length, sent) in [
            ("POST /api/v1/tasks", "", MIB, MIB - 1),
            ("POST /api/v1/tasks", &*slow.token, MIB, 40_000),
            ("POST /mcp", &*slow.token, MIB, 40_000),
            ("POST /api/v1/files?name=x", &*slow.token, MIB, 40_000),
            (&format!("GET /api/v1/files/{file}/content"), &*slow.token, 0, 0),
        ] {
            stalled.push(stall(&belay, (head(route, token, length) + &" ".repeat(sent)).as_bytes()).await);
        }
    }
    let large = json!({ "title": "Large", "description": "x".repeat(100_000) });
    belay.post("/tasks", large.clone()).await;
    belay.upload("small", None, "small").await.ok();
    slow.post("/tasks", json!({ "title": "Small" })).await;

    // Their own next large request waits its turn, and gets it when they give the others up.
    let (reply, ()) = tokio::join!(slow.call("POST", "/tasks", large), async { stalled.clear() });
    reply.ok();
}
