//! A destination's address and credentials.

use belay_protocol::api::DestinationKind;
use url::Url;

/// A part of a URL that is at least this long may be a token.
const MIN_TOKEN_BYTES: usize = 8;

/// The parts of a destination that are stored encrypted.
pub struct Address {
    pub(super) kind: DestinationKind,
    pub(super) url: Url,
    pub(super) secret: Option<String>,
    pub(super) from: Option<String>,
    pub(super) to: Vec<String>,
}

impl Address {
    pub fn host(&self) -> &str {
        self.url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
    }

    /// Hides the address's secrets in an error text, because a receiver may quote the request.
    pub(super) fn mask_secrets(&self, text: &str) -> String {
        let url_tokens = self
            .url
            .path()
            .split('/')
            .chain(self.url.query())
            .filter(|part| part.len() >= MIN_TOKEN_BYTES);
        let secrets = self
            .secret
            .as_deref()
            .into_iter()
            .chain(self.url.password())
            .chain(url_tokens);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"))
    }
}
