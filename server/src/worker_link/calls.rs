//! A worker's calls beside its stream: joining, proving who it is, and uploading long output.

use belay_protocol::ids::WorkerId;
use belay_protocol::limits::OUTPUT_LINE_BYTES;
use belay_protocol::tokens::WORKER_PREFIX;
use belay_protocol::worker as wire;

use super::handshake::must_speak;
use crate::app::App;
use crate::blob_store::Incoming;
use crate::db::files::blobs;
use crate::db::workers::{self, join_tokens};
use crate::domain_events::Initiator;
use crate::services::validate;
use crate::store::WritePriority;
use crate::{Result, keys};

impl App {
    pub async fn join(&self, request: wire::JoinRequest) -> Result<wire::JoinReply> {
        must_speak(request.protocol)?;
        self.store
            .write(WritePriority::Command, move |tx| {
                let invitation = join_tokens::redeem(tx, request.join_token.trim())?;
                let (name, token) = (validate::name("worker", &request.name)?, keys::random_token(WORKER_PREFIX));
                let worker = workers::enrol(
                    tx,
                    Initiator::Actor(invitation.creator),
                    invitation.org,
                    invitation.creator,
                    name,
                    &token,
                )?;
                Ok(wire::JoinReply { worker: worker.id.to_string(), name: worker.name, token })
            })
            .await
    }

    pub async fn admit_worker(&self, token: String) -> Result<WorkerId> {
        let hash = keys::token_hash(&token);
        let worker = self.store.read(move |db| workers::by_token(db, &token)).await?;
        let id = worker.id;
        if worker.token_hash != hash {
            self.store
                .write(WritePriority::Command, move |tx| workers::finish_rotation(tx, Initiator::System, &worker))
                .await?;
        }
        Ok(id)
    }

    pub async fn receive_output(&self) -> Result<Incoming> {
        // Bytes that are not UTF-8 grow to three each when they are replaced.
        self.blobs.receive(3 * OUTPUT_LINE_BYTES as u64).await
    }

    pub async fn keep_output(&self, worker: WorkerId, incoming: Incoming) -> Result<wire::StoredBlob> {
        let (mut arrived, store) = (incoming.finish().await?, self.blobs.clone());
        // Runs must not wait for a bucket that is down. The next collection uploads what it lacks.
        let _ = store.deposit(&mut arrived).await;
        self.store
            .write(WritePriority::Bulk, move |tx| {
                blobs::keep(tx, &store, &arrived)?;
                blobs::mark_sent_by(tx, worker, &arrived.sha256)?;
                Ok(wire::StoredBlob { sha256: arrived.sha256.clone(), size: arrived.size })
            })
            .await
    }
}
