//! A file as it is shown, by itself or on a message.

use crate::ids::FileId;
use crate::time::Time;

outputs! {
    File {
        id: FileId,
        name: String,
        /// In bytes.
        size: u64,
        sha256: String,
        /// What it is served as: the type of a PNG, JPEG, GIF or WebP image, else `application/octet-stream`.
        media_type: String,
        uploader: String,
        created_at: Time,
        /// Whether the caller may delete it.
        can_delete: bool,
    }
}
