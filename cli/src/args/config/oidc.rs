//! The server's flags for signing in through an OpenID Connect provider.

use belay_server::config::{Config, Oidc};

use super::override_setting;

#[derive(clap::Args)]
pub struct OidcArgs {
    /// Issuer URL of the OpenID Connect (OIDC) provider that people can sign in with
    #[arg(long, env = "BELAY_OIDC_ISSUER", value_name = "URL", value_parser = Oidc::parse_issuer)]
    oidc_issuer: Option<String>,
    /// Belay's client id at the OIDC provider
    #[arg(long, env = "BELAY_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,
    /// Belay's OIDC client secret; prefer the variable, because other users can see flags
    #[arg(
        long,
        env = "BELAY_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    oidc_client_secret: Option<String>,
    /// Provider name shown on the sign-in button [default: the issuer's host]
    #[arg(long, env = "BELAY_OIDC_NAME", value_name = "NAME")]
    oidc_name: Option<String>,
    /// Let people with a verified email address in these domains join without an invitation
    #[arg(
        long,
        env = "BELAY_OIDC_JOIN_DOMAINS",
        value_name = "DOMAINS",
        value_delimiter = ','
    )]
    #[arg(value_parser = Oidc::parse_domain)]
    oidc_join_domains: Option<Vec<String>>,
}

impl OidcArgs {
    pub fn apply(&self, config: &mut Config) {
        override_setting(&mut config.oidc.issuer, &self.oidc_issuer);
        override_setting(&mut config.oidc.client_id, &self.oidc_client_id);
        override_setting(&mut config.oidc.client_secret, &self.oidc_client_secret);
        override_setting(&mut config.oidc.name, &self.oidc_name);
        override_setting(&mut config.oidc.join_domains, &self.oidc_join_domains);
    }
}
