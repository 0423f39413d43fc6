//! Where a notification goes.

use belay_protocol::api::DestinationKind;
use url::Url;

/// Everything about a destination that is kept secret.
pub struct Address {
    pub(super) kind: DestinationKind,
    pub(super) url: Url,
    pub(super) secret: Option<String>,
    pub(super) from: Option<String>,
    pub(super) to: Vec<String>,
}

impl Address {
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// A receiver may quote the request in its refusal.
    pub(super) fn mask(&self, text: &str) -> String {
        let in_url = self.url.path().split('/').chain(self.url.query()).filter(|part| part.len() >= 8);
        let secrets = self.secret.as_deref().into_iter().chain(self.url.password()).chain(in_url);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"))
    }
}
