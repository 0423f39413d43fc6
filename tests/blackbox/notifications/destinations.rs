//! Adding and testing a destination, and which are refused.

use super::{Fixture, SECRET};
use crate::support::*;

#[tokio::test]
async fn an_internal_address_needs_the_operators_permission_also_under_a_name() {
    let fixture = Fixture::start_with(false).await;
    let receiver = fixture.receiver().await;
    let port = fixture.http.number;
    for host in ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let new =
            json!({"name": "hook", "kind": "slack", "url": format!("http://{host}:{port}/hook")});
        let why = fixture
            .belay
            .call("POST", "/destinations", new)
            .await
            .expect_error("invalid_input");
        assert!(why.contains("--allow-internal-destinations"), "{why}");
    }
    fixture
        .webhook(
            "hook",
            json!({"url": format!("http://localhost:{port}/hook")}),
        )
        .await;
    fixture.mail("mail", "dummy-password").await;
    for name in ["hook", "mail"] {
        assert!(
            fixture
                .belay
                .cli(&["notify", "test", name])
                .await
                .failed()
                .contains("localhost is an internal address")
        );
    }
    assert!(receiver.stop().await.is_empty());
}

#[tokio::test]
async fn a_test_says_why_it_failed_follows_no_redirect_and_shows_no_secret() {
    let fixture = Fixture::start().await;
    let (belay, receiver) = (&fixture.belay, fixture.receiver().await);
    fixture
        .webhook("moved", json!({"url": fixture.url("moved?status=307")}))
        .await;
    fixture
        .webhook(
            "echo",
            json!({"url": fixture.url("hidden-token?status=404")}),
        )
        .await;
    fixture.mail("mail", "wrong-password").await;
    belay
        .cli(&[
            "notify",
            "add",
            "lark",
            "feishu",
            &fixture.url(r#"lark?answer={"code":19021,"msg":"sign"}"#),
        ])
        .await
        .ok();
    for (name, cause) in [
        ("moved", "Redirects"),
        ("echo", "404"),
        ("mail", "Wrong password"),
        ("lark", "19021"),
    ] {
        let said = belay.cli(&["notify", "test", name]).await.failed();
        assert!(said.contains(cause), "{said}");
    }
    assert!(
        receiver
            .stop()
            .await
            .iter()
            .all(|request| request["path"] != "/redirected")
    );

    let shown = json!([
        belay.list("/destinations").await,
        belay.list("/notifications").await,
        belay.list("/audit").await
    ]);
    for secret in [SECRET, "hidden-token", "wrong-password"] {
        assert!(
            !shown.to_string().contains(secret) && !any_file_contains(&belay.data_dir, secret),
            "{secret}"
        );
    }
}

#[tokio::test]
async fn a_destination_that_refuses_for_good_is_brought_to_a_person() {
    let fixture = Fixture::start().await;
    let mut receiver = fixture.receiver().await;
    fixture
        .webhook("gone", json!({"url": fixture.url("gone?status=410")}))
        .await;
    let url = fixture.url("other");
    let added = fixture
        .belay
        .cli(&[
            "notify",
            "add",
            "other",
            "webhook",
            &url,
            "--only",
            "failed_destination",
        ])
        .await;
    assert!(added.stderr.contains("whsec_"));
    fixture.block("default", "No washer").await;

    let told = receiver.at("/other").await["body"]["data"]["items"].take();
    assert!(
        told[1].is_null() && text(&told[0]["summary"]).contains("the destination gone"),
        "{told}"
    );
    fixture.belay.cli(&["notify", "remove", "gone"]).await.ok();
    assert!(
        fixture
            .belay
            .list("/attention?kind=failed_destination")
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_destination_that_cannot_work_is_refused_with_the_cause() {
    let fixture = Fixture::start().await;
    let (url, smtp) = (
        fixture.url(""),
        format!("smtp://{}", fixture.smtp.address()),
    );
    let injected = "a@example.com\r\nBcc: b@example.com";
    for (mut new, cause) in [
        (json!({"kind": "slack", "url": "hooks"}), "not a URL"),
        (json!({"kind": "slack", "url": smtp}), "https://"),
        (
            json!({"kind": "webhook", "url": url, "secret": "short"}),
            "whsec_",
        ),
        (json!({"kind": "ntfy", "url": url}), "topic"),
        (
            json!({"kind": "email", "url": smtp, "from": "a@example.com"}),
            "`to`",
        ),
        (
            json!({"kind": "email", "url": smtp, "from": "a@example.com", "to": [injected]}),
            "not an e-mail address",
        ),
        (
            json!({"kind": "email", "url": smtp.replace("//", "//a:b@") + "?tls=off"}),
            "without TLS",
        ),
    ] {
        new["name"] = json!("wrong");
        let why = fixture
            .belay
            .call("POST", "/destinations", new)
            .await
            .expect_error("invalid_input");
        assert!(why.contains(cause), "{why}");
    }
}
