//! Sends a notification to a webhook, Slack, Feishu, ntfy or a mail server, in each one's format.

mod address;
mod address_guard;
mod attempt;
mod email;
mod http;
mod message;
mod payloads;
mod report_text;

use belay_protocol::api::{DestinationKind, NewDestination};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use url::Url;

pub use self::address::Address;
pub use self::address_guard::AddressPolicy;
use self::attempt::ATTEMPT_TIMEOUT;
pub use self::attempt::SendError;
pub use self::message::{Content, OutgoingItem, OutgoingMessage};

const MAX_FIELD_BYTES: usize = 2048;
const MAX_ERROR_BYTES: usize = 400;

/// Validates a destination's address. An error never repeats the URL or the secret.
pub fn parse_address(input: &NewDestination, policy: AddressPolicy) -> Result<Address, String> {
    let secret = input.secret.clone().filter(|secret| !secret.is_empty());
    if input.url.len() > MAX_FIELD_BYTES
        || secret
            .as_ref()
            .is_some_and(|secret| secret.len() > MAX_FIELD_BYTES)
    {
        return Err(format!(
            "`url` and `secret` can be at most {MAX_FIELD_BYTES} bytes each."
        ));
    }
    let url =
        Url::parse(input.url.trim()).map_err(|error| format!("`url` is not a URL: {error}."))?;
    let address = Address {
        kind: input.kind,
        url,
        secret,
        from: input.from.clone(),
        to: input.to.clone(),
    };
    match address.kind {
        DestinationKind::Email => email::validate(&address)?,
        _ => payloads::validate(&address)?,
    }
    // Only an IP address can be checked now. A host name is checked each time it is resolved.
    if let Ok(ip) = address.host().parse() {
        policy.check(address.host(), ip)?;
    }
    Ok(address)
}

/// Makes one attempt. The message of an error is one short line, with the address's secrets masked.
pub async fn send(
    address: &Address,
    message: &OutgoingMessage,
    policy: AddressPolicy,
) -> Result<(), SendError> {
    let error =
        match tokio::time::timeout(ATTEMPT_TIMEOUT, resolve_and_send(address, message, policy))
            .await
        {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error,
            Err(_) => SendError::temporary(format!(
                "There was no answer within {} seconds.",
                ATTEMPT_TIMEOUT.as_secs()
            )),
        };
    let line = address
        .mask_secrets(&error.message)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Err(SendError {
        message: truncate(&line, MAX_ERROR_BYTES).to_owned(),
        ..error
    })
}

async fn resolve_and_send(
    address: &Address,
    message: &OutgoingMessage,
    policy: AddressPolicy,
) -> Result<(), SendError> {
    if address.kind == DestinationKind::Email {
        let servers = policy.resolve(address.host(), email::port(address)).await?;
        return email::send(address, &servers, message).await;
    }
    let port = address.url.port_or_known_default().unwrap_or_default();
    let servers = policy.resolve(address.host(), port).await?;
    http::send(
        address,
        &servers,
        payloads::build_request(address, message, Time::now()),
    )
    .await
}
