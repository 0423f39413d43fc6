//! Encodes a sort key as an opaque cursor. `tests/fuzz` compiles this file too, so it may import no
//! other module of the server.

use std::fmt::Display;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

pub fn encode(key: &impl Display) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(key.to_string())
}

pub fn decode<K: FromStr>(cursor: &str) -> Option<K> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
    String::from_utf8(bytes).ok()?.parse().ok()
}
