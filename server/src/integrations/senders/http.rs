//! Posts one request, and judges the answer.

use std::error::Error;
use std::net::SocketAddr;

use belay_protocol::api::DestinationKind;
use belay_protocol::{VERSION, tls};
use reqwest::redirect::Policy;
use serde_json::Value;

use super::payloads::Request;
use super::{Address, Failure};

const ANSWER_BYTES: usize = 4096;
/// Feishu's code for too many requests.
const FEISHU_THROTTLED: i64 = 11232;

pub async fn send(address: &Address, reached: &[SocketAddr], request: Request) -> Result<(), Failure> {
    let _ = tls::provider().as_ref().clone().install_default();
    // A redirect or a proxy would choose an address that the guard has not seen.
    let mut client = reqwest::Client::builder().redirect(Policy::none()).no_proxy();
    if request.url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let client = client.user_agent(format!("belay/{VERSION}")).resolve_to_addrs(address.host(), reached);
    let post = client.build().map_err(unreached)?.post(request.url).header("content-type", "application/json");
    let post = request.headers.into_iter().fold(post, |post, (name, value)| post.header(name, value));
    let mut response = post.body(request.body).send().await.map_err(unreached)?;

    let mut body = Vec::new();
    while body.len() < ANSWER_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let (status, said) = (response.status(), String::from_utf8_lossy(&body));
    match status.as_u16() {
        // Feishu refuses with 200 and a code.
        200..300 if address.kind == DestinationKind::Feishu => {
            match serde_json::from_str::<Value>(&said).unwrap_or_default()["code"].as_i64().unwrap_or(0) {
                0 => Ok(()),
                code => Err(Failure { error: format!("It refused: {said}"), for_good: code != FEISHU_THROTTLED }),
            }
        }
        200..300 => Ok(()),
        300..400 => Err(Failure::for_good(format!("It answered {status}. Redirects are not followed."))),
        // A receiver that is being deployed may answer anything, but 410 asks for an end.
        code => Err(Failure { error: format!("It answered {status}. {said}"), for_good: is_final(address.kind, code) }),
    }
}

fn is_final(kind: DestinationKind, status: u16) -> bool {
    match kind {
        DestinationKind::Webhook => status == 410,
        _ => !matches!(status, 408 | 429 | 500..),
    }
}

fn unreached(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last().unwrap_or(&error);
    Failure::passing(format!("It cannot be reached: {root}."))
}
