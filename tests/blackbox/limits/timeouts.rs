//! How long the server waits for a slow client.

use futures_util::{StreamExt, stream};

use super::*;

/// Every stream is still open a second before `seconds`, and then is closed. Returns the last words to each.
async fn check_cut_off(
    belay: &FakeClockServer,
    seconds: usize,
    streams: Vec<TcpStream>,
) -> Vec<String> {
    belay.advance_to(seconds - 1).await;
    assert_eq!(
        streams.iter().position(|stream| !is_quiet(stream)),
        None,
        "one was cut off early"
    );
    belay.advance_to(seconds + 1).await;
    for stream in &streams {
        with_timeout("the cut", stream.readable()).await.unwrap();
    }
    // After a refusal, the server listens for a moment more.
    belay.advance_to(seconds + 5).await;
    let mut last_words = Vec::new();
    for mut stream in streams {
        let mut said = Vec::new();
        let _ = with_timeout("the close", stream.read_to_end(&mut said)).await;
        last_words.push(String::from_utf8_lossy(&said).into_owned());
    }
    last_words
}

/// Announces a body, and sends none of it. Returns once the server waits for it.
async fn withhold(belay: &Belay, route: &str) -> TcpStream {
    let head = head(route, &belay.token, 100).replace("Host:", "Expect: 100-continue\r\nHost:");
    let mut stream = stall(belay, head.as_bytes()).await;
    let mut go_on = [0; 25];
    with_timeout(
        "the server to ask for the body",
        stream.read_exact(&mut go_on),
    )
    .await
    .unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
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
        streams.push(stall(&belay, beginning).await);
    }
    check_cut_off(&belay, 30, streams).await;
}

#[tokio::test]
async fn a_json_body_or_a_payload_has_60_seconds_to_arrive() {
    let belay = FakeClockServer::start(FrozenClocks::All).await;
    let (hook, _) = trigger(&belay, "slow").await;
    let mut streams = Vec::new();
    for route in [
        "POST /api/v1/tasks",
        "POST /api/v1/sign-in",
        "POST /mcp",
        &format!("POST /api/v1{hook}"),
    ] {
        streams.push(withhold(&belay, route).await);
    }
    for last_words in check_cut_off(&belay, 60, streams).await {
        assert_contains(&last_words, "within 60 seconds");
    }
}

#[tokio::test]
async fn a_workers_call_that_has_shown_no_token_has_60_seconds_to_arrive() {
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
async fn a_silent_upload_and_an_unread_reply_are_cut_off_after_2_minutes() {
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
        uploads.push(withhold(&belay, route).await);
    }
    let _unread = belay
        .request_without_reading(&format!("/files/{}/content", text(&file["id"])))
        .await;
    // By the end of this download, the other has long filled its socket.
    belay.content(&file).await;
    // The client would learn of the close only by reading, so this looks at the server's open files.
    let is_sending = || {
        let open = std::fs::read_dir(format!("/proc/{}/fd", belay.server.pid()))
            .unwrap()
            .flatten();
        open.filter_map(|it| std::fs::read_link(it.path()).ok())
            .any(|path| path.ends_with(text(&file["sha256"])))
    };

    belay.advance_to(118).await;
    assert!(is_sending());
    for last_words in check_cut_off(&belay, 120, uploads).await {
        assert_contains(&last_words, "120 seconds");
    }
    eventually("the download to be given up", || !is_sending()).await;
}
