//! Keeps the bucket equal to the blob store, of which the data folder then holds only what was stored lately.

use std::time::Duration;

use crate::Result;
use crate::app::App;
use crate::db::files::blobs;
use crate::store::WritePriority;

/// How long a blob stays in the data folder after it was stored or fetched.
const LOCAL_LIFE: Duration = Duration::from_hours(24);

impl App {
    pub async fn tend_bucket(&self) -> Result<()> {
        let Some(bucket) = self.blobs.bucket() else { return Ok(()) };
        for (sha256, age) in self.blobs.local()? {
            // It is older than the bucket, or came while the bucket was down.
            if !bucket.has(&sha256).await? {
                bucket.put(&sha256, self.blobs.read(&sha256).await?).await?;
            }
            if age > LOCAL_LIFE {
                self.blobs.evict(&sha256).await;
            }
        }
        for sha256 in self.store.read(blobs::to_delete_from_bucket).await? {
            let Some(_alone) = self.blobs.unless_depositing(&sha256) else { continue };
            let (asked, done) = (sha256.clone(), sha256.clone());
            if !self.store.read(move |db| blobs::is_known(db, &asked)).await? {
                bucket.delete(&sha256).await?;
            }
            self.store.write(WritePriority::Bulk, move |tx| blobs::mark_deleted_from_bucket(tx, &done)).await?;
        }
        Ok(())
    }
}
