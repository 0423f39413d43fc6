//! Files: uploads and downloads, transfers, garbage collection, and attachments for agents.

mod attachments;
mod blob_gc;
mod transfers;
mod upload_and_download;

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::support::*;

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A byte pattern in which a misplaced chunk is detectable.
fn test_bytes(size: usize) -> Vec<u8> {
    let mut bytes = (0..=250).collect::<Vec<u8>>().repeat(size / 251 + 1);
    bytes.truncate(size);
    bytes
}

fn blob_path(belay: &Belay, bytes: &[u8]) -> PathBuf {
    let sha256 = sha256(bytes);
    belay.data_dir.join("blobs").join(&sha256[..2]).join(sha256)
}

fn content_path(file: &Value) -> String {
    format!("/files/{}/content", text(&file["id"]))
}

async fn create_channel(api: &Api, name: &str) -> String {
    text(&api.post("/channels", json!({ "name": name })).await["id"])
}
