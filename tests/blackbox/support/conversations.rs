//! Posts messages, and waits for their replies and deliveries.

use super::{Api, Value, json, text};

/// Posts as `who`, in `#channel`, `@name`, a key or an id.
pub async fn send_message(who: &Api, conversation: &str, body: &str) -> Value {
    who.post(&messages_path(conversation), json!({ "body": body }))
        .await
}

pub fn messages_path(conversation: &str) -> String {
    format!(
        "/conversations/{}/messages",
        conversation.replace('#', "%23")
    )
}

/// Waits for a message of `author` that holds `part`.
pub async fn wait_for_message(who: &Api, conversation: &str, author: &str, part: &str) -> Value {
    let path = format!("{}?order=desc", messages_path(conversation));
    who.wait_for_item(&path, |message| {
        message["author"] == author && text(&message["body"]).contains(part)
    })
    .await
}

/// Waits until a message has got this far with its first agent, and returns that delivery.
pub async fn wait_for_delivery(who: &Api, message: &Value, state: &str) -> Value {
    let path = format!("/messages/{}", text(&message["id"]));
    who.wait_until(&path, |message| message["deliveries"][0]["state"] == state)
        .await["deliveries"][0]
        .clone()
}

pub async fn wait_until_idle(who: &Api, agent: &str) {
    who.wait_until(&format!("/agents/{agent}"), |agent| {
        agent["availability"] == "available" && agent["queued"] == 0
    })
    .await;
}
