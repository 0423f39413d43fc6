//! The server's settings, as written in `server.toml`. The CLI overrides them with flags and
//! environment variables.

mod oidc;
mod storage;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

pub use self::oidc::Oidc;
pub(crate) use self::oidc::is_https_or_loopback;
pub use self::storage::{Backups, Bucket};

const DEFAULT_DISPATCH_CHECK_SECONDS: NonZeroU16 = NonZeroU16::new(60).expect("it is not zero");
const DEFAULT_MAX_RUN_OUTPUT_MIB: NonZeroU32 = NonZeroU32::new(2048).expect("it is not zero");

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(skip)]
    pub data_dir: PathBuf,
    #[serde(deserialize_with = "deserialize_listen")]
    pub listen: SocketAddr,
    /// Where people and other machines reach the server. It has no path.
    #[serde(
        deserialize_with = "deserialize_public_url",
        serialize_with = "serialize_url"
    )]
    pub public_url: Option<Url>,
    /// Accept plain HTTP from other machines, because a reverse proxy terminates TLS.
    pub behind_proxy: bool,
    pub tls: Tls,
    /// Let the server call loopback and private addresses on its users' behalf.
    pub allow_internal_destinations: bool,
    pub oidc: Oidc,
    pub retention: Retention,
    /// With less free disk space than this, no work starts, and no upload or output is accepted.
    pub min_free_mib: Option<u32>,
    /// The most output that is stored for one run or job.
    pub max_run_output_mib: NonZeroU32,
    pub metrics_token: Option<String>,
    /// How often the server checks that no startable work was left waiting.
    pub dispatch_check_seconds: NonZeroU16,
    pub backups: Backups,
    pub blobs: Bucket,
}

/// The operator's own certificate chain and its key, as PEM files.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// How long activity and events are kept.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub activity_days: Days,
    pub events_days: Days,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Days(NonZeroU16);

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: PathBuf::new(),
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            public_url: None,
            behind_proxy: false,
            tls: Tls::default(),
            allow_internal_destinations: false,
            oidc: Oidc::default(),
            retention: Retention::default(),
            min_free_mib: None,
            max_run_output_mib: DEFAULT_MAX_RUN_OUTPUT_MIB,
            metrics_token: None,
            dispatch_check_seconds: DEFAULT_DISPATCH_CHECK_SECONDS,
            backups: Backups::default(),
            blobs: Bucket::default(),
        }
    }
}

impl Default for Retention {
    fn default() -> Self {
        const DEFAULT_DAYS: Days = Days(NonZeroU16::new(90).expect("it is not zero"));
        Self {
            activity_days: DEFAULT_DAYS,
            events_days: DEFAULT_DAYS,
        }
    }
}

impl Config {
    /// Reads `file`, which must exist. Without `file`, reads the data folder's `server.toml` if
    /// there is one.
    pub fn load(data_dir: &Path, file: Option<&Path>) -> anyhow::Result<Self> {
        if let Some(file) = file {
            anyhow::ensure!(
                file.exists(),
                "the configuration file {} does not exist",
                file.display()
            );
        }
        let file = file.map_or_else(|| data_dir.join("server.toml"), Path::to_owned);
        let mut config: Self =
            belay_protocol::config_file::load(&file).map_err(anyhow::Error::msg)?;
        for path in [&mut config.tls.certificate, &mut config.tls.key]
            .into_iter()
            .flatten()
        {
            *path = file.parent().unwrap_or(data_dir).join(&*path);
        }
        Ok(Self {
            data_dir: data_dir.to_owned(),
            ..config
        })
    }

    pub fn dispatch_check_interval(&self) -> Duration {
        Duration::from_secs(self.dispatch_check_seconds.get().into())
    }

    pub fn parse_listen(text: &str) -> Result<SocketAddr, String> {
        let found = text.trim().to_socket_addrs().ok().and_then(Iterator::min);
        found.ok_or_else(|| format!("`{text}` is not a host and a port, such as 127.0.0.1:7420"))
    }

    pub fn parse_public_url(text: &str) -> Result<Url, String> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| format!("`{text}` is not a URL such as https://belay.example.com"))?;
        let origin = url.origin().ascii_serialization();
        if url.as_str().strip_suffix('/') != Some(&origin) {
            return Err(format!(
                "Belay cannot be served under a path, so write only {origin}"
            ));
        }
        Ok(url)
    }
}

fn deserialize_listen<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    Config::parse_listen(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn deserialize_public_url<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Url>, D::Error> {
    Config::parse_public_url(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(D::Error::custom)
}

fn serialize_url<S: serde::Serializer>(
    url: &Option<Url>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    url.as_ref().map(Url::as_str).serialize(serializer)
}

impl Days {
    const EXPECTED: &str = "expected a whole number of days, from 1 to 65535, without quotes";

    pub fn duration(self) -> Duration {
        Duration::from_hours(24 * u64::from(self.0.get()))
    }
}

impl std::str::FromStr for Days {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self).map_err(|_| Self::EXPECTED)
    }
}

impl<'de> Deserialize<'de> for Days {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        NonZeroU16::deserialize(deserializer)
            .map(Self)
            .map_err(|_| D::Error::custom(Self::EXPECTED))
    }
}

/// Returns the URL at which a client on this machine reaches a server that is bound to `bound`.
pub(crate) fn local_url(bound: SocketAddr) -> String {
    let ip = match bound.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    let scheme = if ip.is_loopback() { "http" } else { "https" };
    format!("{scheme}://{}", SocketAddr::new(ip, bound.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_url_must_be_an_http_origin() {
        let cases = [
            ("https://belay.example.com", true),
            ("http://localhost:7420/", true),
            ("https://example.com/belay", false),
            ("https://example.com/?a=b", false),
            ("ftp://example.com", false),
            ("example.com", false),
        ];
        for (text, is_valid) in cases {
            assert_eq!(Config::parse_public_url(text).is_ok(), is_valid, "{text}");
        }
    }
}
