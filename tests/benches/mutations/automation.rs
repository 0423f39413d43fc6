//! Schedules, triggers and notifications.

use super::*;

pub async fn measure(bench: &Bench) {
    let plan = json!({ "tasks": tasks::dense_plan(), "assignee": "busy" });
    bench
        .measure("preview_schedule", json!({ "cron": "0 0 1 1 *" }))
        .await;
    let schedule = json!({ "name": "yearly", "at": "2999-01-01T00:00:00Z", "plan": plan });
    bench
        .measure("create_schedule: 200 tasks, 14,950 links", schedule)
        .await;
    let changes = json!({ "schedule": "yearly", "plan": plan });
    bench
        .measure("update_schedule: 200 tasks, 14,950 links", changes)
        .await;
    bench
        .measure(
            "run_schedule: 200 tasks, 14,950 links",
            json!({ "schedule": "yearly" }),
        )
        .await;
    bench
        .measure("delete_schedule", json!({ "schedule": "yearly" }))
        .await;

    let task = json!({ "title": "Alert", "description": "{{a}}".repeat(64 * KIB / 5), "assignee": "offline" });
    let trigger = bench
        .measure("create_trigger", json!({ "name": "alerts", "task": task }))
        .await;
    bench
        .measure(
            "update_trigger",
            json!({ "trigger": "alerts", "task": task }),
        )
        .await;
    let sender = bench.with_token(&text(&trigger["secret"]));
    let hook = text(&trigger["path"]).replace("/api/v1", "");
    let payload = json!({ "a": text_of(MIB - 100) });
    bench
        .measure_reply("fire_trigger", sender.call("POST", &hook, payload))
        .await;
    bench
        .measure("delete_trigger", json!({ "trigger": "alerts" }))
        .await;

    let destination = json!({ "name": "chat", "kind": "slack", "url": bench.url });
    bench.measure("create_destination", destination).await;
    let report = json!({ "destination": "chat", "at": "08:00" });
    bench.measure("set_daily_report", report).await;
    bench
        .measure("test_destination", json!({ "destination": "chat" }))
        .await;
    bench
        .measure("delete_destination", json!({ "destination": "chat" }))
        .await;
    bench
        .measure(
            "update_notification_settings",
            json!({ "merge_seconds": 60 }),
        )
        .await;
}
