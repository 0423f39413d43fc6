//! The backup format: a tar file with the layout of the data folder, a header as its first entry
//! and checksums as its last.

use std::path::{Path, PathBuf};

use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) const FORMAT_VERSION: u32 = 1;
pub(super) const HEADER_FILE: &str = "belay-backup.json";
pub(super) const DATABASE_FILE: &str = "belay.db";
pub(super) const CHECKSUMS_FILE: &str = "SHA256SUMS";
pub(super) const SECRET_KEY_FILE: &str = "secret.key";
/// The files that a restored server needs to decrypt its secrets, and to be recognized by its
/// workers and its owner.
pub(super) const KEY_FILES: [&str; 4] = [SECRET_KEY_FILE, "tls.crt", "tls.key", "owner.token"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub(super) format: u32,
    /// The release that created the backup.
    pub version: String,
    pub schema: u32,
    pub taken_at: Time,
    pub with_keys: bool,
    /// The SHA-256 of the `secret.key` that the backup's secrets are encrypted with.
    pub(super) secret_key: Option<String>,
}

impl Header {
    /// Whether the data folder has the key that this backup's secrets are encrypted with.
    pub fn matches_secret_key(&self, data_dir: &Path) -> bool {
        self.secret_key.is_none() || self.secret_key == secret_key_hash(data_dir)
    }
}

/// What a backup contains.
#[derive(Serialize)]
pub struct Summary {
    pub file: PathBuf,
    pub bytes: u64,
    #[serde(flatten)]
    pub header: Header,
    pub blobs: u64,
    /// The number of blobs that the database refers to, but that were missing or damaged.
    pub missing_blobs: u64,
}

pub(super) fn blob_path(sha256: &str) -> String {
    format!("blobs/{}/{sha256}", &sha256[..2])
}

/// Returns a hash that identifies the folder's `secret.key` without revealing it.
pub(super) fn secret_key_hash(folder: &Path) -> Option<String> {
    std::fs::read_to_string(folder.join(SECRET_KEY_FILE))
        .ok()
        .map(|key| hex::encode(Sha256::digest(key.trim())))
}
