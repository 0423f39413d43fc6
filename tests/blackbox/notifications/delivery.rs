//! What is sent, to whom and when.

use super::{CONSOLE, Fixture};
use crate::support::*;

#[tokio::test]
async fn a_task_out_of_attempts_reaches_a_webhook_and_a_mail_server_through_an_outage_and_a_crash()
{
    let fixture = Fixture::start().await;
    let belay = &fixture.belay;
    fixture.add_webhook("hook", json!({})).await;
    fixture.add_mail_destination("mail", "dummy-password").await;
    let _worker = belay
        .scripted_agent("coder", "echo '垫圈 is missing' >&2; exit 3")
        .await;
    belay
        .post(
            "/tasks",
            json!({"title": "Mend the kettle", "assignee": "coder", "max_attempts": 2}),
        )
        .await;

    let failing = |name| format!("/notifications?state=pending&destination={name}");
    let pending = belay
        .wait_for_item(&failing("hook"), |notification| {
            notification["error"].is_string()
        })
        .await;
    belay
        .wait_for_item(&failing("mail"), |notification| {
            notification["error"].is_string()
        })
        .await;
    belay.kill();
    let mut receiver = fixture.receiver().await;
    belay.restart().await;

    let link = format!(
        "{CONSOLE}/inbox?item={}",
        text(&belay.list("/attention").await[0]["id"])
    );
    let hook = receiver.wait_for_path("/hook").await;
    assert_eq!(
        (&hook["signed"], &hook["headers"]["webhook-id"]),
        (&json!(true), &pending["id"])
    );
    let item = &hook["body"]["data"]["items"][0];
    assert_eq!(
        [&item["kind"], &item["task"], &item["url"]],
        ["blocked_task", "T1", &link]
    );
    let mail = receiver.wait_for_path("mail").await;
    assert_eq!(
        (&mail["secure"], &mail["to"]),
        (&json!(true), &json!(["ada@example.com"]))
    );
    assert_eq!(
        [&mail["user"], &mail["subject"]],
        ["belay@example.com", "Belay: 1 thing needs attention"]
    );
    assert!(
        ["T1 is blocked", "垫圈", &link]
            .iter()
            .all(|part| text(&mail["text"]).contains(part)),
        "{mail}"
    );

    belay
        .wait_until("/notifications?state=delivered", |page| {
            page["items"].as_array().unwrap().len() == 2
        })
        .await;
    assert_eq!(
        belay
            .cli(&["notify", "log"])
            .await
            .ok()
            .matches("delivered")
            .count(),
        2
    );
    assert_eq!(receiver.stop().await.len(), 2);
}

#[tokio::test]
async fn each_chat_service_gets_its_own_format_with_markup_escaped() {
    let fixture = Fixture::start().await;
    let mut receiver = fixture.receiver().await;
    for (kind, path, secret) in [
        ("slack", "slack", ""),
        ("feishu", "feishu", "demo"),
        ("ntfy", "ntfy/alerts", "tk_1"),
    ] {
        fixture
            .belay
            .post(
                "/destinations",
                json!({"name": kind, "kind": kind, "url": fixture.url(path), "secret": secret}),
            )
            .await;
    }
    fixture
        .create_blocked_task("default", "<!channel> *now* & then")
        .await;
    let title = "Belay: 1 thing needs attention";
    let summary = "T1 is blocked: <!channel> *now* & then";
    let link = format!(
        "{CONSOLE}/inbox?item={}",
        text(&fixture.belay.list("/attention").await[0]["id"])
    );

    let escaped = "T1 is blocked: &lt;!channel&gt; *now* &amp; then";
    let blocks = json!([
        {"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": false}},
        {"type": "context", "elements": [{"type": "mrkdwn", "text": format!("<{link}|Open in Belay>"), "verbatim": true}]},
    ]);
    assert_eq!(
        receiver.wait_for_path("/slack").await["body"],
        json!({"text": title, "blocks": blocks})
    );

    let feishu = receiver.wait_for_path("/feishu").await["body"].take();
    let row = json!([{"tag": "text", "text": format!("{summary} ")}, {"tag": "a", "text": "Open in Belay", "href": link}]);
    assert_eq!(feishu["msg_type"], "post");
    assert_eq!(
        feishu["content"],
        json!({"post": {"en_us": {"title": title, "content": [row]}}})
    );
    let mut sign = fixture.belay.scratch.program("node");
    sign.args([
        "-p",
        "crypto.createHmac('sha256', process.argv[1] + '\\ndemo').digest('base64')",
    ]);
    sign.arg(text(&feishu["timestamp"]));
    assert_eq!(feishu["sign"], run(sign).await.ok().trim());

    let ntfy = receiver.wait_for_path("/ntfy/").await;
    let message = format!("{summary}\n{link}");
    assert_eq!(
        ntfy["body"],
        json!({"topic": "alerts", "title": title, "message": message, "click": link})
    );
    assert_eq!(ntfy["headers"]["authorization"], "Bearer tk_1");
}

