//! Adding and testing a destination, and which are refused.

use super::{Fixture, SECRET};
use crate::support::*;

#[tokio::test]
async fn an_internal_address_needs_the_operators_permission_even_behind_a_host_name() {
    let fixture = Fixture::start_with(false).await;
    let receiver = fixture.receiver().await;
    let port = fixture.http.number;
    for host in ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let new =
            json!({"name": "hook", "kind": "slack", "url": format!("http://{host}:{port}/hook")});
        let detail = fixture
            .belay
            .call("POST", "/destinations", new)
            .await
            .expect_error("invalid_input");
        assert!(detail.contains("--allow-internal-destinations"), "{detail}");
    }
    fixture
        .add_webhook(
            "hook",
            json!({"url": format!("http://localhost:{port}/hook")}),
        )
        .await;
    fixture.add_mail_destination("mail", "dummy-password").await;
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
async fn a_test_notification_says_why_it_failed_follows_no_redirect_and_shows_no_secret() {
    let fixture = Fixture::start().await;
    let belay = &fixture.belay;
    let receiver = fixture.receiver().await;
    fixture
        .add_webhook("moved", json!({"url": fixture.url("moved?status=307")}))
        .await;
    fixture
        .add_webhook(
            "echo",
            json!({"url": fixture.url("hidden-token?status=404")}),
        )
        .await;
    fixture.add_mail_destination("mail", "wrong-password").await;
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
        let stderr = belay.cli(&["notify", "test", name]).await.failed();
        assert!(stderr.contains(cause), "{stderr}");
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
async fn a_permanently_failing_destination_opens_an_inbox_item() {
    let fixture = Fixture::start().await;
    let mut receiver = fixture.receiver().await;
    fixture
        .add_webhook("gone", json!({"url": fixture.url("gone?status=410")}))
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
    fixture.create_blocked_task("default", "No washer").await;

    let items = receiver.wait_for_path("/other").await["body"]["data"]["items"].take();
    assert!(
        items[1].is_null() && text(&items[0]["summary"]).contains("the destination gone"),
        "{items}"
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
    let url = fixture.url("");
    let smtp = format!("smtp://{}", fixture.smtp.address());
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
        let detail = fixture
            .belay
            .call("POST", "/destinations", new)
            .await
            .expect_error("invalid_input");
        assert!(detail.contains(cause), "{detail}");
    }
}
