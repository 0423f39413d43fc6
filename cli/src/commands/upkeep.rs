//! The server's flags and variables for backups, its disk, its metrics and the blobs' bucket.

use std::num::NonZeroU16;
use std::path::PathBuf;

use belay_server::config::{Bucket, Config};
use clap::builder::BoolishValueParser;

#[derive(clap::Args)]
pub struct Upkeep {
    /// Take a backup this often [default: never]
    #[arg(long, env = "BELAY_BACKUPS_EVERY_HOURS", value_name = "HOURS")]
    backups_every_hours: Option<NonZeroU16>,
    /// How many scheduled backups to keep [default: 7]
    #[arg(long, env = "BELAY_BACKUPS_KEEP", value_name = "COUNT")]
    backups_keep: Option<NonZeroU16>,
    /// Where they go, relative to the data folder [default: backups]
    #[arg(long, env = "BELAY_BACKUPS_FOLDER", value_name = "DIR")]
    backups_folder: Option<PathBuf>,
    /// Whether they hold the server's keys [default: true]
    #[arg(long, env = "BELAY_BACKUPS_WITH_KEYS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    backups_with_keys: Option<bool>,
    /// Start no work and take no file with less than this free [default: 256, or a tenth of a small disk]
    #[arg(long, env = "BELAY_MIN_FREE_MIB", value_name = "MIB")]
    min_free_mib: Option<u32>,
    /// A token that reads /metrics, and nothing else
    #[arg(long, env = "BELAY_METRICS_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    metrics_token: Option<String>,
    /// Keep blobs in this S3-compatible bucket, such as s3://my-bucket/belay
    #[arg(long, env = "BELAY_BLOBS_URL", value_name = "URL", value_parser = Bucket::parse_url)]
    blobs_url: Option<String>,
    /// The store's address [default: Amazon S3]
    #[arg(long, env = "BELAY_BLOBS_ENDPOINT", value_name = "URL", value_parser = Bucket::parse_endpoint)]
    blobs_endpoint: Option<String>,
    /// The bucket's region [default: us-east-1]
    #[arg(long, env = "BELAY_BLOBS_REGION", value_name = "REGION")]
    blobs_region: Option<String>,
    /// The id of the bucket's access key
    #[arg(long, env = "BELAY_BLOBS_KEY_ID", value_name = "ID")]
    blobs_key_id: Option<String>,
    /// The secret of the bucket's access key
    #[arg(long, env = "BELAY_BLOBS_SECRET", value_name = "SECRET", hide_env_values = true)]
    blobs_secret: Option<String>,
}

impl Upkeep {
    pub fn lay_over(&self, config: &mut Config) {
        lay(&self.backups_every_hours, &mut config.backups.every_hours);
        lay(&self.backups_keep, &mut config.backups.keep);
        lay(&self.backups_folder, &mut config.backups.folder);
        lay(&self.backups_with_keys, &mut config.backups.with_keys);
        lay(&self.min_free_mib, &mut config.min_free_mib);
        lay(&self.metrics_token, &mut config.metrics_token);
        lay(&self.blobs_url, &mut config.blobs.url);
        lay(&self.blobs_endpoint, &mut config.blobs.endpoint);
        lay(&self.blobs_region, &mut config.blobs.region);
        lay(&self.blobs_key_id, &mut config.blobs.key_id);
        lay(&self.blobs_secret, &mut config.blobs.secret);
    }
}

pub fn lay<T: Clone + Into<S>, S>(given: &Option<T>, setting: &mut S) {
    if let Some(value) = given {
        *setting = value.clone().into();
    }
}
