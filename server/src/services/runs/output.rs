//! Stores the output of runs and jobs as activity, and tells clients that there is more to read.

use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, WorkerId};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Activity, RunEvent};

use super::watchdog;
use crate::Result;
use crate::db::activity::{self, Source};
use crate::db::files::blobs;
use crate::db::identity::actors;
use crate::db::runs::{self, Run};
use crate::db::tasks::history;
use crate::domain_events::Initiator;
use crate::services::spending::providers;
use crate::store::{Scope, Tx};

const MAX_STEP_BYTES: usize = 300;
const MAX_END_REASON_BYTES: usize = 1024;
const MAX_FAILURE_ENTRY_BYTES: usize = 16 * 1024;

pub fn source(run: &Run) -> Source {
    Source {
        run: run.id,
        agent: run.agent,
        task: run.task,
        conversation: run.conversation,
    }
}

/// A worker may refer only to a blob that it has uploaded. Any other reference is removed, and the
/// entry is marked as truncated.
pub fn require_uploaded_blob(tx: &Tx, worker: WorkerId, entry: &mut Activity) -> Result<()> {
    if let Some(blob) = &entry.blob
        && !blobs::was_sent_by(tx, worker, &blob.sha256)?
    {
        entry.blob = None;
        entry.cut = true;
    }
    Ok(())
}

/// Appends the activity entries among `events`, and makes the newest one the run's current step.
pub fn store(tx: &Tx, initiator: Initiator, run: &Run, events: Vec<RunEvent>) -> Result<()> {
    let source = source(run);
    let mut newest = None;
    for event in events {
        let Some(Payload::Activity(mut entry)) = event.payload else {
            continue;
        };
        if entry.kind() == Kind::ToolCall {
            providers::handle_success(tx, initiator, run)?;
            if let Some(task) = run.task {
                history::add_tool_call(tx, task, entry.tool(), &entry.text)?;
            }
        }
        require_uploaded_blob(tx, run.worker, &mut entry)?;
        let entry_id = activity::append(tx, &source, Time::from_millis(event.at), &entry)?;
        newest = Some((entry_id, entry));
    }
    let Some((entry_id, entry)) = newest else {
        return Ok(());
    };

    let first_line = truncate(entry.text.trim_start(), MAX_STEP_BYTES)
        .lines()
        .next();
    match entry.kind() {
        Kind::ToolCall => runs::set_step(tx, run.id, entry.tool.as_deref(), first_line)?,
        Kind::ToolResult | Kind::Thinking => runs::set_step(tx, run.id, None, None)?,
        _ => runs::set_step(tx, run.id, None, first_line)?,
    }
    if run.quiet_seconds > 0 {
        watchdog::sync_silent_run_item(tx, initiator, &tx.get(run.id)?)?;
    }
    publish_activity(
        tx,
        initiator,
        run.org,
        &source,
        run.task_key.clone(),
        entry_id,
    )
}

/// Notes that a run has printed output that is not stored, so that it does not count as silent.
pub fn record_dropped(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    runs::set_step(tx, run.id, None, None)?;
    watchdog::sync_silent_run_item(tx, initiator, &tx.get(run.id)?)
}

/// Adds the cause of a failure to the run's activity, where people look for what happened.
pub(super) fn record_failure(
    tx: &Tx,
    initiator: Initiator,
    run: &Run,
    message: &str,
) -> Result<()> {
    runs::set_end_reason(tx, run.id, truncate(message, MAX_END_REASON_BYTES))?;
    let text = truncate(message, MAX_FAILURE_ENTRY_BYTES).to_owned();
    let entry = Activity {
        kind: Kind::Error.into(),
        text,
        ..Activity::default()
    };
    let event = RunEvent {
        at: tx.now.millis(),
        payload: Some(Payload::Activity(entry)),
        ..RunEvent::default()
    };
    store(tx, initiator, run, vec![event])
}

/// Publishes the event that tells clients to fetch activity up to `newest_entry_id`.
pub fn publish_activity(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    source: &Source,
    task_key: Option<String>,
    newest_entry_id: i64,
) -> Result<()> {
    let event = Event::ActivityAdded {
        agent: actors::name(tx, source.agent)?,
        task: task_key,
        conversation: source.conversation,
        through: newest_entry_id,
    };
    tx.publish(
        initiator,
        org,
        Scope::Conversation(source.conversation),
        event,
    );
    Ok(())
}
