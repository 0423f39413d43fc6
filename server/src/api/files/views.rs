//! Builds the API views of files and transfers.

use belay_protocol::api;

use crate::Result;
use crate::db::files::File;
use crate::db::files::transfers::Transfer;
use crate::db::identity::actors;
use crate::services::authz::caller::Caller;
use crate::store::Db;

/// Does not check that the caller can see the file.
pub fn file(db: &Db, caller: &Caller, file: File) -> Result<api::File> {
    Ok(api::File {
        id: file.id,
        name: file.name,
        size: file.size.cast_unsigned(),
        sha256: file.sha256,
        media_type: file.media_type,
        uploader: actors::name(db, file.uploader)?,
        created_at: file.created_at,
        can_delete: file.uploader == caller.id() || caller.actor.is_admin(),
    })
}

pub fn transfer(db: &Db, caller: &Caller, transfer: Transfer) -> Result<api::Transfer> {
    Ok(api::Transfer {
        id: transfer.id,
        name: transfer.name,
        size: transfer.size.cast_unsigned(),
        received: transfer.received.cast_unsigned(),
        expires_at: transfer.expires_at,
        file: transfer
            .file
            .map(|id| file(db, caller, db.get(id)?))
            .transpose()?,
    })
}
