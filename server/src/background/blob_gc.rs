//! Gives back the disk space of what nothing refers to. A blob is first marked as unused, and goes only if it
//! still is a grace period later, so whoever has just stored or looked up some bytes has time to use them.

use std::sync::Arc;
use std::time::Duration;

use crate::Result;
use crate::app::App;
use crate::blob_store::Scratch;
use crate::db::files;
use crate::db::files::blobs;
use crate::db::files::transfers::{self, Transfer};
use crate::store::{Db, Tx, WritePriority};

const EVERY: Duration = Duration::from_secs(60 * 60);
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);
/// Rows that one transaction deals with.
const STEP: u32 = 100;

impl App {
    pub async fn collect_garbage(self: Arc<Self>) {
        loop {
            match self.collect().await {
                Ok(0) => {}
                Ok(blobs) => tracing::info!(blobs, "collected unused blobs"),
                Err(error) => tracing::error!("cannot collect unused blobs: {error:#}"),
            }
            if let Err(error) = self.tend_bucket().await {
                tracing::error!("cannot bring the bucket up to date: {error:#}");
            }
            tokio::time::sleep(EVERY).await;
        }
    }

    /// Readers find the candidates, and the writer checks each again before it acts.
    async fn collect(&self) -> Result<usize> {
        while self
            .store
            .write(WritePriority::Bulk, |tx| Ok(files::expire(tx, STEP)? + transfers::expire(tx, STEP)?))
            .await?
            > 0
        {}
        for id in self.blobs.partials()? {
            let wanted = move |db: &Db| db.find::<Transfer>("WHERE id = ? AND file IS NULL", &[&id]);
            if self.store.read(wanted).await?.is_none() {
                self.blobs.discard_partial(id).await;
            }
        }

        let mut collected = 0;
        for shelf in self.blobs.shelves()? {
            let store = self.blobs.clone();
            for step in self.store.read(move |db| blobs::to_review(db, &store, &shelf)).await?.chunks(STEP as usize) {
                let (step, store) = (step.to_vec(), self.blobs.clone());
                let review = move |tx: &Tx| {
                    step.iter().filter_map(|it| blobs::review(tx, &store, it, GRACE).transpose()).collect()
                };
                let doomed: Vec<Scratch> = self.store.write(WritePriority::Bulk, review).await?;
                collected += doomed.len();
                let _ = tokio::task::spawn_blocking(|| drop(doomed)).await;
            }
        }
        Ok(collected)
    }
}
