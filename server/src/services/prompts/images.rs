//! Selects the images that a model sees with a run's prompt. The prompt lists them as files too, so
//! any that is left out can still be downloaded.

use belay_protocol::limits::{MAX_PROMPT_IMAGE_BYTES, MAX_PROMPT_IMAGES};
use belay_protocol::worker as wire;

use super::{MAX_LISTED_FILES, issue};
use crate::Result;
use crate::db::files;
use crate::db::runs::inputs::PendingInput;
use crate::db::runs::work_items::WorkItem;
use crate::store::Db;

/// The images of the new messages and then, for a new session on a task, those of the task and of
/// its issue. They have no content yet.
pub fn select(
    db: &Db,
    item: &WorkItem,
    resumed: bool,
    pending: &[PendingInput],
) -> Result<Vec<wire::Image>> {
    let mut candidates = Vec::new();
    for message in pending.iter().rev().filter_map(|input| input.message) {
        candidates.extend(files::list_for_message(db, message)?);
    }
    if !resumed && let Some(task) = item.task {
        candidates.extend(files::list_latest(db, item.conversation, MAX_LISTED_FILES)?);
        if let Some(issue) = issue::find_readable(db, item, &db.get(task)?)? {
            candidates.extend(files::list_latest(
                db,
                issue.conversation,
                MAX_LISTED_FILES,
            )?);
        }
    }

    let mut images: Vec<wire::Image> = Vec::new();
    let mut free_bytes = MAX_PROMPT_IMAGE_BYTES;
    for file in candidates {
        let size = file.size.cast_unsigned();
        if file.media_type.starts_with("image/")
            && size <= free_bytes
            && images.len() < MAX_PROMPT_IMAGES
            && images.iter().all(|image| image.sha256 != file.sha256)
        {
            free_bytes -= size;
            images.push(wire::Image {
                file: file.id.to_string(),
                media_type: file.media_type,
                sha256: file.sha256,
                content: Vec::new(),
            });
        }
    }
    // Ids grow with time, so this is the order of upload.
    images.sort_by(|one, other| one.file.cmp(&other.file));
    Ok(images)
}
