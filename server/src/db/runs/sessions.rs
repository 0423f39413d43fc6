//! CLI sessions. An agent has one for each conversation, which can be resumed only on the same
//! worker and with the same runtime.

use belay_protocol::api::Effort;
use belay_protocol::ids::{ActorId, ConversationId};
use belay_protocol::string_enum;
use uuid::Uuid;

use super::Run;
use crate::Result;
use crate::store::{Db, Json, Tx, record};

string_enum! {
    /// What the next launch does with a session.
    NextLaunch {
        Resume = "resume",
        Compact = "compact",
        Reset = "reset",
    }
}

record! {
    /// `used` is the number of tokens in the context window.
    CliSession in "cli_sessions" {
        used: i64,
        /// The size of the context window in tokens, or 0 if the CLI has not reported it.
        size: i64,
        next: NextLaunch,
        /// The model that the session's last launch asked for.
        model: Option<String>,
        /// The effort that the session's last launch asked for.
        effort: Option<Effort>,
    }
}

pub fn find(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<Option<CliSession>> {
    db.find(
        "WHERE agent = ? AND conversation = ?",
        &[&agent, &conversation],
    )
}

/// Sets what the next launch does with a session. Returns false if there is no such session.
pub fn set_next(
    tx: &Tx,
    agent: ActorId,
    conversation: ConversationId,
    next: NextLaunch,
) -> Result<bool> {
    let sql = "UPDATE cli_sessions SET next = ? WHERE agent = ? AND conversation = ?";
    Ok(tx.execute(sql, &[&next, &agent, &conversation])? > 0)
}

/// Returns what this run's launch must do with its session, and clears that request. A reset
/// deletes the session.
pub fn take_next(tx: &Tx, run: &Run) -> Result<NextLaunch> {
    let Some(session) = find(tx, run.agent, run.conversation)? else {
        return Ok(NextLaunch::Resume);
    };
    match session.next {
        NextLaunch::Resume => {}
        NextLaunch::Compact => {
            set_next(tx, run.agent, run.conversation, NextLaunch::Resume)?;
        }
        NextLaunch::Reset => delete(tx, run)?,
    }
    Ok(session.next)
}

pub fn set_context_usage(tx: &Tx, run: &Run, used: i64, size: i64) -> Result<()> {
    let sql = "UPDATE cli_sessions SET used = ?, size = ? WHERE agent = ? AND conversation = ?";
    tx.execute(sql, &[&used, &size, &run.agent, &run.conversation])?;
    Ok(())
}

/// The CLI's id for the session that this run can resume.
pub fn find_resumable(db: &Db, run: &Run) -> Result<Option<String>> {
    db.maybe_value(
        "SELECT session FROM cli_sessions
         WHERE agent = ? AND conversation = ? AND worker = ? AND runtime = ?",
        &[&run.agent, &run.conversation, &run.worker, &run.runtime],
    )
}

/// Stores the CLI's id for a run's session. A change of runtime resets the known context size.
pub fn save(tx: &Tx, run: &Run, session: &str) -> Result<()> {
    tx.execute(
        "INSERT INTO cli_sessions (agent, conversation, worker, runtime, session, model, effort)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE
         SET size = iif(runtime = ?4, size, 0), worker = ?3, runtime = ?4, session = ?5,
         model = ?6, effort = ?7",
        &[
            &run.agent,
            &run.conversation,
            &run.worker,
            &run.runtime,
            &session,
            &run.model,
            &run.effort,
        ],
    )?;
    Ok(())
}

pub fn delete(tx: &Tx, run: &Run) -> Result<()> {
    tx.execute(
        "DELETE FROM cli_sessions WHERE agent = ? AND conversation = ?",
        &[&run.agent, &run.conversation],
    )?;
    Ok(())
}

/// Stores the other private places that a run's session can read, and returns the earlier ones.
pub fn replace_readable_places(tx: &Tx, run: &Run, places: &[Uuid]) -> Result<Vec<Uuid>> {
    let earlier: Option<Json<Vec<Uuid>>> = tx.maybe_value(
        "SELECT places FROM cli_session_access WHERE agent = ? AND conversation = ?",
        &[&run.agent, &run.conversation],
    )?;
    let earlier = earlier.map(|stored| stored.0).unwrap_or_default();
    if earlier != places {
        tx.execute(
            "INSERT OR REPLACE INTO cli_session_access (agent, conversation, places) VALUES (?, ?, ?)",
            &[&run.agent, &run.conversation, &Json(places.to_vec())],
        )?;
    }
    Ok(earlier)
}
