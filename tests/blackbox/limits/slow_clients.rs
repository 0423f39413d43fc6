//! Stalled clients occupy connections, but never lock others out.

use super::*;

/// The server may open 256 files, so it has room for 128 connections.
#[tokio::test]
async fn stalled_clients_beyond_the_connection_limit_starve_nobody() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", "echo done").await;
    let mut events = belay.events().await;
    let half_a_body = request_head("POST /api/v1/tasks", "", 100) + "{";
    let beginnings: [&[u8]; 5] = [
        b"",
        b"GET /api/v1/me HTTP/1.1\r\nHo",
        b"PRI * HT",
        b"\x16\x03",
        half_a_body.as_bytes(),
    ];
    let mut stalled = Vec::new();
    for beginning in beginnings.iter().cycle().take(400) {
        stalled.push(send_and_stall(&belay, beginning).await);
    }

    // Long before any timeout, the oldest stalled connections are evicted, and the active ones are
    // not.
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

    // Unread event streams cannot use up the connections either.
    stalled.clear();
    for _ in 0..200 {
        let mut stream = send_and_stall(
            &belay,
            request_head("GET /api/v1/events", &belay.token, 0).as_bytes(),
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
async fn one_callers_unfinished_bodies_and_unread_replies_block_no_other_caller() {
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
                send_and_stall(
                    &belay,
                    (request_head(route, token, length) + &" ".repeat(sent)).as_bytes(),
                )
                .await,
            );
        }
    }
    let large = json!({ "title": "Large", "description": "x".repeat(100_000) });
    belay.post("/tasks", large.clone()).await;
    belay.upload("small", None, "small").await.ok();
    slow.post("/tasks", json!({ "title": "Small" })).await;

    // That caller's next large request waits, and proceeds when the stalled requests are closed.
    let (reply, ()) = tokio::join!(slow.call("POST", "/tasks", large), async {
        stalled.clear()
    });
    reply.ok();
}

#[tokio::test]
async fn a_callers_fifth_large_request_waits_for_one_of_the_four() {
    let belay = Belay::start_capped().await;
    let unfinished =
        request_head("POST /api/v1/tasks", &belay.token, MIB) + &" ".repeat(32 * KIB + 1);
    let send = |bytes: usize| {
        Reply::send(
            belay
                .request("POST", "/tasks")
                .body(format!("{:bytes$}", r#"{"title":"x"}"#)),
        )
    };
    let mut stalled = Vec::new();
    for _ in 0..3 {
        stalled.push(send_and_stall(&belay, unfinished.as_bytes()).await);
    }
    send(32 * KIB + 1).await.ok();

    stalled.push(send_and_stall(&belay, unfinished.as_bytes()).await);
    // A request may get through before the fourth stalled one has taken its permit.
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

/// Asserts that the server holds `limit` connections, and evicts one for the next.
async fn assert_connection_limit(belay: &Belay, limit: usize) {
    let request_health = async || {
        let mut stream =
            send_and_stall(belay, request_head("GET /healthz", "", 0).as_bytes()).await;
        with_timeout("a reply", stream.read_exact(&mut [0]))
            .await
            .unwrap();
        stream
    };
    let mut silent = Vec::new();
    let mut served = Vec::new();
    // A reply proves that all earlier connections were accepted.
    for remaining in (0..limit).rev() {
        match remaining % 100 {
            0 => served.push(request_health().await),
            _ => silent.push(send_and_stall(belay, b"").await),
        }
    }
    let closed = || {
        silent
            .iter()
            .filter(|stream| !is_open_and_silent(stream))
            .count()
    };
    assert_eq!(closed(), 0);
    served.push(request_health().await);
    eventually("one connection to be evicted", || closed() > 0).await;
    assert_eq!(closed(), 1);
}

#[tokio::test]
async fn the_connection_limit_is_half_the_open_file_limit() {
    assert_connection_limit(&Belay::start_capped().await, 128).await;
}
