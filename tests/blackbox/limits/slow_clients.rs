//! Clients that stall take up room, but never all of it.

use super::*;

/// The server may open 256 files, so it has room for 128 connections.
#[tokio::test]
async fn more_stalled_clients_than_there_is_room_for_starve_nobody() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", "echo done").await;
    let mut events = belay.events().await;
    let half_a_body = head("POST /api/v1/tasks", "", 100) + "{";
    let beginnings: [&[u8]; 5] = [
        b"",
        b"GET /api/v1/me HTTP/1.1\r\nHo",
        b"PRI * HT",
        b"\x16\x03",
        half_a_body.as_bytes(),
    ];
    let mut stalled = Vec::new();
    for beginning in beginnings.iter().cycle().take(400) {
        stalled.push(stall(&belay, beginning).await);
    }

    // Long before any of their time limits, the first have made way, and those who were being served have not.
    assert!(!matches!(
        with_timeout("the close", stalled[2].read(&mut [0])).await,
        Ok(1)
    ));
    let task = belay.create_task("Carry on", "coder").await;
    let seen = events
        .read_until(|event| event["task"] == *task && event["to"] == "completed")
        .await;
    assert!(
        seen.iter()
            .all(|event| event["type"] != "workforce.worker.offline")
    );
    assert!(!belay.server.log().contains("cannot accept"));

    // Nor can streams that nobody reads fill the room.
    stalled.clear();
    for _ in 0..200 {
        let mut stream = stall(
            &belay,
            head("GET /api/v1/events", &belay.token, 0).as_bytes(),
        )
        .await;
        with_timeout("the stream to open", stream.read_exact(&mut [0; 12]))
            .await
            .unwrap();
        stalled.push(stream);
    }
    belay
        .wait_for_task_state(&belay.create_task("Still", "coder").await, "completed")
        .await;
}

#[tokio::test]
async fn one_callers_unfinished_bodies_and_unread_replies_hold_up_nobody_else() {
    let belay = Belay::start_capped().await;
    let slow = belay.add_member("slow").await;
    let file = text(&slow.upload("large", None, vec![7; 16 * MIB]).await.ok()["id"]);
    let mut stalled = Vec::new();
    for _ in 0..12 {
        for (route, token, length, sent) in [
            ("POST /api/v1/tasks", "", MIB, MIB - 1),
            ("POST /api/v1/tasks", &*slow.token, MIB, 40_000),
            ("POST /mcp", &*slow.token, MIB, 40_000),
            ("POST /api/v1/files?name=x", &*slow.token, MIB, 40_000),
            (
                &format!("GET /api/v1/files/{file}/content"),
                &*slow.token,
                0,
                0,
            ),
        ] {
            stalled.push(
                stall(
                    &belay,
                    (head(route, token, length) + &" ".repeat(sent)).as_bytes(),
                )
                .await,
            );
        }
    }
    let large = json!({ "title": "Large", "description": "x".repeat(100_000) });
    belay.post("/tasks", large.clone()).await;
    belay.upload("small", None, "small").await.ok();
    slow.post("/tasks", json!({ "title": "Small" })).await;

    // Their own next large request waits its turn, and gets it when they give the others up.
    let (reply, ()) = tokio::join!(slow.call("POST", "/tasks", large), async {
        stalled.clear()
    });
    reply.ok();
}

#[tokio::test]
async fn a_callers_fifth_large_request_waits_for_one_of_the_four() {
    let belay = Belay::start_capped().await;
    let unfinished = head("POST /api/v1/tasks", &belay.token, MIB) + &" ".repeat(32 * KIB + 1);
    let send = |bytes: usize| {
        Reply::to(
            belay
                .request("POST", "/tasks")
                .body(format!("{:bytes$}", r#"{"title":"x"}"#)),
        )
    };
    let mut stalled = Vec::new();
    for _ in 0..3 {
        stalled.push(stall(&belay, unfinished.as_bytes()).await);
    }
    send(32 * KIB + 1).await.ok();

    stalled.push(stall(&belay, unfinished.as_bytes()).await);
    // One may slip in before the fourth has taken its place.
    with_timeout("a request to wait its turn", async {
        loop {
            let large = tokio::spawn(send(32 * KIB + 1));
            for _ in 0..10 {
                send(32 * KIB).await.ok();
            }
            if !large.is_finished() {
                stalled.pop();
                break large.await.unwrap().ok();
            }
        }
    })
    .await;
}

/// The server holds `room` connections, and one of them makes way for the next.
async fn check_room(belay: &Belay, room: usize) {
    let ask = async || {
        let mut stream = stall(belay, head("GET /healthz", "", 0).as_bytes()).await;
        with_timeout("a reply", stream.read_exact(&mut [0]))
            .await
            .unwrap();
        stream
    };
    let (mut silent, mut served) = (Vec::new(), Vec::new());
    // A reply shows that all before it were accepted.
    for left in (0..room).rev() {
        match left % 100 {
            0 => served.push(ask().await),
            _ => silent.push(stall(belay, b"").await),
        }
    }
    let closed = || silent.iter().filter(|stream| !is_quiet(stream)).count();
    assert_eq!(closed(), 0);
    served.push(ask().await);
    eventually("one to make way", || closed() > 0).await;
    assert_eq!(closed(), 1);
}

#[tokio::test]
async fn there_is_room_for_half_as_many_connections_as_open_files() {
    check_room(&Belay::start_capped().await, 128).await;
}
