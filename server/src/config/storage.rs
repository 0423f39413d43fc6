//! The `[backups]` and `[blobs]` tables of `server.toml`.

use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Backups {
    /// The interval between scheduled backups. If unset, no backups are scheduled.
    pub every_hours: Option<NonZeroU16>,
    /// How many scheduled backups to keep.
    pub keep: NonZeroU16,
    /// Relative to the data folder.
    pub folder: PathBuf,
    pub with_keys: bool,
}

impl Default for Backups {
    fn default() -> Self {
        let keep = NonZeroU16::new(7).expect("it is not zero");
        Self {
            every_hours: None,
            keep,
            folder: "backups".into(),
            with_keys: true,
        }
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bucket {
    /// If unset, blobs are stored only in the data folder.
    #[serde(deserialize_with = "deserialize_url")]
    pub url: Option<String>,
    #[serde(deserialize_with = "deserialize_endpoint")]
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub key_id: Option<String>,
    pub secret: Option<String>,
}

impl Bucket {
    pub fn parse_url(text: &str) -> Result<String, String> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "s3" && url.has_host());
        url.map(String::from)
            .ok_or_else(|| format!("`{text}` is not a URL such as s3://my-bucket/belay"))
    }

    pub fn parse_endpoint(text: &str) -> Result<String, String> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(|url| url.as_str().trim_end_matches('/').to_owned())
            .ok_or_else(|| format!("`{text}` is not a URL such as https://s3.example.com"))
    }
}

fn deserialize_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Bucket::parse_url(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(D::Error::custom)
}

fn deserialize_endpoint<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Bucket::parse_endpoint(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(D::Error::custom)
}
