//! Brings the bucket up to date with the blob store, and evicts old blobs from the data folder.
//! [`super::blob_gc`] calls it after each collection.

use std::time::Duration;

use crate::Result;
use crate::app::App;
use crate::db::files::blobs;
use crate::store::{Tx, WritePriority};

/// How long a blob stays in the data folder after it was stored or fetched.
const LOCAL_CACHE_TTL: Duration = Duration::from_hours(24);

pub async fn sync(app: &App) -> Result<()> {
    let Some(bucket) = app.blobs.bucket() else {
        return Ok(());
    };
    for (sha256, age) in app.blobs.list_local()? {
        let is_evicted = age > LOCAL_CACHE_TTL;
        // The data folder may have the only intact copy.
        let is_in_bucket = if is_evicted {
            bucket.has_intact_copy(&sha256).await?
        } else {
            bucket.contains(&sha256).await?
        };
        // The blob may be older than the bucket, or have arrived while the bucket was down.
        if !is_in_bucket {
            let Some(file) = app.blobs.read_local(&sha256).await? else {
                continue;
            };
            bucket.put(&sha256, file).await?;
        }
        if is_evicted {
            app.blobs.evict(&sha256).await;
        }
    }
    for sha256 in app.store.read(blobs::list_bucket_deletions).await? {
        let Some(_lock) = app.blobs.try_block_uploads(&sha256) else {
            continue;
        };
        let key = sha256.clone();
        let was_stored_again = app.store.read(move |db| blobs::exists(db, &key)).await?;
        if !was_stored_again {
            bucket.delete(&sha256).await?;
        }
        let mark_deleted = move |tx: &Tx| blobs::mark_deleted_from_bucket(tx, &sha256);
        app.store.write(WritePriority::Bulk, mark_deleted).await?;
    }
    Ok(())
}
