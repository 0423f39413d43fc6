//! The server's flags for storing blobs in an S3-compatible bucket.

use belay_server::config::{Bucket, Config};

use super::override_setting;

#[derive(clap::Args)]
pub struct BlobStoreArgs {
    /// Store blobs (files and long output) in this S3-compatible bucket, such as s3://bucket/belay
    #[arg(long, env = "BELAY_BLOBS_URL", value_name = "URL", value_parser = Bucket::parse_url)]
    blobs_url: Option<String>,
    /// URL of the S3-compatible service [default: Amazon S3]
    #[arg(long, env = "BELAY_BLOBS_ENDPOINT", value_name = "URL")]
    #[arg(value_parser = Bucket::parse_endpoint)]
    blobs_endpoint: Option<String>,
    /// The bucket's region [default: us-east-1]
    #[arg(long, env = "BELAY_BLOBS_REGION", value_name = "REGION")]
    blobs_region: Option<String>,
    /// Access key id for the bucket
    #[arg(long, env = "BELAY_BLOBS_KEY_ID", value_name = "ID")]
    blobs_key_id: Option<String>,
    /// Secret access key for the bucket
    #[arg(
        long,
        env = "BELAY_BLOBS_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    blobs_secret: Option<String>,
}

impl BlobStoreArgs {
    pub fn apply(&self, config: &mut Config) {
        override_setting(&mut config.blobs.url, &self.blobs_url);
        override_setting(&mut config.blobs.endpoint, &self.blobs_endpoint);
        override_setting(&mut config.blobs.region, &self.blobs_region);
        override_setting(&mut config.blobs.key_id, &self.blobs_key_id);
        override_setting(&mut config.blobs.secret, &self.blobs_secret);
    }
}
