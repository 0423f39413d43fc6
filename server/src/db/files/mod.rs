//! Files: names for blobs, and the conversations and messages that refer to them.

pub mod blobs;
pub mod transfers;

use std::time::Duration;

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, FileId, MessageId, OrgId};
use belay_protocol::time::Time;

use crate::Result;
use crate::blob_store::{Arrived, Blobs};
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

/// How long a file that nothing refers to waits to be attached.
const UNATTACHED: Duration = Duration::from_secs(24 * 60 * 60);

record! {
    File in "files" {
        id: FileId,
        org: OrgId,
        sha256: String,
        size: i64,
        media_type: String,
        uploader: ActorId,
        created_at: Time,
        expires_at: Option<Time>,
        name: String,
    }
}

pub fn create(tx: &Tx, store: &Blobs, arrived: &Arrived, org: OrgId, uploader: ActorId, name: String) -> Result<File> {
    let file = File {
        id: FileId::random(),
        org,
        sha256: arrived.sha256.clone(),
        size: arrived.size.cast_signed(),
        media_type: media_type(&arrived.beginning()?).to_owned(),
        uploader,
        created_at: tx.now,
        expires_at: Some(tx.now + UNATTACHED),
        name,
    };
    blobs::keep(tx, store, arrived)?;
    tx.insert(&file)?;
    Ok(file)
}

/// Only the bytes decide, and only formats that cannot hold a script have a type of their own.
fn media_type(beginning: &[u8]) -> &'static str {
    match beginning {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => "application/octet-stream",
    }
}

/// Lets a conversation's readers have the file.
pub fn share(tx: &Tx, initiator: Initiator, file: &File, conversation: ConversationId) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO conversation_files (conversation, file) VALUES (?, ?)";
    if tx.execute(sql, &[&conversation, &file.id])? > 0 {
        tx.execute("UPDATE files SET expires_at = NULL WHERE id = ?", &[&file.id])?;
        tx.publish(
            initiator,
            file.org,
            Scope::Conversation(conversation),
            Event::FileAdded { conversation, file: file.id },
        );
    }
    Ok(())
}

pub fn attach(
    tx: &Tx,
    initiator: Initiator,
    files: &[FileId],
    conversation: ConversationId,
    message: MessageId,
) -> Result<()> {
    for (position, file) in (0..).zip(files) {
        share(tx, initiator, &tx.get(file)?, conversation)?;
        tx.execute("INSERT INTO attachments (message, position, file) VALUES (?, ?, ?)", &[&message, &position, file])?;
    }
    Ok(())
}

pub fn of_message(db: &Db, message: MessageId) -> Result<Vec<File>> {
    db.all("JOIN attachments ON file = id WHERE message = ? ORDER BY position", &[&message])
}

/// Newest first.
pub fn latest(db: &Db, conversation: ConversationId, count: u32) -> Result<Vec<File>> {
    db.all(
        "JOIN conversation_files ON file = id WHERE conversation = ? ORDER BY file DESC LIMIT ?",
        &[&conversation, &count],
    )
}

/// Its bytes go when they are collected.
pub fn delete(tx: &Tx, initiator: Initiator, file: &File) -> Result<()> {
    for conversation in tx.values("SELECT conversation FROM conversation_files WHERE file = ?", &[&file.id])? {
        tx.publish(
            initiator,
            file.org,
            Scope::Conversation(conversation),
            Event::FileRemoved { conversation, file: file.id },
        );
    }
    let sql = "SELECT conversation, id FROM attachments JOIN messages ON id = message WHERE file = ?";
    for (conversation, message) in tx.rows(sql, &[&file.id], |row| Ok((row.get(0)?, row.get(1)?)))? {
        tx.publish(
            initiator,
            file.org,
            Scope::Conversation(conversation),
            Event::AttachmentRemoved { conversation, message },
        );
    }
    tx.execute("DELETE FROM files WHERE id = ?", &[&file.id]).map(drop)
}

pub fn expire(tx: &Tx, step: u32) -> Result<usize> {
    tx.execute("DELETE FROM files WHERE id IN (SELECT id FROM files WHERE expires_at < ? LIMIT ?)", &[&tx.now, &step])
}
