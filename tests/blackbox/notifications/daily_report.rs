//! The report that a destination gets once a day.

use jiff::{SignedDuration, Timestamp};

use super::{CONSOLE, Receiver, SECRET, create_certificate};
use crate::support::*;

#[tokio::test]
async fn each_day_a_destination_gets_what_it_may_see_of_the_time_since_its_last_report() {
    let belay = FakeClockServer::start_with(FrozenClocks::WallClock, |server| {
        server.args(["--public-url", CONSOLE, "--allow-internal-destinations"]);
    })
    .await;
    let ports = [Port::reserve(), Port::reserve()];
    let tls = create_certificate();
    let mut receiver = Receiver::start(&belay, ports.each_ref(), tls.path()).await;
    let mut first_at = Value::Null;
    for (name, fields) in [
        ("team", json!({ "kind": "slack" })),
        (
            "mine",
            json!({ "kind": "webhook", "secret": SECRET, "person": "owner" }),
        ),
    ] {
        let url = format!("http://{}/{name}", ports[0].address());
        let destination = json!({ "name": name, "url": url, "kinds": ["paused"] });
        belay
            .post("/destinations", merge_json(destination, fields))
            .await;
        let command = [
            "notify",
            "report",
            name,
            "--at",
            "8:30",
            "--timezone",
            "Asia/Tokyo",
            "--json",
        ];
        first_at = belay.cli(&command).await.json()["daily_report"]["next_at"].take();
    }
    assert_contains(&text(&first_at), "T23:30:00");
    for (change, cause) in [
        (json!({ "at": "25:00" }), "time of day"),
        (
            json!({ "at": "09:00", "timezone": "Mars" }),
            "Unknown time zone",
        ),
    ] {
        let refused = belay
            .call("PUT", "/destinations/team/daily-report", change)
            .await;
        assert_contains(&refused.expect_error("invalid_input"), cause);
    }

    let vault = json!({ "name": "vault", "private": true });
    belay.post("/projects", vault).await;
    for (project, reason) in [("default", "No kettle"), ("vault", "No zebra")] {
        let task = json!({ "title": "Stuck", "project": project });
        let key = text(&belay.post("/tasks", task).await["key"]);
        let path = format!("/tasks/{key}/block");
        belay.post(&path, json!({ "reason": reason })).await;
    }

    // The server was down when the report was due.
    let first_at: Timestamp = text(&first_at).parse().unwrap();
    belay.restart_at(first_at).await;
    let shared = receiver.wait_for_path("/team").await["body"].to_string();
    assert_contains(&shared, "0 merged, 0 completed, 1 failed, 1 needs you");
    assert_contains(&shared, "T1 Stuck: No kettle");
    assert_contains(&shared, &format!("{CONSOLE}/report?since="));
    assert_not_contains(&shared, "zebra");
    let personal = receiver.wait_for_path("/mine").await["body"].take();
    assert_eq!(personal["type"], "report");
    let first = &personal["data"]["report"];
    assert_eq!(first["counts"]["failed"], 2);
    let delivered = "/notifications?state=delivered";
    belay
        .wait_until(delivered, |page| page["items"][1].is_object())
        .await;

    belay.cli(&["notify", "report", "team", "--off"]).await.ok();
    belay
        .restart_at(first_at + SignedDuration::from_hours(49))
        .await;
    let second = receiver.containing(r#""failed":0"#).await;
    let second = &second["body"]["data"]["report"];
    assert_eq!(second["since"], first["until"]);
    assert_eq!(second["counts"]["needs_you"], 2);
    assert_eq!(belay.list("/notifications").await.len(), 3);
}
