//! A message as each HTTP vendor wants it. People's and agents' words go only where a vendor reads no markup.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belay_protocol::api::DestinationKind;
use belay_protocol::time::Time;
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::{Address, Message};

const WEBHOOK_ITEMS: usize = 100;

pub struct Request {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub fn check(address: &Address) -> Result<(), String> {
    let secret = address.secret.as_deref();
    Err(match address.kind {
        _ if !matches!(address.url.scheme(), "http" | "https") => "`url` must begin with https:// or http://.",
        _ if address.from.is_some() || !address.to.is_empty() => "Only e-mail takes `from` and `to`.",
        DestinationKind::Webhook if secret.and_then(webhook_key).is_none() => {
            "A webhook needs a `secret`: `whsec_`, and then 24 to 64 random bytes in base64."
        }
        DestinationKind::Slack if secret.is_some() => "Slack takes no `secret`: its URL is one.",
        DestinationKind::Ntfy if ntfy_topic(&address.url).is_none() => {
            "`url` must end in the topic, as https://ntfy.sh/my-topic does."
        }
        DestinationKind::Ntfy if secret.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) => {
            "`secret` must be an ntfy access token."
        }
        _ => return Ok(()),
    }
    .to_owned())
}

pub fn request(address: &Address, message: &Message, now: Time) -> Request {
    let (secret, seconds) = (address.secret.as_deref(), now.millis() / 1000);
    let (mut url, mut headers) = (address.url.clone(), Vec::new());
    let body = match address.kind {
        DestinationKind::Slack => slack(message).to_string(),
        DestinationKind::Feishu => feishu(message, secret, seconds).to_string(),
        DestinationKind::Ntfy => {
            // JSON goes to the root, with the topic inside.
            let topic = ntfy_topic(&address.url);
            url = url.join("./").unwrap_or(url);
            url.set_query(address.url.query());
            headers.extend(secret.map(|token| ("authorization", format!("Bearer {token}"))));
            let click = if let [only] = &message.lines[..] { &only.url } else { &message.inbox };
            json!({ "topic": topic, "title": message.title(), "message": message.plain_text(), "click": click })
                .to_string()
        }
        DestinationKind::Webhook | DestinationKind::Email => {
            let (id, body) = (message.id.to_string(), webhook(message).to_string());
            let key = secret.and_then(webhook_key).unwrap_or_default();
            headers.push(("webhook-signature", format!("v1,{}", sign(&key, &format!("{id}.{seconds}.{body}")))));
            headers.extend([("webhook-id", id), ("webhook-timestamp", seconds.to_string())]);
            body
        }
    };
    Request { url, headers, body }
}

fn sign(key: &[u8], text: &str) -> String {
    BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()))
}

fn webhook_key(secret: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok().filter(|key| (24..=64).contains(&key.len()))
}

fn webhook(message: &Message) -> Value {
    let (items, more) = message.lines.split_at(message.lines.len().min(WEBHOOK_ITEMS));
    json!({
        "type": if items.is_empty() { "test" } else { "attention" },
        "timestamp": message.at,
        "data": { "items": items, "more": more.len(), "url": message.inbox },
    })
}

fn slack(message: &Message) -> Value {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let blocks = message.paragraphs().into_iter().flat_map(|(text, link)| {
        let link = format!("<{}|Open in Belay>", escape(link));
        [
            json!({ "type": "section", "text": { "type": "plain_text", "text": escape(&text), "emoji": false } }),
            json!({ "type": "context", "elements": [{ "type": "mrkdwn", "text": link, "verbatim": true }] }),
        ]
    });
    json!({ "text": message.title(), "blocks": blocks.collect::<Vec<_>>() })
}

fn feishu(message: &Message, secret: Option<&str>, seconds: i64) -> Value {
    let rows = message.paragraphs().into_iter().map(|(text, link)| {
        json!([{ "tag": "text", "text": format!("{text} ") }, { "tag": "a", "text": "Open in Belay", "href": link }])
    });
    let post = json!({ "title": message.title(), "content": rows.collect::<Vec<_>>() });
    let mut body = json!({ "msg_type": "post", "content": { "post": { "en_us": post } } });
    if let Some(secret) = secret {
        // The time and the secret are the key, and the signed text is empty.
        body["timestamp"] = seconds.to_string().into();
        body["sign"] = sign(format!("{seconds}\n{secret}").as_bytes(), "").into();
    }
    body
}

fn ntfy_topic(url: &Url) -> Option<&str> {
    let is_word = |topic: &&str| topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    url.path_segments()?.next_back().filter(is_word).filter(|topic| (1..=64).contains(&topic.len()))
}
