//! Stores what runs and jobs print, and says that there is more to read.

use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, WorkerId};
use belay_protocol::limits::clip;
use belay_protocol::time::Time;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{Activity, RunEvent};

use super::watchdog;
use crate::Result;
use crate::db::activity::{self, Source};
use crate::db::files::blobs;
use crate::db::identity::actors;
use crate::db::runs::{self, Run};
use crate::domain_events::Initiator;
use crate::services::spending::providers;
use crate::store::{Scope, Tx};

const STEP_BYTES: usize = 300;

pub fn source(run: &Run) -> Source {
    Source { run: run.id, agent: run.agent, task: run.task, conversation: run.conversation }
}

/// A worker may name only a blob whose bytes it has sent.
pub fn vouch_for_blob(tx: &Tx, worker: WorkerId, entry: &mut Activity) -> Result<()> {
    if let Some(blob) = &entry.blob
        && !blobs::was_sent_by(tx, worker, &blob.sha256)?
    {
        (entry.blob, entry.cut) = (None, true);
    }
    Ok(())
}

pub fn store(tx: &Tx, initiator: Initiator, run: &Run, events: Vec<RunEvent>) -> Result<()> {
    let mut last = None;
    for event in events {
        let Some(What::Activity(mut entry)) = event.what else { continue };
        if entry.kind() == Kind::ToolCall {
            providers::served(tx, initiator, run)?;
        }
        vouch_for_blob(tx, run.worker, &mut entry)?;
        last = Some((activity::append(tx, &source(run), Time::from_millis(event.at), &entry)?, entry));
    }
    let Some((through, entry)) = last else { return Ok(()) };
    let line = clip(entry.text.trim_start(), STEP_BYTES).lines().next();
    match entry.kind() {
        Kind::ToolCall => runs::set_step(tx, run.id, entry.tool.as_deref(), line)?,
        Kind::ToolResult | Kind::Thinking => runs::set_step(tx, run.id, None, None)?,
        _ => runs::set_step(tx, run.id, None, line)?,
    }
    if run.quiet_seconds > 0 {
        watchdog::sync_silent_run_item(tx, initiator, &tx.get(run.id)?)?;
    }
    announce(tx, initiator, run.org, &source(run), run.task_key.clone(), through)
}

/// Puts the cause of a failure where people look for what happened.
pub fn note_failure(tx: &Tx, initiator: Initiator, run: &Run, message: &str) -> Result<()> {
    let entry = Activity { kind: Kind::Error.into(), text: clip(message, 16 * 1024).to_owned(), ..Activity::default() };
    store(
        tx,
        initiator,
        run,
        vec![RunEvent { at: tx.now.millis(), what: Some(What::Activity(entry)), ..RunEvent::default() }],
    )
}

/// `task` is the key of the source's task, and `through` the id of its newest entry.
pub fn announce(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    source: &Source,
    task: Option<String>,
    through: i64,
) -> Result<()> {
    let (agent, conversation) = (actors::name(tx, source.agent)?, source.conversation);
    tx.publish(
        initiator,
        org,
        Scope::Conversation(conversation),
        Event::ActivityAdded { agent, task, conversation, through },
    );
    Ok(())
}
