//! The steps that every kind of upload shares: validating it, verifying its checksum, and creating
//! the file.

use belay_protocol::api::NewFile;
use belay_protocol::errors::Code;
use belay_protocol::ids::ConversationId;
use belay_protocol::limits::MAX_FILE_BYTES;

use crate::blob_store::{Blobs, StagedBlob};
use crate::db::files::{self, File};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// The file that an upload will create. It is validated before any content is read.
pub struct UploadSpec {
    pub name: String,
    pub conversation: Option<ConversationId>,
    pub sha256: Option<String>,
}

impl UploadSpec {
    pub fn new(db: &Db, caller: &Caller, input: NewFile, size: Option<u64>) -> Result<Self> {
        if size.is_some_and(|size| size > MAX_FILE_BYTES) {
            return Err(too_large());
        }
        let conversation = input
            .conversation
            .map(|name| resolve::destination(db, caller, &name))
            .transpose()?;
        Ok(Self {
            name: validate::file_name(&input.name)?,
            conversation: conversation.map(|conversation| conversation.id),
            sha256: input.sha256.as_deref().map(validate::sha256).transpose()?,
        })
    }

    pub fn verify_checksum(&self, staged: &StagedBlob) -> Result<()> {
        if let Some(expected) = &self.sha256
            && *expected != staged.sha256
        {
            let message = format!(
                "The bytes that arrived have the SHA-256 {}, not {expected}, and were discarded. \
                 Send them again.",
                staged.sha256
            );
            return Err(Error::new(Code::ChecksumMismatch, message));
        }
        Ok(())
    }

    pub fn create_file(
        self,
        tx: &Tx,
        caller: &Caller,
        store: &Blobs,
        staged: &StagedBlob,
    ) -> Result<File> {
        // The caller may have lost access to the conversation during the upload.
        let conversation = self
            .conversation
            .map(|id| resolve::destination(tx, caller, &id.to_string()))
            .transpose()?;
        let file = files::create(tx, store, staged, caller.org(), caller.id(), self.name)?;
        if let Some(conversation) = conversation {
            files::share(tx, caller.initiator(), &file, conversation.id)?;
        }
        Ok(file)
    }
}

pub fn too_large() -> Error {
    Error::new(
        Code::LimitExceeded,
        format!(
            "The file is over the limit of {} GiB.",
            MAX_FILE_BYTES >> 30
        ),
    )
}
