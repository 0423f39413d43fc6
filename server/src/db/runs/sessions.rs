//! The CLI session that an agent keeps for each conversation. It lives on one worker, in one runtime.

use belay_protocol::ids::{ActorId, ConversationId};
use belay_protocol::string_enum;

use super::Run;
use crate::Result;
use crate::store::{Db, Tx, record};

string_enum! {
    /// What the next launch does with a session.
    Next {
        Resume = "resume",
        Compact = "compact",
        Reset = "reset",
    }
}

record! {
    Session in "cli_sessions" {
        used: i64,
        /// How many tokens its context can hold, or 0 if the CLI has not said.
        size: i64,
        next: Next,
    }
}

pub fn of(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<Option<Session>> {
    db.find("WHERE agent = ? AND conversation = ?", &[&agent, &conversation])
}

/// False if there is no such session.
pub fn set_next(tx: &Tx, agent: ActorId, conversation: ConversationId, next: Next) -> Result<bool> {
    let sql = "UPDATE cli_sessions SET next = ? WHERE agent = ? AND conversation = ?";
    Ok(tx.execute(sql, &[&next, &agent, &conversation])? > 0)
}

/// Does what was asked for the launch of this run, once, and says what that was.
pub fn take_next(tx: &Tx, run: &Run) -> Result<Next> {
    let next = of(tx, run.agent, run.conversation)?.map_or(Next::Resume, |session| session.next);
    match next {
        Next::Resume => {}
        Next::Compact => drop(set_next(tx, run.agent, run.conversation, Next::Resume)?),
        Next::Reset => forget(tx, run)?,
    }
    Ok(next)
}

pub fn measure(tx: &Tx, run: &Run, used: i64, size: i64) -> Result<()> {
    let sql = "UPDATE cli_sessions SET used = ?, size = ? WHERE agent = ? AND conversation = ?";
    tx.execute(sql, &[&used, &size, &run.agent, &run.conversation]).map(drop)
}

pub fn resumable_by(db: &Db, run: &Run) -> Result<Option<String>> {
    db.maybe_value(
        "SELECT session FROM cli_sessions WHERE agent = ? AND conversation = ? AND worker = ? AND runtime = ?",
        &[&run.agent, &run.conversation, &run.worker, &run.runtime],
    )
}

pub fn remember(tx: &Tx, run: &Run, session: &str) -> Result<()> {
    tx.execute(
        "INSERT INTO cli_sessions (agent, conversation, worker, runtime, session) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET size = iif(runtime = ?4, size, 0), worker = ?3, runtime = ?4, session = ?5",
        &[&run.agent, &run.conversation, &run.worker, &run.runtime, &session],
    )
    .map(drop)
}

pub fn forget(tx: &Tx, run: &Run) -> Result<()> {
    tx.execute("DELETE FROM cli_sessions WHERE agent = ? AND conversation = ?", &[&run.agent, &run.conversation])
        .map(drop)
}
