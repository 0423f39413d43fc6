//! Adds the content of a launch's images when it is sent. The command log has only their hashes.

use belay_protocol::worker as wire;
use tokio::io::AsyncReadExt;

use crate::Result;
use crate::blob_store::Blobs;

/// Leaves out an image that cannot be read, so that the run still starts.
pub async fn load(blobs: &Blobs, launch: &mut wire::Launch) {
    for mut image in std::mem::take(&mut launch.images) {
        match read(blobs, &image.sha256).await {
            Ok(content) => {
                image.content = content;
                launch.images.push(image);
            }
            Err(error) => tracing::warn!("a run starts without the image {}: {error}", image.file),
        }
    }
}

async fn read(blobs: &Blobs, sha256: &str) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    blobs.read(sha256).await?.read_to_end(&mut content).await?;
    Ok(content)
}
