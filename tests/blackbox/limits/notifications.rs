//! The number of items in one notification.

use super::*;

#[tokio::test]
async fn a_message_lists_100_items_for_a_webhook_and_8_for_people_and_counts_the_rest() {
    let belay = FakeClockServer::start_with(FrozenClocks::WallClock, |server| {
        _ = server.arg("--allow-internal-destinations")
    })
    .await;
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
    let receive = move |path: axum::http::Uri, body: String| async move {
        sender.send((path.to_string(), body)).unwrap()
    };
    tokio::spawn(axum::serve(socket, axum::Router::new().fallback(receive)).into_future());

    // Each destination receives the items that are created after it, and nothing is sent until the
    // clock advances.
    let destinations = [
        (101, "webhook", 1),
        (100, "webhook", 91),
        (9, "slack", 1),
        (8, "slack", 8),
    ];
    for (total_items, kind, new_items) in destinations {
        let name = total_items.to_string();
        let secret = (kind == "webhook").then(|| format!("whsec_{}", filler(32)));
        let url = format!("http://{address}/{name}");
        belay
            .post(
                "/destinations",
                json!({ "name": name, "kind": kind, "url": url, "secret": secret }),
            )
            .await;
        for _ in 0..new_items {
            let task = belay.create_task("Stuck", "owner").await;
            belay
                .post(
                    &format!("/tasks/{task}/block"),
                    json!({ "reason": "No kettle" }),
                )
                .await;
        }
        belay
            .wait_for_item("/notifications", |notification| {
                notification["destination"] == name && notification["items"] == new_items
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
