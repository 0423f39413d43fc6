//! Reads and resolves inbox items.

use super::{Api, Value, json, text};

impl Api {
    pub async fn inbox_items(&self, kind: &str) -> Vec<Value> {
        self.list(&format!("/attention?kind={kind}")).await
    }

    pub async fn wait_for_inbox_item(&self, kind: &str) -> Value {
        self.wait_for_item("/attention", |item| item["kind"] == kind)
            .await
    }

    pub async fn wait_for_no_inbox_item(&self, kind: &str) {
        self.wait_until("/attention", |page| {
            let items = page["items"].as_array().unwrap();
            items.iter().all(|item| item["kind"] != kind)
        })
        .await;
    }

    pub async fn resolve_inbox_item(&self, item: &Value, action: &str) {
        let path = format!("/attention/{}/resolve", text(&item["id"]));
        self.post(&path, json!({ "action": action, "to": null }))
            .await;
    }
}