#[tokio::test]
async fn items_from_an_outage_are_batched_and_resolved_items_are_left_out() {
    let fixture = Fixture::start().await;
    fixture
        .belay
        .cli(&["notify", "settings", "--merge-seconds", "0"])
        .await
        .ok();
    fixture.add_webhook("hook", json!({})).await;
    let first = fixture.create_blocked_task("default", "First").await;
    fixture
        .belay
        .wait_for_item("/notifications", |notification| {
            notification["error"].is_string()
        })
        .await;
    let settled = fixture.create_blocked_task("default", "Settled").await;
    for _ in 0..20 {
        fixture.create_blocked_task("default", "Burst").await;
    }
    fixture
        .belay
        .wait_for_item("/notifications", |notification| notification["items"] == 21)
        .await;
    fixture
        .belay
        .post(&format!("/tasks/{settled}/cancel"), json!({}))
        .await;

    let mut receiver = fixture.receiver().await;
    fixture.belay.cli(&["notify", "test", "hook"]).await.ok();
    assert_eq!(
        receiver.containing("Burst").await["body"]["data"]["items"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
    let mut received = receiver.stop().await;
    received.retain(|request| request["body"]["type"] != "test");
    assert_eq!(
        (
            received.len(),
            &received[0]["body"]["data"]["items"][0]["task"]
        ),
        (2, &json!(first))
    );
}

#[tokio::test]
async fn a_destination_that_was_just_notified_waits_for_the_merge_interval() {
    let fixture = Fixture::start().await;
    let mut receiver = fixture.receiver().await;
    fixture
        .belay
        .patch("/notification-settings", json!({"merge_seconds": 3600}))
        .await;
    fixture.add_webhook("hook", json!({})).await;
    fixture.create_blocked_task("default", "First").await;
    receiver.wait_for_path("/hook").await;
    for reason in ["Second", "Third"] {
        fixture.create_blocked_task("default", reason).await;
    }
    let next = fixture
        .belay
        .wait_for_item("/notifications", |notification| notification["items"] == 2)
        .await;
    let due: jiff::Timestamp = text(&next["next_attempt_at"]).parse().unwrap();
    assert!(
        due.as_second() > jiff::Timestamp::now().as_second() + 3000,
        "{next}"
    );
}

#[tokio::test]
async fn an_unanswered_item_causes_a_reminder_and_then_escalates_to_the_admins() {
    let fixture = Fixture::start().await;
    let mut receiver = fixture.receiver().await;
    fixture
        .belay
        .patch(
            "/notification-settings",
            json!({"merge_seconds": 0, "remind_seconds": 3}),
        )
        .await;
    let ada = fixture.belay.add_member("ada").await;
    fixture.add_webhook("ada", json!({"person": "ada"})).await;
    fixture
        .add_webhook("owner", json!({"person": "owner"}))
        .await;
    ada.post(
        "/tasks",
        json!({"title": "Mend the kettle", "assignee": "owner"}),
    )
    .await;
    fixture.belay.post("/tasks/T1/complete", json!({})).await;

    let stage = |request: &Value| request["body"]["data"]["items"][0]["stage"].clone();
    assert_eq!(stage(&receiver.wait_for_path("/owner").await), "escalated");
    let item = fixture.belay.list("/attention").await.remove(0);
    assert_eq!([&item["kind"], &item["stage"]], ["review", "escalated"]);
    assert_eq!(
        fixture
            .belay
            .list("/audit?type=attention.raised")
            .await
            .len(),
        1,
        "the reminder was for ada alone"
    );
    assert_eq!(ada.list("/audit?type=attention.raised").await.len(), 2);
    receiver.wait_for_path("/ada").await;
}

#[tokio::test]
async fn a_private_project_is_named_only_to_a_members_own_destination() {
    let fixture = Fixture::start().await;
    let mut receiver = fixture.receiver().await;
    let admin = fixture.belay.add_member_as("ada", "admin").await;
    fixture
        .belay
        .post("/projects", json!({"name": "merger", "private": true}))
        .await;
    fixture.add_webhook("shared", json!({})).await;
    fixture.add_webhook("own", json!({"person": "owner"})).await;
    let impersonating =
        json!({"name": "posing", "kind": "slack", "url": fixture.url("posing"), "person": "owner"});
    admin.post("/destinations", impersonating).await;
    fixture
        .create_blocked_task("merger", "The price is too low")
        .await;

    assert!(
        receiver
            .wait_for_path("/own")
            .await
            .to_string()
            .contains("The price")
    );
    for path in ["/shared", "/posing"] {
        let sent = receiver.wait_for_path(path).await["body"].to_string();
        assert!(
            sent.contains("private project")
                && !sent.contains("price")
                && !sent.contains("blocked"),
            "{sent}"
        );
    }
    assert!(
        admin
            .list("/notifications")
            .await
            .iter()
            .all(|entry| entry["summary"].is_null())
    );
}
