//! The calls that a worker makes outside its stream: enrolling, authenticating, and uploading
//! output that is too long for a frame.

use belay_protocol::ids::WorkerId;
use belay_protocol::limits::MAX_OUTPUT_LINE_BYTES;
use belay_protocol::tokens::WORKER_PREFIX;
use belay_protocol::worker as wire;

use crate::app::App;
use crate::blob_store::Incoming;
use crate::db::files::blobs;
use crate::db::workers::{self, join_tokens, protocol_version};
use crate::domain_events::Initiator;
use crate::services::validate;
use crate::store::{Tx, WritePriority};
use crate::{Result, keys};

/// A byte that is not UTF-8 grows to three bytes when the worker replaces it.
const MAX_OUTPUT_UPLOAD_BYTES: u64 = 3 * MAX_OUTPUT_LINE_BYTES as u64;

impl App {
    /// Exchanges a join token for a new worker and its token.
    pub async fn join(&self, request: wire::JoinRequest) -> Result<wire::JoinReply> {
        protocol_version::require_supported(request.protocol)?;
        let enroll = move |tx: &Tx| {
            let join_token = join_tokens::redeem(tx, request.join_token.trim())?;
            let name = validate::name("worker", &request.name)?;
            let token = keys::random_token(WORKER_PREFIX);
            let owner = join_token.creator;
            let worker = workers::enroll(
                tx,
                Initiator::Actor(owner),
                join_token.org,
                owner,
                name,
                &token,
            )?;
            Ok(wire::JoinReply {
                worker: worker.id.to_string(),
                name: worker.name,
                token,
            })
        };
        self.store.write(WritePriority::Command, enroll).await
    }

    /// Identifies a worker by its token. The first use of a new token completes its rotation.
    pub async fn admit_worker(&self, token: String) -> Result<WorkerId> {
        let token_hash = keys::token_hash(&token);
        let worker = self
            .store
            .read(move |db| workers::authenticate(db, &token))
            .await?;
        let id = worker.id;
        if worker.token_hash != token_hash {
            self.store
                .write(WritePriority::Command, move |tx| {
                    workers::finish_rotation(tx, Initiator::System, &worker)
                })
                .await?;
        }
        Ok(id)
    }

    /// Starts an upload of output.
    pub async fn receive_output(&self) -> Result<Incoming> {
        self.blobs.begin_upload(MAX_OUTPUT_UPLOAD_BYTES).await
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
}
