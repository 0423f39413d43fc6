//! Resumable uploads: the file that each will create, and how many bytes are safely on disk.

use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, ConversationId, FileId, TransferId};
use belay_protocol::limits::MAX_OPEN_TRANSFERS;
use belay_protocol::time::Time;

use crate::store::{Db, Tx, record};
use crate::{Error, Result};

/// How long a transfer waits for its next bytes.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

record! {
    Transfer in "transfers" {
        id: TransferId,
        actor: ActorId,
        conversation: Option<ConversationId>,
        size: i64,
        received: i64,
        sha256: Option<String>,
        file: Option<FileId>,
        expires_at: Time,
        name: String,
    }
}

/// Stores a new transfer. If its actor has an unfinished one with the same checksum, size, name and
/// conversation, returns that one instead.
pub fn create_or_resume(tx: &Tx, new: Transfer) -> Result<Transfer> {
    let open: Vec<Transfer> = tx.all(
        "WHERE actor = ? AND file IS NULL AND expires_at > ?",
        &[&new.actor, &tx.now],
    )?;
    let is_same_upload = |other: &&Transfer| {
        other.sha256 == new.sha256
            && other.size == new.size
            && other.name == new.name
            && other.conversation == new.conversation
    };
    if new.sha256.is_some()
        && let Some(existing) = open.iter().find(is_same_upload)
    {
        return Ok(existing.clone());
    }
    if open.len() >= MAX_OPEN_TRANSFERS {
        return Err(Error::new(
            Code::LimitExceeded,
            format!(
                "You have {MAX_OPEN_TRANSFERS} unfinished transfers, which is the limit. Cancel one."
            ),
        ));
    }
    tx.insert(&new)?;
    Ok(new)
}

pub fn find(db: &Db, actor: ActorId, id: TransferId, now: Time) -> Result<Option<Transfer>> {
    db.find(
        "WHERE id = ? AND actor = ? AND expires_at > ?",
        &[&id, &actor, &now],
    )
}

pub fn find_unfinished(db: &Db, id: TransferId) -> Result<Option<Transfer>> {
    db.find("WHERE id = ? AND file IS NULL", &[&id])
}

pub fn set_received(tx: &Tx, id: TransferId, received: u64) -> Result<()> {
    let sql = "UPDATE transfers SET received = ?, expires_at = ? WHERE id = ?";
    tx.execute(
        sql,
        &[&received.cast_signed(), &(tx.now + IDLE_TIMEOUT), &id],
    )?;
    Ok(())
}

/// The row stays until it expires, for a client that missed the last reply.
pub fn finish(tx: &Tx, id: TransferId, file: FileId) -> Result<()> {
    tx.execute("UPDATE transfers SET file = ? WHERE id = ?", &[&file, &id])?;
    Ok(())
}

pub fn delete(tx: &Tx, id: TransferId) -> Result<()> {
    tx.execute("DELETE FROM transfers WHERE id = ?", &[&id])?;
    Ok(())
}

pub fn delete_expired(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    let sql =
        "DELETE FROM transfers WHERE id IN (SELECT id FROM transfers WHERE expires_at < ? LIMIT ?)";
    tx.execute(sql, &[&before, &limit])
}
