//! The flags and environment variables that override the server's configuration file.

mod backup;
mod blobs;
mod oidc;

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use anyhow::Result;
use belay_server::config::{Config, Days};
use clap::builder::BoolishValueParser;
use reqwest::Url;

use self::backup::ScheduledBackupArgs;
use self::blobs::BlobStoreArgs;
use self::oidc::OidcArgs;
use crate::local::DataDir;

#[derive(clap::Args)]
pub struct ServerConfigArgs {
    /// The server's configuration file [default: server.toml in the data folder]
    #[arg(long, env = "BELAY_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Address to listen on; 0.0.0.0:7420 accepts other machines, over TLS
    /// [default: 127.0.0.1:7420]
    #[arg(long, env = "BELAY_LISTEN", value_name = "ADDR", value_parser = Config::parse_listen)]
    listen: Option<SocketAddr>,
    /// URL at which people and other machines reach the server, used in links and join commands
    #[arg(long, env = "BELAY_PUBLIC_URL", value_name = "URL")]
    #[arg(value_parser = Config::parse_public_url)]
    public_url: Option<Url>,
    /// Accept plain HTTP from other machines, because a reverse proxy provides TLS
    #[arg(long, env = "BELAY_BEHIND_PROXY", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    behind_proxy: Option<bool>,
    /// Your own TLS certificate chain, as PEM; renewing it needs no restart
    #[arg(long, env = "BELAY_TLS_CERTIFICATE", value_name = "FILE")]
    tls_certificate: Option<PathBuf>,
    /// Private key of the TLS certificate, as PEM
    #[arg(long, env = "BELAY_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Allow notifications to loopback and private network addresses
    #[arg(long, env = "BELAY_ALLOW_INTERNAL_DESTINATIONS", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    allow_internal_destinations: Option<bool>,
    /// Days to keep agents' activity logs [default: 90]
    #[arg(long, env = "BELAY_RETENTION_ACTIVITY_DAYS", value_name = "DAYS")]
    retention_activity_days: Option<Days>,
    /// Days to keep events, which form the audit trail [default: 90]
    #[arg(long, env = "BELAY_RETENTION_EVENTS_DAYS", value_name = "DAYS")]
    retention_events_days: Option<Days>,
    /// Start no work and accept no uploads or output below this much free disk space
    /// [default: 256, or a tenth of a small disk]
    #[arg(long, env = "BELAY_MIN_FREE_MIB", value_name = "MIB")]
    min_free_mib: Option<u32>,
    /// Most output to store for one run or job [default: 2048]
    #[arg(long, env = "BELAY_MAX_RUN_OUTPUT_MIB", value_name = "MIB")]
    max_run_output_mib: Option<NonZeroU32>,
    /// Seconds between checks that no work was left waiting by mistake [default: 60]
    #[arg(long, env = "BELAY_DISPATCH_CHECK_SECONDS", value_name = "SECONDS")]
    dispatch_check_seconds: Option<NonZeroU16>,
    /// Token that can read /metrics and nothing else
    #[arg(
        long,
        env = "BELAY_METRICS_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    metrics_token: Option<String>,
    #[command(flatten)]
    oidc: Box<OidcArgs>,
    #[command(flatten)]
    backups: ScheduledBackupArgs,
    #[command(flatten)]
    blobs: Box<BlobStoreArgs>,
}

impl ServerConfigArgs {
    /// Loads the configuration. Flags override environment variables, which override the file.
    pub fn load(&self, data_dir: &DataDir) -> Result<Config> {
        let mut config = Config::load(&data_dir.path()?, self.config.as_deref())?;
        override_setting(&mut config.listen, &self.listen);
        override_setting(&mut config.public_url, &self.public_url);
        override_setting(&mut config.behind_proxy, &self.behind_proxy);
        override_setting(&mut config.tls.certificate, &self.tls_certificate);
        override_setting(&mut config.tls.key, &self.tls_key);
        override_setting(
            &mut config.allow_internal_destinations,
            &self.allow_internal_destinations,
        );
        override_setting(
            &mut config.retention.activity_days,
            &self.retention_activity_days,
        );
        override_setting(
            &mut config.retention.events_days,
            &self.retention_events_days,
        );
        override_setting(&mut config.min_free_mib, &self.min_free_mib);
        override_setting(&mut config.max_run_output_mib, &self.max_run_output_mib);
        override_setting(
            &mut config.dispatch_check_seconds,
            &self.dispatch_check_seconds,
        );
        override_setting(&mut config.metrics_token, &self.metrics_token);
        self.oidc.apply(&mut config);
        self.backups.apply(&mut config);
        self.blobs.apply(&mut config);
        config.oidc.check(config.public_url.as_ref())?;
        Ok(config)
    }
}

/// Replaces `setting` if the flag was given.
fn override_setting<T: Clone + Into<S>, S>(setting: &mut S, flag: &Option<T>) {
    if let Some(value) = flag {
        *setting = value.clone().into();
    }
}
