//! Builds the HTTP request that each vendor expects. Text from people and agents goes only into
//! fields in which the vendor interprets no markup.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belay_protocol::api::DestinationKind;
use belay_protocol::time::Time;
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::message::Paragraph;
use super::{Address, Content, OutgoingItem, OutgoingMessage};

const MAX_WEBHOOK_ITEMS: usize = 100;

pub struct HttpRequest {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub fn validate(address: &Address) -> Result<(), String> {
    if !matches!(address.url.scheme(), "http" | "https") {
        return Err("`url` must begin with https:// or http://.".to_owned());
    }
    if address.from.is_some() || !address.to.is_empty() {
        return Err("Only e-mail takes `from` and `to`.".to_owned());
    }
    let secret = address.secret.as_deref();
    let problem = match address.kind {
        DestinationKind::Webhook if secret.and_then(parse_webhook_key).is_none() => {
            "A webhook needs a `secret`: `whsec_`, and then 24 to 64 random bytes in base64."
        }
        DestinationKind::Slack if secret.is_some() => {
            "Slack takes no `secret`, because its URL contains one."
        }
        DestinationKind::Ntfy if parse_ntfy_topic(&address.url).is_none() => {
            "`url` must end in the topic, as in https://ntfy.sh/my-topic."
        }
        DestinationKind::Ntfy
            if secret.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) =>
        {
            "`secret` must be an ntfy access token."
        }
        _ => return Ok(()),
    };
    Err(problem.to_owned())
}

pub fn build_request(address: &Address, message: &OutgoingMessage, now: Time) -> HttpRequest {
    let timestamp = now.millis() / 1000;
    let body = match address.kind {
        DestinationKind::Slack => slack_body(message),
        DestinationKind::Feishu => feishu_body(message, address.secret.as_deref(), timestamp),
        DestinationKind::Ntfy => return ntfy_request(address, message),
        // E-mail is sent over SMTP, and never gets here.
        DestinationKind::Webhook | DestinationKind::Email => {
            return webhook_request(address, message, timestamp);
        }
    };
    HttpRequest {
        url: address.url.clone(),
        headers: Vec::new(),
        body: body.to_string(),
    }
}

fn sign(key: &[u8], text: &str) -> String {
    BASE64_STANDARD.encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, key),
        text.as_bytes(),
    ))
}

fn parse_webhook_key(secret: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(secret.strip_prefix("whsec_")?)
        .ok()
        .filter(|key| (24..=64).contains(&key.len()))
}

/// A request that is signed as the Standard Webhooks specification describes.
fn webhook_request(address: &Address, message: &OutgoingMessage, timestamp: i64) -> HttpRequest {
    let items_data = |items: &[OutgoingItem]| {
        let (items, omitted) = items.split_at(items.len().min(MAX_WEBHOOK_ITEMS));
        json!({ "items": items, "more": omitted.len(), "url": message.url })
    };
    let (kind, data) = match &message.content {
        Content::Test => ("test", items_data(&[])),
        Content::Items(items) => ("attention", items_data(items)),
        Content::Report(report) => ("report", json!({ "report": report, "url": message.url })),
    };
    let payload = json!({ "type": kind, "timestamp": message.created_at, "data": data });
    let body = payload.to_string();
    let id = message.id.to_string();
    let key = address
        .secret
        .as_deref()
        .and_then(parse_webhook_key)
        .unwrap_or_default();
    let signature = sign(&key, &format!("{id}.{timestamp}.{body}"));
    let headers = vec![
        ("webhook-signature", format!("v1,{signature}")),
        ("webhook-id", id),
        ("webhook-timestamp", timestamp.to_string()),
    ];
    HttpRequest {
        url: address.url.clone(),
        headers,
        body,
    }
}

fn slack_body(message: &OutgoingMessage) -> Value {
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    };
    let mut blocks = Vec::new();
    for Paragraph { text, link } in message.paragraphs() {
        let link = format!("<{}|Open in Belay>", escape(link));
        blocks.push(json!({
            "type": "section",
            "text": { "type": "plain_text", "text": escape(&text), "emoji": false },
        }));
        blocks.push(json!({
            "type": "context",
            "elements": [{ "type": "mrkdwn", "text": link, "verbatim": true }],
        }));
    }
    json!({ "text": message.title(), "blocks": blocks })
}

fn feishu_body(message: &OutgoingMessage, secret: Option<&str>, timestamp: i64) -> Value {
    let mut rows = Vec::new();
    for Paragraph { text, link } in message.paragraphs() {
        rows.push(json!([
            { "tag": "text", "text": format!("{text} ") },
            { "tag": "a", "text": "Open in Belay", "href": link },
        ]));
    }
    let post = json!({ "title": message.title(), "content": rows });
    let mut body = json!({ "msg_type": "post", "content": { "post": { "en_us": post } } });
    if let Some(secret) = secret {
        // Feishu uses the timestamp and the secret as the key, and signs an empty text.
        body["timestamp"] = timestamp.to_string().into();
        body["sign"] = sign(format!("{timestamp}\n{secret}").as_bytes(), "").into();
    }
    body
}

/// ntfy takes JSON at the URL without the topic, and reads the topic from the body.
fn ntfy_request(address: &Address, message: &OutgoingMessage) -> HttpRequest {
    let mut url = address
        .url
        .join("./")
        .unwrap_or_else(|_| address.url.clone());
    url.set_query(address.url.query());
    let mut headers = Vec::new();
    if let Some(token) = &address.secret {
        headers.push(("authorization", format!("Bearer {token}")));
    }
    let body = json!({
        "topic": parse_ntfy_topic(&address.url),
        "title": message.title(),
        "message": message.plain_text(),
        "click": message.click_url(),
    });
    HttpRequest {
        url,
        headers,
        body: body.to_string(),
    }
}

fn parse_ntfy_topic(url: &Url) -> Option<&str> {
    let topic = url.path_segments()?.next_back()?;
    let has_valid_characters = topic
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (has_valid_characters && (1..=64).contains(&topic.len())).then_some(topic)
}
