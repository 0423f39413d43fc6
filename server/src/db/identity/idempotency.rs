//! Saved replies, by caller and idempotency key, so that a repeated request gets the same reply.

use belay_protocol::ids::ActorId;
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Tx, record};

record! {
    StoredReply in "idempotency_keys" {
        actor: ActorId,
        key: String,
        /// A digest of the operation and its input.
        request: Vec<u8>,
        /// Encrypted with the server's key.
        reply: Vec<u8>,
        at: Time,
    }
}

pub fn find(db: &Db, actor: ActorId, key: &str) -> Result<Option<StoredReply>> {
    db.find("WHERE actor = ? AND key = ?", &[&actor, &key])
}

pub fn insert(tx: &Tx, record: &StoredReply) -> Result<()> {
    tx.insert(record)
}

pub fn prune(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    tx.prune_oldest("idempotency_keys", before, limit)
}
