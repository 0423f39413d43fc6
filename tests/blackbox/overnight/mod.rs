//! Work that is left alone: plans, teams, failover and the watchdog.

mod failover;
mod plans;
mod watchdog;

use crate::support::*;

async fn attention(belay: &Belay, kind: &str) -> Value {
    belay
        .until_item("/attention", |item| item["kind"] == kind)
        .await
}

async fn needs_nobody(belay: &Belay, kind: &str) {
    belay
        .until("/attention", |page| {
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .all(|item| item["kind"] != kind)
        })
        .await;
}

async fn resolve(belay: &Belay, item: &Value, action: &str, to: Option<&str>) {
    belay
        .post(
            &format!("/attention/{}/resolve", text(&item["id"])),
            json!({ "action": action, "to": to }),
        )
        .await;
}
