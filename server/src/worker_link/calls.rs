//! The calls that a worker makes outside its stream: enrolling and authenticating.

use belay_protocol::errors::Code;
use belay_protocol::ids::WorkerId;
use belay_protocol::tokens::WORKER_PREFIX;
use belay_protocol::worker as wire;

use crate::app::App;
use crate::db::workers::{self, duplicates, join_tokens, protocol_version};
use crate::domain_events::Initiator;
use crate::services::validate;
use crate::store::{Tx, WritePriority};
use crate::{Error, Result, database_damage, keys};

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
        let found = self
            .store
            .read(move |db| workers::authenticate(db, &token))
            .await;
        let worker = match found {
            // A worker that is told that it is unknown stops its runs.
            Err(error)
                if error.code() == Code::Unauthenticated && database_damage::get().is_some() =>
            {
                return Err(Error::damaged_database());
            }
            found => found?,
        };
        let id = worker.id;
        if worker.token_hash != token_hash {
            self.store
                .write(WritePriority::Command, move |tx| {
                    duplicates::close_inbox_item(tx, Initiator::System, id)?;
                    workers::finish_rotation(tx, Initiator::System, &worker)
                })
                .await?;
        }
        Ok(id)
    }
}
