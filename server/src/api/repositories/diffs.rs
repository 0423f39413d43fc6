//! Returns a task's diff as JSON, in parts that fit a tool's reply.

use std::io::SeekFrom;
use std::sync::Arc;

use belay_protocol::api::{self, DiffSize, DiffText, DiffTextQuery};
use belay_protocol::limits::{MAX_TOOL_REPLY_BYTES, truncate};
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::repositories::changes;
use crate::db::repositories::revisions::{self, RevisionKey};
use crate::db::tasks::Task;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;
use crate::{Error, Result};

/// The size of one part as a JSON string. The rest of a tool's reply is for the other fields.
const MAX_PART_BYTES: usize = MAX_TOOL_REPLY_BYTES - 1000;

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::ReadTaskDiff, _>(read);
}

#[derive(Default)]
pub(super) struct StoredDiff {
    /// `None` for an empty diff.
    pub sha256: Option<String>,
    size: Option<DiffSize>,
}

/// The diff of one revision, or else the task's latest.
pub(super) fn find(db: &Db, task: &Task, revision: Option<u32>) -> Result<StoredDiff> {
    let (sha256, size) = match revision {
        Some(number) => {
            let key = RevisionKey {
                task: task.id,
                number,
            };
            let revision = revisions::find(db, key)?.ok_or_else(|| {
                Error::not_found(format!("{} has no revision {number}.", task.key()))
            })?;
            (revision.diff, revision.diff_size)
        }
        None => match changes::find(db, task.id)? {
            Some(changes) => (changes.diff, changes.diff_size),
            None => return Ok(StoredDiff::default()),
        },
    };
    Ok(StoredDiff {
        sha256,
        size: size.map(|size| size.0),
    })
}

async fn read(app: Arc<App>, request: Request) -> Result<Reply> {
    let find_diff = |db: &Db, caller: &Caller, request: &Request| {
        let input: DiffTextQuery = request.parse()?;
        let task = resolve::task(db, caller, &input.task)?;
        Ok((find(db, &task, input.revision)?, input.offset.unwrap_or(0)))
    };
    let (diff, offset) = app.query(request, find_diff).await?;
    let mut part = DiffText {
        size: diff.size,
        next_offset: None,
        text: String::new(),
    };
    if let Some(sha256) = diff.sha256 {
        let mut file = app.blobs.read(&sha256).await?;
        let length = file.metadata().await?.len();
        let invalid_offset =
            || Error::invalid_input("`offset` is not a `next_offset` of this diff.");
        if offset > length {
            return Err(invalid_offset());
        }
        file.seek(SeekFrom::Start(offset)).await?;
        let mut bytes = Vec::new();
        file.take(MAX_TOOL_REPLY_BYTES as u64)
            .read_to_end(&mut bytes)
            .await?;
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if text.is_empty() && !bytes.is_empty() {
            return Err(invalid_offset());
        }
        part.text = first_part(text).to_owned();
        let end = offset + part.text.len() as u64;
        part.next_offset = (end < length).then_some(end);
    }
    reply(&part)
}

/// As much of the text as fits a part. If that is not all, it ends with a whole line where it can.
fn first_part(text: &str) -> &str {
    let mut part = text;
    while serde_json::Value::from(part).to_string().len() > MAX_PART_BYTES {
        part = truncate(part, part.len() * 9 / 10);
    }
    match part.rfind('\n') {
        Some(end) if part.len() < text.len() => &part[..=end],
        _ => part,
    }
}
