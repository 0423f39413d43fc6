//! Deletes expired files, expired transfers and unreferenced blobs. A blob is first marked as
//! unused, and is deleted only if it is still unused after a grace period. That gives a caller that
//! has just stored or looked up a blob time to refer to it.

use std::sync::Arc;
use std::time::Duration;

use super::bucket_sync;
use crate::Result;
use crate::app::App;
use crate::db::clock;
use crate::db::files::{self, blobs, transfers};
use crate::store::{Tx, WritePriority};

const INTERVAL: Duration = Duration::from_hours(1);
const GRACE_PERIOD: Duration = Duration::from_hours(24);
/// Rows per transaction.
const BATCH_SIZE: u32 = 100;

pub async fn run(app: Arc<App>) {
    loop {
        match collect_garbage(&app).await {
            Ok(0) => {}
            Ok(blobs) => tracing::info!(blobs, "collected unused blobs"),
            Err(error) => tracing::error!("cannot collect unused blobs: {error:#}"),
        }
        if let Err(error) = bucket_sync::sync(&app).await {
            tracing::error!("cannot bring the bucket up to date: {error:#}");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Returns the number of blobs deleted.
async fn collect_garbage(app: &App) -> Result<usize> {
    while app.store.write(WritePriority::Bulk, delete_expired).await? > 0 {}

    for id in app.blobs.list_partials()? {
        if app
            .store
            .read(move |db| transfers::find_unfinished(db, id))
            .await?
            .is_none()
        {
            app.blobs.discard_partial(id).await;
        }
    }

    let mut deleted = 0;
    for shard in app.blobs.list_shards()? {
        // A reader finds the candidates, and the writer checks each again before it deletes.
        let store = app.blobs.clone();
        let candidates = app
            .store
            .read(move |db| blobs::list_gc_candidates(db, &store, &shard))
            .await?;
        for batch in candidates.chunks(BATCH_SIZE as usize) {
            deleted += collect_batch(app, batch.to_vec()).await?;
        }
    }
    Ok(deleted)
}

fn delete_expired(tx: &Tx) -> Result<usize> {
    let now = clock::retention_time(tx)?;
    Ok(files::delete_expired(tx, now, BATCH_SIZE)?
        + transfers::delete_expired(tx, now, BATCH_SIZE)?)
}

async fn collect_batch(app: &App, candidates: Vec<String>) -> Result<usize> {
    let store = app.blobs.clone();
    let sweep = move |tx: &Tx| {
        let mut removed = Vec::new();
        for sha256 in &candidates {
            removed.extend(blobs::mark_or_remove(tx, &store, sha256, GRACE_PERIOD)?);
        }
        Ok(removed)
    };
    let removed = app.store.write(WritePriority::Bulk, sweep).await?;
    let count = removed.len();
    // Dropping deletes the files, which is slow for large ones.
    let _ = tokio::task::spawn_blocking(|| drop(removed)).await;
    Ok(count)
}
