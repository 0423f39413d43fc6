//! The blobs that a worker uploads, for output that is too long for a frame and for the results of
//! jobs. It uploads each before the report that refers to it.

use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::ids::WorkerId;
use belay_protocol::limits::MAX_OUTPUT_LINE_BYTES;
use belay_protocol::worker as wire;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::worker_frame::Frame;

use crate::app::App;
use crate::blob_store::Incoming;
use crate::db::files::blobs;
use crate::db::jobs::{self, JobState};
use crate::db::runs;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

/// A byte that is not UTF-8 grows to three bytes when the worker replaces it.
const MAX_OUTPUT_UPLOAD_BYTES: u64 = 3 * MAX_OUTPUT_LINE_BYTES as u64;

impl App {
    /// Starts an upload of output.
    pub async fn receive_output(&self) -> Result<Incoming> {
        self.blobs.begin_upload(MAX_OUTPUT_UPLOAD_BYTES).await
    }

    /// Fails if a chunk would use part of the disk reserve. The worker then tries again, unless the
    /// chunk is from work that was stopped, whose exit must not wait behind it.
    pub async fn require_room_for(&self, worker: WorkerId, chunk: &wire::BlobChunk) -> Result<()> {
        let Err(no_room) = self.require_disk_space(chunk.data.len() as u64) else {
            return Ok(());
        };
        let run = chunk.run.clone();
        let read = move |db: &Db| is_from_stopped_work(db, worker, &run);
        if self.store.read(read).await? {
            return Err(Error::new(Code::LimitExceeded, no_room.to_string()));
        }
        self.refused_output.record();
        Err(no_room)
    }

    /// Stores uploaded output as a blob, which the worker may then refer to in its reports.
    pub async fn store_output(
        &self,
        worker: WorkerId,
        incoming: Incoming,
    ) -> Result<wire::StoredBlob> {
        let mut blob = incoming.finish().await?;
        let blob_store = self.blobs.clone();
        // Runs must not wait for a bucket that is down. The next blob GC uploads what is missing.
        let _ = blob_store.upload_to_bucket(&mut blob).await;
        let record_blob = move |tx: &Tx| {
            blobs::insert(tx, &blob_store, &blob)?;
            blobs::mark_sent_by(tx, worker, &blob.sha256)?;
            Ok(wire::StoredBlob {
                sha256: blob.sha256.clone(),
                size: blob.size,
            })
        };
        self.store.write(WritePriority::Bulk, record_blob).await
    }

    /// Deletes the blobs of the entries that were dropped from stored reports. Garbage collection
    /// would keep them for a day, in which a run could fill the disk with them.
    pub(super) async fn delete_dropped_output(&self, hashes: Vec<String>) -> Result<()> {
        if hashes.is_empty() {
            return Ok(());
        }
        let find = move |db: &Db| blobs::filter_unused(db, hashes);
        let unused = self.store.read(find).await?;
        if unused.is_empty() {
            return Ok(());
        }
        let blob_store = self.blobs.clone();
        let remove = move |tx: &Tx| {
            let mut removed = Vec::new();
            for sha256 in &unused {
                removed.extend(blobs::mark_or_remove(
                    tx,
                    &blob_store,
                    sha256,
                    Duration::ZERO,
                )?);
            }
            Ok(removed)
        };
        let removed = self.store.write(WritePriority::Bulk, remove).await?;
        // Dropping deletes the files, which is slow for large ones.
        let _ = tokio::task::spawn_blocking(|| drop(removed)).await;
        Ok(())
    }
}

/// A worker of release 1 does not say whose output it uploads, so any stopped work on it counts.
fn is_from_stopped_work(db: &Db, worker: WorkerId, run: &str) -> Result<bool> {
    let mut working = Vec::new();
    let mut has_stopped_work = false;
    for run in runs::list_live_on_worker(db, worker)? {
        if run.holds_token() {
            working.push(run.id.to_string());
        } else {
            has_stopped_work = true;
        }
    }
    for job in jobs::list_started_on_worker(db, worker)? {
        if job.state == JobState::Stopping {
            has_stopped_work = true;
        } else {
            working.push(job.id.to_string());
        }
    }
    if run.is_empty() {
        return Ok(has_stopped_work);
    }
    Ok(!working.iter().any(|id| id == run))
}

/// The hashes of the blobs that the activity in these frames refers to.
pub fn list_hashes(frames: &[Frame]) -> Vec<String> {
    let mut hashes = Vec::new();
    for frame in frames {
        let Frame::Report(report) = frame else {
            continue;
        };
        for event in &report.events {
            if let Some(Payload::Activity(entry)) = &event.payload
                && let Some(blob) = &entry.blob
            {
                hashes.push(blob.sha256.clone());
            }
        }
    }
    hashes
}
