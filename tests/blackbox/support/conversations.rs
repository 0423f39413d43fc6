//! Posts messages, and waits for their replies and deliveries.

use super::{Api, Value, json, text};

/// Posts a message. `conversation` is a `#channel`, an `@name`, a key or an id.
pub async fn send_message(caller: &Api, conversation: &str, body: &str) -> Value {
    caller
        .post(&messages_path(conversation), json!({ "body": body }))
        .await
}

pub fn messages_path(conversation: &str) -> String {
    format!(
        "/conversations/{}/messages",
        conversation.replace('#', "%23")
    )
}

/// Waits for a message from `author` that contains `part`.
pub async fn wait_for_message(caller: &Api, conversation: &str, author: &str, part: &str) -> Value {
    let path = format!("{}?order=desc", messages_path(conversation));
    caller
        .wait_for_item(&path, |message| {
            message["author"] == author && text(&message["body"]).contains(part)
        })
        .await
}

/// Waits until a message's first delivery has this state, and returns that delivery.
pub async fn wait_for_delivery(caller: &Api, message: &Value, state: &str) -> Value {
    let path = format!("/messages/{}", text(&message["id"]));
    caller
        .wait_until(&path, |message| message["deliveries"][0]["state"] == state)
        .await["deliveries"][0]
        .clone()
}

pub async fn wait_until_idle(caller: &Api, agent: &str) {
    caller
        .wait_until(&format!("/agents/{agent}"), |agent| {
            agent["availability"] == "available" && agent["queued"] == 0
        })
        .await;
}
