//! How much one notification holds.

use super::*;

#[tokio::test]
async fn a_message_lists_100_items_for_a_webhook_and_8_for_people_and_counts_the_rest() {
    let belay = FakeClockServer::start_with(FrozenClocks::WallClock, |server| {
        _ = server.arg("--allow-internal-destinations")
    })
    .await;
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, (inbox, mut received)) = (
        socket.local_addr().unwrap(),
        tokio::sync::mpsc::unbounded_channel(),
    );
    let receive = move |path: axum::http::Uri, body: String| async move {
        inbox.send((path.to_string(), body)).unwrap()
    };
    tokio::spawn(axum::serve(socket, axum::Router::new().fallback(receive)).into_future());

    // Each destination hears of the items that come after it, and nothing is sent until the clock moves.
    let destinations = [
        (101, "webhook", 1),
        (100, "webhook", 91),
        (9, "slack", 1),
        (8, "slack", 8),
    ];
    for (hears, kind, before_the_next) in destinations {
        let (name, secret) = (
            hears.to_string(),
            (kind == "webhook").then(|| format!("whsec_{}", x(32))),
        );
        let url = format!("http://{address}/{name}");
        belay
            .post(
                "/destinations",
                json!({ "name": name, "kind": kind, "url": url, "secret": secret }),
            )
            .await;
        for _ in 0..before_the_next {
            let task = belay.create_task("Stuck", "owner").await;
            belay
                .post(
                    &format!("/tasks/{task}/block"),
                    json!({ "reason": "No kettle" }),
                )
                .await;
        }
        belay
            .wait_for_item("/notifications", |it| {
                it["destination"] == name && it["items"] == before_the_next
            })
            .await;
    }
    belay.advance_to(60).await;

    for _ in destinations {
        let (path, body) = with_timeout("a message", received.recv()).await.unwrap();
        let listed = body.matches("No kettle").count();
        match &*path {
            "/101" => assert_eq!((listed, body.contains(r#""more":1"#)), (100, true)),
            "/100" => assert_eq!((listed, body.contains(r#""more":0"#)), (100, true)),
            "/9" => assert_eq!((listed, body.contains("And 1 more.")), (8, true)),
            _ => assert_eq!((listed, body.contains(" more.")), (8, false)),
        }
    }
}
