//! The activity log: the output of runs and jobs, with one entry for each line or step.

use belay_protocol::api::ActivityKind;
use belay_protocol::ids::{ActorId, ConversationId, RunId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use belay_protocol::worker::activity::Kind;

use crate::Result;
use crate::store::{Db, Tx, record};

record! {
    ActivityEntry in "activity" {
        id: i64,
        run: RunId,
        agent: ActorId,
        task: Option<TaskId>,
        conversation: ConversationId,
        at: Time,
        kind: ActivityKind,
        stderr: bool,
        subagent: bool,
        /// Whether the output was truncated.
        cut: bool,
        tool: Option<String>,
        /// The id that pairs a tool call with its result.
        call: Option<String>,
        ok: Option<bool>,
        /// The SHA-256 of the blob that holds the full text.
        blob: Option<String>,
        size: Option<i64>,
        detail_language: Option<String>,
        text: String,
        detail: Option<String>,
    }
}

/// The run that produced an entry, and where the entry belongs.
pub struct Source {
    pub run: RunId,
    pub agent: ActorId,
    pub task: Option<TaskId>,
    pub conversation: ConversationId,
}

/// Returns the new entry's id.
pub fn append(tx: &Tx, source: &Source, at: Time, entry: &wire::Activity) -> Result<i64> {
    let kind = match entry.kind() {
        Kind::Output => ActivityKind::Output,
        Kind::Text => ActivityKind::Text,
        Kind::Thinking => ActivityKind::Thinking,
        Kind::ToolCall => ActivityKind::ToolCall,
        Kind::ToolResult => ActivityKind::ToolResult,
        Kind::Status => ActivityKind::Status,
        Kind::Error => ActivityKind::Error,
        Kind::Gap => ActivityKind::Gap,
    };
    let (blob, size) = entry
        .blob
        .as_ref()
        .map(|blob| (&blob.sha256, blob.size.cast_signed()))
        .unzip();
    tx.execute(
        "INSERT INTO activity (run, agent, task, conversation, at, kind, stderr, cut, tool, call, ok, blob, size,
         detail_language, text, detail, subagent, project)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, (SELECT project FROM conversations WHERE id = ?4))",
        &[
            &source.run,
            &source.agent,
            &source.task,
            &source.conversation,
            &at,
            &kind,
            &entry.stderr,
            &entry.cut,
            &entry.tool,
            &entry.call,
            &entry.ok,
            &blob,
            &size,
            &entry.detail_language,
            &entry.text,
            &entry.detail,
            &entry.subagent,
        ],
    )?;
    Ok(tx.last_rowid())
}

pub fn find(db: &Db, id: i64) -> Result<Option<ActivityEntry>> {
    db.find("WHERE id = ?", &[&id])
}

/// Returns the last non-blank output or text of an agent's process in a conversation, if it is among
/// the agent's latest 100 entries in that project.
pub fn last_output_line(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<Option<String>> {
    db.maybe_value(
        "SELECT text FROM (SELECT * FROM activity WHERE agent = ?1
             AND project IS (SELECT project FROM conversations WHERE id = ?2) ORDER BY id DESC LIMIT 100)
         WHERE conversation = ?2 AND kind IN ('output', 'text') AND trim(text) != '' ORDER BY id DESC",
        &[&agent, &conversation],
    )
}

pub fn prune(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    tx.prune_oldest("activity", before, limit)
}
