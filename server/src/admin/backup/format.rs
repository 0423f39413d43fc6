//! A backup is a tar file that is laid out like the data folder, with a header first and checksums last.

use std::path::{Path, PathBuf};

use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) const FORMAT: u32 = 1;
pub(super) const HEADER: &str = "belay-backup.json";
pub(super) const DATABASE: &str = "belay.db";
pub(super) const SUMS: &str = "SHA256SUMS";
pub(super) const SECRET_KEY: &str = "secret.key";
/// What makes a server the same one to its workers, its owner and its secrets.
pub(super) const KEYS: [&str; 4] = [SECRET_KEY, "tls.crt", "tls.key", "owner.token"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub(super) format: u32,
    /// The release that took it.
    pub version: String,
    pub schema: u32,
    pub taken_at: Time,
    pub with_keys: bool,
    /// The SHA-256 of the `secret.key` that its secrets are sealed under.
    pub(super) secret_key: Option<String>,
}

/// What a backup holds.
#[derive(Serialize)]
pub struct Summary {
    pub file: PathBuf,
    pub bytes: u64,
    #[serde(flatten)]
    pub header: Header,
    pub blobs: u64,
    /// Blobs that the database names, and that were nowhere to be found or were damaged.
    pub missing_blobs: u64,
}

pub(super) fn blob_name(sha256: &str) -> String {
    format!("blobs/{}/{sha256}", &sha256[..2])
}

/// Names the folder's key without giving it away.
pub(super) fn secret_key_in(folder: &Path) -> Option<String> {
    std::fs::read_to_string(folder.join(SECRET_KEY)).ok().map(|key| hex::encode(Sha256::digest(key.trim())))
}
