//! How long the server waits for a slow client.

use futures_util::{StreamExt, stream};

use super::*;

/// Asserts that every stream is open one second before `seconds`, and is closed afterwards. Returns
/// what the server sent on each.
async fn assert_closed_after(
    belay: &FakeClockServer,
    seconds: usize,
    streams: Vec<TcpStream>,
) -> Vec<String> {
    belay.advance_to(seconds - 1).await;
    assert_eq!(
        streams
            .iter()
            .position(|stream| !is_open_and_silent(stream)),
        None,
        "a stream was closed early"
    );
    belay.advance_to(seconds + 1).await;
    for stream in &streams {
        with_timeout("the timeout", stream.readable())
            .await
            .unwrap();
    }
    // After an error reply, the server keeps reading for a moment.
    belay.advance_to(seconds + 5).await;
    let mut replies = Vec::new();
    for mut stream in streams {
        let mut received = Vec::new();
        let _ = with_timeout("the close", stream.read_to_end(&mut received)).await;
        replies.push(String::from_utf8_lossy(&received).into_owned());
    }
    replies
}

/// Sends headers that announce a body, but no body. Returns when the server is waiting for the
/// body.
async fn send_headers_only(belay: &Belay, route: &str) -> TcpStream {
    let head =
        request_head(route, &belay.token, 100).replace("Host:", "Expect: 100-continue\r\nHost:");
    let mut stream = send_and_stall(belay, head.as_bytes()).await;
    let mut continue_reply = [0; 25];
    with_timeout(
        "the server to ask for the body",
        stream.read_exact(&mut continue_reply),
    )
    .await
    .unwrap();
    assert_eq!(&continue_reply, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

#[tokio::test]
async fn headers_have_30_seconds_to_arrive() {
    let belay = FakeClockServer::start(FrozenClocks::All).await;
    let mut streams = Vec::new();
    // Nothing, and the beginnings of HTTP/1, HTTP/2 and TLS.
    for beginning in [
        &b""[..],
        b"GET /api/v1/me HTTP/1.1\r\nHo",
        b"PRI * HT",
        b"\x16\x03",
    ] {
        streams.push(send_and_stall(&belay, beginning).await);
    }
    assert_closed_after(&belay, 30, streams).await;
}

#[tokio::test]
async fn a_json_body_or_a_payload_has_60_seconds_to_arrive() {
    let belay = FakeClockServer::start(FrozenClocks::All).await;
    let (hook, _) = create_trigger(&belay, "slow").await;
    let mut streams = Vec::new();
    for route in [
        "POST /api/v1/tasks",
        "POST /api/v1/sign-in",
        "POST /mcp",
        &format!("POST /api/v1{hook}"),
    ] {
        streams.push(send_headers_only(&belay, route).await);
    }
    for reply in assert_closed_after(&belay, 60, streams).await {
        assert_contains(&reply, "within 60 seconds");
    }
}

#[tokio::test]
async fn an_unauthenticated_worker_call_has_60_seconds_to_arrive() {
    let belay = FakeClockServer::start(FrozenClocks::All).await;
    let mut calls = Vec::new();
    for method in ["Join", "Check"] {
        let (sending, sent) = tokio::sync::oneshot::channel();
        let beginning = stream::once(async {
            sending
                .send(())
                .map(|()| vec![0; 3])
                .map_err(|()| "abandoned")
        });
        let endless = reqwest::Body::wrap_stream(beginning.chain(stream::pending()));
        let client = http2();
        calls.push(tokio::spawn(
            belay.grpc(&client, method).body(endless).send(),
        ));
        sent.await.unwrap();
        // The reply to a later call on its connection shows that the server has this one.
        belay
            .grpc(&client, "Check")
            .body(vec![0; 5])
            .send()
            .await
            .unwrap();
    }
    belay.advance_to(59).await;
    assert!(calls.iter().all(|call| !call.is_finished()));
    belay.advance_to(61).await;
    for call in calls {
        assert_contains(
            &grpc_message(&with_timeout("the refusal", call).await.unwrap().unwrap()),
            "within 60 seconds",
        );
    }
}

#[tokio::test]
async fn a_stalled_upload_and_an_unread_reply_time_out_after_2_minutes() {
    let belay = FakeClockServer::start(FrozenClocks::All).await;
    let file = belay.upload("large", None, vec![7; 32 * MIB]).await.ok();
    let transfer = text(
        &belay
            .post("/transfers", json!({ "name": "x", "size": 100 }))
            .await["id"],
    );
    let mut uploads = Vec::new();
    for route in [
        "POST /api/v1/files?name=x",
        &format!("PUT /api/v1/transfers/{transfer}/content?offset=0"),
    ] {
        uploads.push(send_headers_only(&belay, route).await);
    }
    let _unread = belay
        .request_without_reading(&format!("/files/{}/content", text(&file["id"])))
        .await;
    // By the end of this download, the other has long filled its socket.
    belay.content(&file).await;
    // The client would learn of the close only by reading, so this looks at the server's open
    // files.
    let is_sending = || {
        let open = std::fs::read_dir(format!("/proc/{}/fd", belay.server.pid()))
            .unwrap()
            .flatten();
        open.filter_map(|entry| std::fs::read_link(entry.path()).ok())
            .any(|path| path.ends_with(text(&file["sha256"])))
    };

    belay.advance_to(118).await;
    assert!(is_sending());
    for reply in assert_closed_after(&belay, 120, uploads).await {
        assert_contains(&reply, "120 seconds");
    }
    eventually("the download to be aborted", || !is_sending()).await;
}
