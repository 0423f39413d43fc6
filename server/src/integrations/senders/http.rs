//! Posts one HTTP request to a destination, and classifies the response.

use std::error::Error;
use std::net::SocketAddr;

use belay_protocol::api::DestinationKind;
use belay_protocol::{VERSION, tls};
use reqwest::StatusCode;
use reqwest::redirect::Policy;
use serde_json::Value;

use super::payloads::HttpRequest;
use super::{Address, SendError};

/// Reading stops once this much of a response has arrived.
const MAX_RESPONSE_BYTES: usize = 4096;
/// Feishu's code for too many requests.
const FEISHU_THROTTLED: i64 = 11232;

pub async fn send(
    address: &Address,
    servers: &[SocketAddr],
    request: HttpRequest,
) -> Result<(), SendError> {
    let _ = tls::provider().as_ref().clone().install_default();
    // A redirect or a proxy would lead to an address that the address policy has not checked.
    let mut builder = reqwest::Client::builder()
        .redirect(Policy::none())
        .no_proxy()
        .user_agent(format!("belay/{VERSION}"))
        .resolve_to_addrs(address.host(), servers);
    if request.url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let client = builder.build().map_err(connection_error)?;

    let mut post = client
        .post(request.url)
        .header("content-type", "application/json");
    for (name, value) in request.headers {
        post = post.header(name, value);
    }
    let mut response = post
        .body(request.body)
        .send()
        .await
        .map_err(connection_error)?;

    let mut body = Vec::new();
    while body.len() < MAX_RESPONSE_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    check_response(
        address.kind,
        response.status(),
        &String::from_utf8_lossy(&body),
    )
}

fn check_response(kind: DestinationKind, status: StatusCode, body: &str) -> Result<(), SendError> {
    match status.as_u16() {
        200..300 if kind == DestinationKind::Feishu => check_feishu_body(body),
        200..300 => Ok(()),
        300..400 => Err(SendError::permanent(format!(
            "The destination answered {status}. Redirects are not followed."
        ))),
        code => Err(SendError {
            message: format!("The destination answered {status}. {body}"),
            permanent: is_permanent_status(kind, code),
        }),
    }
}

/// Feishu reports an error with status 200 and a `code` other than 0.
fn check_feishu_body(body: &str) -> Result<(), SendError> {
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    match reply["code"].as_i64().unwrap_or(0) {
        0 => Ok(()),
        code => Err(SendError {
            message: format!("The destination refused the message: {body}"),
            permanent: code != FEISHU_THROTTLED,
        }),
    }
}

fn is_permanent_status(kind: DestinationKind, status: u16) -> bool {
    match kind {
        // A receiver that is being deployed may return any status. Only 410 Gone means "stop".
        DestinationKind::Webhook => status == 410,
        _ => !matches!(status, 408 | 429 | 500..),
    }
}

fn connection_error(error: reqwest::Error) -> SendError {
    let error = error.without_url();
    let mut root_cause: &dyn Error = &error;
    while let Some(source) = root_cause.source() {
        root_cause = source;
    }
    SendError::temporary(format!("The destination cannot be reached: {root_cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_is_retried_only_if_a_retry_may_succeed() {
        use DestinationKind::*;
        let cases = [
            (Webhook, 204, "", "delivered"),
            (Webhook, 302, "", "permanent"),
            (Webhook, 404, "", "temporary"),
            (Webhook, 410, "", "permanent"),
            (Slack, 404, "", "permanent"),
            (Slack, 429, "", "temporary"),
            (Ntfy, 503, "", "temporary"),
            (Feishu, 200, r#"{"code":0}"#, "delivered"),
            (Feishu, 200, r#"{"code":11232}"#, "temporary"),
            (Feishu, 200, r#"{"code":19021}"#, "permanent"),
        ];
        for (kind, status, body, expected) in cases {
            let outcome = match check_response(kind, StatusCode::from_u16(status).unwrap(), body) {
                Ok(()) => "delivered",
                Err(error) if error.permanent => "permanent",
                Err(_) => "temporary",
            };
            assert_eq!(outcome, expected, "{kind} answered {status} {body}");
        }
    }
}
