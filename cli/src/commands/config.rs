//! The server's flags and variables, which go over its file, and `belay config`, which shows the outcome.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use belay_server::config::{Config, Days, Oidc};
use clap::builder::BoolishValueParser;
use reqwest::Url;
use serde_json::{Value, json};

use super::session::Session;
use super::upkeep::{Upkeep, lay};
use crate::local::DataDir;

#[derive(clap::Args)]
pub struct Settings {
    /// The server's configuration file [default: server.toml in the data folder]
    #[arg(long, env = "BELAY_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to listen; 0.0.0.0:7420 lets other machines in, over TLS [default: 127.0.0.1:7420]
    #[arg(long, env = "BELAY_LISTEN", value_name = "ADDR", value_parser = Config::parse_listen)]
    listen: Option<SocketAddr>,
    /// Where people and other machines reach the server, for links and join lines
    #[arg(long, env = "BELAY_PUBLIC_URL", value_name = "URL", value_parser = Config::parse_public_url)]
    public_url: Option<Url>,
    /// Accept plain HTTP from other machines, because a proxy in front provides TLS
    #[arg(long, env = "BELAY_BEHIND_PROXY", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    behind_proxy: Option<bool>,
    /// Your own certificate, with its chain, as PEM; a renewal needs no restart
    #[arg(long, env = "BELAY_TLS_CERTIFICATE", value_name = "FILE")]
    tls_certificate: Option<PathBuf>,
    /// That certificate's key, as PEM
    #[arg(long, env = "BELAY_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Let notifications go to loopback and private addresses
    #[arg(long, env = "BELAY_ALLOW_INTERNAL_DESTINATIONS", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    allow_internal_destinations: Option<bool>,
    /// The OpenID Connect provider that people may sign in through
    #[arg(long, env = "BELAY_OIDC_ISSUER", value_name = "URL", value_parser = Oidc::parse_issuer)]
    oidc_issuer: Option<String>,
    /// Belay's client id at that provider
    #[arg(long, env = "BELAY_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,
    /// Its client secret; prefer the variable, since other users can see a flag
    #[arg(long, env = "BELAY_OIDC_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true)]
    oidc_client_secret: Option<String>,
    /// What the sign-in button calls the provider [default: its host]
    #[arg(long, env = "BELAY_OIDC_NAME", value_name = "NAME")]
    oidc_name: Option<String>,
    /// People with a verified address in these domains join with no invitation
    #[arg(long, env = "BELAY_OIDC_JOIN_DOMAINS", value_name = "DOMAINS", value_delimiter = ',')]
    #[arg(value_parser = Oidc::parse_domain)]
    oidc_join_domains: Option<Vec<String>>,
    /// How long agents' activity is kept [default: 90]
    #[arg(long, env = "BELAY_RETENTION_ACTIVITY_DAYS", value_name = "DAYS")]
    retention_activity_days: Option<Days>,
    /// How long events, which are the audit trail, are kept [default: 90]
    #[arg(long, env = "BELAY_RETENTION_EVENTS_DAYS", value_name = "DAYS")]
    retention_events_days: Option<Days>,
    #[command(flatten)]
    upkeep: Box<Upkeep>,
}

impl Settings {
    /// A flag beats a variable, which beats the file.
    pub fn resolve(&self, data_dir: &DataDir) -> Result<Config> {
        let mut config = Config::load(&data_dir.path()?, self.config.as_deref())?;
        lay(&self.listen, &mut config.listen);
        lay(&self.public_url, &mut config.public_url);
        lay(&self.behind_proxy, &mut config.behind_proxy);
        lay(&self.tls_certificate, &mut config.tls.certificate);
        lay(&self.tls_key, &mut config.tls.key);
        lay(&self.allow_internal_destinations, &mut config.allow_internal_destinations);
        lay(&self.oidc_issuer, &mut config.oidc.issuer);
        lay(&self.oidc_client_id, &mut config.oidc.client_id);
        lay(&self.oidc_client_secret, &mut config.oidc.client_secret);
        lay(&self.oidc_name, &mut config.oidc.name);
        lay(&self.oidc_join_domains, &mut config.oidc.join_domains);
        config.oidc.check(config.public_url.as_ref())?;
        lay(&self.retention_activity_days, &mut config.retention.activity_days);
        lay(&self.retention_events_days, &mut config.retention.events_days);
        self.upkeep.lay_over(&mut config);
        Ok(config)
    }

    pub fn show(&self, session: &Session) -> Result<()> {
        let server = self.resolve(&session.data_dir)?;
        let mut settings = json!({ "server": server, "worker": belay_worker::configuration(&server.data_dir)? });
        hide_secrets(&mut settings, false);
        session.print(&settings, |settings| {
            let mut lines = Vec::new();
            flatten("", settings, &mut lines);
            lines.join("\n")
        });
        Ok(())
    }
}

/// People paste this output into bug reports.
fn hide_secrets(value: &mut Value, secret: bool) {
    let is_secret = |key: &str| key == "env" || ["token", "secret", "password"].iter().any(|end| key.ends_with(end));
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                hide_secrets(value, secret || is_secret(key));
            }
        }
        Value::String(text) if secret => *text = "(hidden)".to_owned(),
        _ => {}
    }
}

fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| flatten(&format!("{path}.{key}"), value, lines)),
        Value::Null => {}
        value => lines.push(format!("{} = {value}", path.trim_start_matches('.'))),
    }
}
