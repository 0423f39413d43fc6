//! The `[oidc]` table of `server.toml`.

use openidconnect::IssuerUrl;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::{Host, Url};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Oidc {
    /// Must match the provider exactly: a trailing slash makes it a different issuer.
    #[serde(deserialize_with = "deserialize_issuer")]
    pub issuer: Option<String>,
    pub client_id: Option<String>,
    /// A public client has none.
    pub client_secret: Option<String>,
    /// The provider's name on the sign-in button.
    pub name: Option<String>,
    /// People with a verified email address in one of these domains can join without an invitation.
    #[serde(deserialize_with = "deserialize_domains")]
    pub join_domains: Vec<String>,
}

impl Oidc {
    pub fn parse_issuer(text: &str) -> Result<String, String> {
        let issuer = IssuerUrl::new(text.trim().to_owned()).ok();
        let issuer = issuer
            .filter(|issuer| is_https_or_loopback(issuer.url()) && issuer.url().query().is_none());
        let error_message = || {
            format!(
                "`{text}` is not an issuer such as https://id.example.com; only loopback may use http"
            )
        };
        issuer
            .map(|issuer| issuer.as_str().to_owned())
            .ok_or_else(error_message)
    }

    pub fn parse_domain(text: &str) -> Result<String, String> {
        let domain = text.trim().to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty()
                && label
                    .chars()
                    .all(|character| character.is_alphanumeric() || character == '-')
        };
        if domain.split('.').all(is_label) {
            Ok(domain)
        } else {
            Err(format!("`{text}` is not a domain such as example.com"))
        }
    }

    /// Rejects an incomplete configuration.
    pub fn check(&self, public_url: Option<&Url>) -> anyhow::Result<()> {
        let has_other_settings = [&self.client_id, &self.client_secret, &self.name]
            .iter()
            .any(|value| value.is_some());
        if self.issuer.is_some() || has_other_settings || !self.join_domains.is_empty() {
            let has_id = self.client_id.as_ref().is_some_and(|id| !id.is_empty());
            for (key, given) in [
                ("oidc.issuer", self.issuer.is_some()),
                ("oidc.client_id", has_id),
                ("public_url", public_url.is_some()),
            ] {
                anyhow::ensure!(
                    given,
                    "sign-in by OpenID Connect also needs the setting `{key}`"
                );
            }
        }
        Ok(())
    }
}

/// Whether traffic to this URL is safe from being read or changed on the network.
pub fn is_https_or_loopback(url: &Url) -> bool {
    let loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || (url.scheme() == "http" && loopback)
}

fn deserialize_issuer<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Oidc::parse_issuer(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(D::Error::custom)
}

fn deserialize_domains<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    let given = Vec::<String>::deserialize(deserializer)?;
    given
        .iter()
        .map(|domain| Oidc::parse_domain(domain).map_err(D::Error::custom))
        .collect()
}
