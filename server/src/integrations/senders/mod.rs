//! The ways in which a notification leaves the server. This knows each vendor's format, and no table.

pub mod address;
pub mod address_guard;
pub mod attempt;
pub mod email;
pub mod http;
pub mod message;
pub mod payloads;

use belay_protocol::api::{DestinationKind, NewDestination};
use belay_protocol::limits::clip;
use belay_protocol::time::Time;
use url::Url;

pub use self::address::Address;
pub use self::attempt::Failure;
use self::attempt::PATIENCE;
pub use self::message::{Line, Message};

const FIELD_BYTES: usize = 2048;
const ERROR_BYTES: usize = 400;

/// Says what is wrong, without repeating the URL or the secret.
pub fn address(new: &NewDestination, allow_internal: bool) -> Result<Address, String> {
    let secret = new.secret.clone().filter(|secret| !secret.is_empty());
    if new.url.len() > FIELD_BYTES || secret.as_ref().is_some_and(|secret| secret.len() > FIELD_BYTES) {
        return Err(format!("`url` and `secret` are at most {FIELD_BYTES} bytes each."));
    }
    let url = Url::parse(new.url.trim()).map_err(|error| format!("`url` is not a URL: {error}."))?;
    let address = Address { kind: new.kind, url, secret, from: new.from.clone(), to: new.to.clone() };
    match address.kind {
        DestinationKind::Email => email::check(&address)?,
        _ => payloads::check(&address)?,
    }
    // A name is checked each time it is resolved.
    address.host().parse().map_or(Ok(()), |ip| address_guard::admit(address.host(), ip, allow_internal))?;
    Ok(address)
}

pub async fn send(address: &Address, message: &Message, allow_internal: bool) -> Result<(), Failure> {
    let attempt = async {
        if address.kind == DestinationKind::Email {
            let reached = address_guard::resolve(address.host(), email::port(address), allow_internal).await?;
            return email::send(address, &reached, message).await;
        }
        let port = address.url.port_or_known_default().unwrap_or_default();
        let reached = address_guard::resolve(address.host(), port, allow_internal).await?;
        http::send(address, &reached, payloads::request(address, message, Time::now())).await
    };
    let late = |_| Err(Failure::passing(format!("There was no answer within {} seconds.", PATIENCE.as_secs())));
    tokio::time::timeout(PATIENCE, attempt).await.unwrap_or_else(late).map_err(|failure| {
        let error = address.mask(&failure.error).split_whitespace().collect::<Vec<_>>().join(" ");
        Failure { error: clip(&error, ERROR_BYTES).to_owned(), ..failure }
    })
}
