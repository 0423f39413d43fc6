//! Conversations, and whom they wake.

mod chains;
mod channels;
mod questions;
mod real_cli;
mod waking;

use crate::support::*;

/// Posts as `who`, in `#channel`, `@name`, a key or an id.
pub async fn say(who: &Api, conversation: &str, body: &str) -> Value {
    who.post(&messages(conversation), json!({ "body": body }))
        .await
}

pub fn messages(conversation: &str) -> String {
    format!(
        "/conversations/{}/messages",
        conversation.replace('#', "%23")
    )
}

/// Waits for a message of `author` that holds `part`.
pub async fn heard(who: &Api, conversation: &str, author: &str, part: &str) -> Value {
    let path = format!("{}?order=desc", messages(conversation));
    who.until_item(&path, |message| {
        message["author"] == author && text(&message["body"]).contains(part)
    })
    .await
}

/// Waits until a message has got this far with its first agent, and returns that delivery.
pub async fn delivery(who: &Api, message: &Value, state: &str) -> Value {
    let path = format!("/messages/{}", text(&message["id"]));
    who.until(&path, |message| message["deliveries"][0]["state"] == state)
        .await["deliveries"][0]
        .clone()
}

pub async fn idle(who: &Api, agent: &str) {
    who.until(&format!("/agents/{agent}"), |agent| {
        agent["availability"] == "available" && agent["queued"] == 0
    })
    .await;
}
