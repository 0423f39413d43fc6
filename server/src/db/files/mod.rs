//! Files, which are named blobs, and the conversations and messages that refer to them.

pub mod blobs;
pub mod transfers;

use std::time::Duration;

use belay_protocol::api::Order;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, FileId, MessageId, OrgId};
use belay_protocol::time::Time;

use crate::Result;
use crate::blob_store::{Blobs, StagedBlob};
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::runs;
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};

/// How long a file is kept if it is never shared with a conversation.
const UNSHARED_FILE_TTL: Duration = Duration::from_secs(24 * 60 * 60);
const UNKNOWN_MEDIA_TYPE: &str = "application/octet-stream";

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
        /// The conversation of the run that uploaded the file, if a run did.
        uploaded_in: Option<ConversationId>,
    }
}

pub fn create(
    tx: &Tx,
    store: &Blobs,
    staged: &StagedBlob,
    org: OrgId,
    uploader: ActorId,
    name: String,
) -> Result<File> {
    let file = File {
        id: FileId::new(),
        org,
        sha256: staged.sha256.clone(),
        size: staged.size.cast_signed(),
        media_type: detect_media_type(&staged.read_header()?).to_owned(),
        uploader,
        created_at: tx.now,
        expires_at: Some(tx.now + UNSHARED_FILE_TTL),
        name,
        uploaded_in: runs::find_live_for_agent(tx, uploader)?.map(|run| run.conversation),
    };
    blobs::insert(tx, store, staged)?;
    tx.insert(&file)?;
    Ok(file)
}

/// Creates a file from a tar archive that a worker has uploaded as a blob. Returns `None` if the
/// blob is not stored.
pub fn create_from_archive(
    tx: &Tx,
    sha256: &str,
    org: OrgId,
    uploader: ActorId,
    name: String,
) -> Result<Option<File>> {
    let Some(size) = tx.maybe_value("SELECT size FROM blobs WHERE sha256 = ?", &[&sha256])? else {
        return Ok(None);
    };
    let file = File {
        id: FileId::new(),
        org,
        sha256: sha256.to_owned(),
        size,
        media_type: UNKNOWN_MEDIA_TYPE.to_owned(),
        uploader,
        created_at: tx.now,
        expires_at: Some(tx.now + UNSHARED_FILE_TTL),
        name,
        uploaded_in: None,
    };
    tx.insert(&file)?;
    Ok(Some(file))
}

/// Detects the type from the content alone. Only formats that cannot contain a script are recognized.
fn detect_media_type(header: &[u8]) -> &'static str {
    match header {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => "image/webp",
        _ => UNKNOWN_MEDIA_TYPE,
    }
}

/// Makes a file available to a conversation's readers, and stops it from expiring.
pub fn share(
    tx: &Tx,
    initiator: Initiator,
    file: &File,
    conversation: ConversationId,
) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO conversation_files (conversation, file) VALUES (?, ?)";
    if tx.execute(sql, &[&conversation, &file.id])? > 0 {
        tx.execute(
            "UPDATE files SET expires_at = NULL WHERE id = ?",
            &[&file.id],
        )?;
        tx.publish(
            initiator,
            file.org,
            Scope::Conversation(conversation),
            Event::FileAdded {
                conversation,
                file: file.id,
            },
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
        tx.execute(
            "INSERT INTO attachments (message, position, file) VALUES (?, ?, ?)",
            &[&message, &position, file],
        )?;
    }
    Ok(())
}

pub fn list_for_message(db: &Db, message: MessageId) -> Result<Vec<File>> {
    db.all(
        "JOIN attachments ON file = id WHERE message = ? ORDER BY position",
        &[&message],
    )
}

/// Lists a conversation's files, newest first.
pub fn list_for_conversation(
    db: &Db,
    conversation: ConversationId,
    page: &PageRequest<FileId>,
) -> Result<RecordPage<File>> {
    let filter = Filter::with_first(conversation)
        .and("id IN (SELECT file FROM conversation_files WHERE conversation = ?1)");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |file: &File| file.id),
    )
}

/// Returns a conversation's newest files, newest first.
pub fn list_latest(db: &Db, conversation: ConversationId, count: u32) -> Result<Vec<File>> {
    db.all(
        "JOIN conversation_files ON file = id WHERE conversation = ? ORDER BY file DESC LIMIT ?",
        &[&conversation, &count],
    )
}

/// Deletes a file's record. Garbage collection deletes its blob later.
pub fn delete(tx: &Tx, initiator: Initiator, file: &File) -> Result<()> {
    for conversation in tx.values(
        "SELECT conversation FROM conversation_files WHERE file = ?",
        &[&file.id],
    )? {
        tx.publish(
            initiator,
            file.org,
            Scope::Conversation(conversation),
            Event::FileRemoved {
                conversation,
                file: file.id,
            },
        );
    }
    let sql =
        "SELECT conversation, id FROM attachments JOIN messages ON id = message WHERE file = ?";
    for (conversation, message) in
        tx.rows(sql, &[&file.id], |row| Ok((row.get(0)?, row.get(1)?)))?
    {
        tx.publish(
            initiator,
            file.org,
            Scope::Conversation(conversation),
            Event::AttachmentRemoved {
                conversation,
                message,
            },
        );
    }
    tx.execute("DELETE FROM files WHERE id = ?", &[&file.id])?;
    Ok(())
}

pub fn delete_expired(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    let sql = "DELETE FROM files WHERE id IN (SELECT id FROM files WHERE expires_at < ? LIMIT ?)";
    tx.execute(sql, &[&before, &limit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_images_without_scripts_get_a_media_type() {
        let cases: [(&[u8], &str); 7] = [
            (b"\x89PNG\r\n\x1a\n", "image/png"),
            (b"\xff\xd8\xff\xe0", "image/jpeg"),
            (b"GIF89a", "image/gif"),
            (b"RIFF1234WEBP", "image/webp"),
            (b"<svg>", "application/octet-stream"),
            (b"<html>", "application/octet-stream"),
            (b"", "application/octet-stream"),
        ];
        for (header, media_type) in cases {
            assert_eq!(detect_media_type(header), media_type);
        }
    }
}
