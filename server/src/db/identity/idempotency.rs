//! The replies that a caller's idempotency keys stand for.

use belay_protocol::ids::ActorId;
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Tx, record};

record! {
    Remembered in "idempotency_keys" {
        actor: ActorId,
        key: String,
        /// A digest of the operation and its input.
        request: Vec<u8>,
        reply: Vec<u8>,
        at: Time,
    }
}

pub fn recall(db: &Db, actor: ActorId, key: &str) -> Result<Option<Remembered>> {
    db.find("WHERE actor = ? AND key = ?", &[&actor, &key])
}

pub fn remember(tx: &Tx, remembered: &Remembered) -> Result<()> {
    tx.insert(remembered)
}

pub fn prune(tx: &Tx, before: Time, step: u32) -> Result<usize> {
    tx.prune_oldest("idempotency_keys", before, step)
}
