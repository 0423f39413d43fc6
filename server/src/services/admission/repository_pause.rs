//! Pauses a worker's work on a project while it cannot use the project's repository. The work
//! loses no attempt. It is tried again after a backoff, until it succeeds.

use std::time::Duration;

use belay_protocol::api::{InboxItemKind, Waiting, WaitingReason};
use belay_protocol::ids::{ProjectId, RepositoryPauseId, WorkerId};
use belay_protocol::limits::truncate;
use belay_protocol::worker::RepositoryFailure;

use crate::Result;
use crate::backoff::doubled;
use crate::db::inbox::{self, InboxItem};
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::db::repositories::pauses::{self, RepositoryPause, RepositoryUse};
use crate::db::timers::{self, Timer};
use crate::db::watchdog;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::wait_reason::first_line;
use crate::store::{self, Db, Tx};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_TRANSIENT_BACKOFF: Duration = Duration::from_secs(60);
/// Some forges lock an account after many failed logins.
const MAX_ACCESS_BACKOFF: Duration = Duration::from_secs(5 * 60);
const MAX_MESSAGE_BYTES: usize = 2000;
const INBOX_KIND: InboxItemKind = InboxItemKind::RepositoryUnavailable;

pub struct FailedUse<'a> {
    pub project: ProjectId,
    pub worker: WorkerId,
    pub failed_in: RepositoryUse,
    pub failure: RepositoryFailure,
    pub message: &'a str,
}

/// Starts or extends a pause. A person is told at once about access, and about an outage once it
/// has lasted as long as a worker may be offline.
pub fn record_failure(tx: &Tx, failed: FailedUse) -> Result<()> {
    let mut pause = pauses::find(tx, failed.project, failed.worker)?.unwrap_or(RepositoryPause {
        id: RepositoryPauseId::new(),
        project: failed.project,
        worker: failed.worker,
        failed_in: failed.failed_in,
        failures: 0,
        since: tx.now,
        until: tx.now,
        message: String::new(),
    });
    let is_access = failed.failure == RepositoryFailure::Access;
    // Work that was under way when the pause began does not lengthen it.
    if pause.until <= tx.now {
        let max_backoff = if is_access {
            MAX_ACCESS_BACKOFF
        } else {
            MAX_TRANSIENT_BACKOFF
        };
        pause.until = tx.now + doubled(FIRST_BACKOFF, pause.failures, max_backoff);
        pause.failures += 1;
    }
    pause.failed_in = pause.failed_in.max(failed.failed_in);
    pause.message = truncate(failed.message, MAX_MESSAGE_BYTES).to_owned();
    pauses::save(tx, &pause)?;
    timers::set(tx, Timer::RepositoryPause(pause.id), pause.until)?;

    let project: Project = tx.get(pause.project)?;
    let tolerated = watchdog::get_or_default(tx, project.org)?.offline_seconds;
    let has_lasted = tx.now.since(pause.since).as_secs() >= tolerated.into();
    if (is_access || has_lasted) && !inbox::is_open(tx, INBOX_KIND, pause.id.0)? {
        open_inbox_item(tx, &project, &pause)?;
    }
    Ok(())
}

/// The item goes to the worker's owner, whose credentials it uses, if they may see the project.
fn open_inbox_item(tx: &Tx, project: &Project, pause: &RepositoryPause) -> Result<()> {
    let worker: Worker = tx.get(pause.worker)?;
    let person = if visibility::can_see_project(tx, worker.owner, project.id)? {
        worker.owner
    } else {
        project.creator
    };
    let summary = format!(
        "The worker {} cannot use the repository of {}, so that work waits. {}",
        worker.name,
        project.name,
        first_line(Some(&pause.message))
    );
    let item = InboxItem {
        person: Some(person),
        ..InboxItem::new(tx, project.org, INBOX_KIND, pause.id.0, &summary)
    };
    inbox::open(tx, Initiator::System, &item)
}

/// Ends a pause. A checkout does not end one that a job began, because it shows nothing about
/// pushing.
pub fn record_success(
    tx: &Tx,
    project: ProjectId,
    worker: WorkerId,
    succeeded_in: RepositoryUse,
) -> Result<()> {
    match pauses::find(tx, project, worker)? {
        Some(pause) if succeeded_in >= pause.failed_in => end(tx, &pause),
        _ => Ok(()),
    }
}

/// Lets all of a project's work try again now, because a person may have fixed the cause.
pub fn end_for_project(tx: &Tx, project: ProjectId) -> Result<()> {
    for pause in pauses::list_for_project(tx, project)? {
        end(tx, &pause)?;
    }
    Ok(())
}

pub fn end_on_worker(tx: &Tx, worker: WorkerId) -> Result<()> {
    for pause in pauses::list_on_worker(tx, worker)? {
        end(tx, &pause)?;
    }
    Ok(())
}

fn end(tx: &Tx, pause: &RepositoryPause) -> Result<()> {
    pauses::delete(tx, pause.id)?;
    timers::clear(tx, Timer::RepositoryPause(pause.id))?;
    tx.request_dispatch(pause.worker);
    inbox::upsert_or_close(tx, Initiator::System, INBOX_KIND, pause.id.0, None)
}

pub fn handle_due_timer(tx: &Tx, id: RepositoryPauseId) -> Result<()> {
    if let Some(pause) = pauses::find_by_id(tx, id)? {
        tx.request_dispatch(pause.worker);
    }
    Ok(())
}

pub fn blocked_reason(db: &Db, project: ProjectId, worker: &Worker) -> Result<Option<Waiting>> {
    let pause = pauses::find(db, project, worker.id)?;
    let Some(pause) = pause.filter(|pause| pause.until > store::now()) else {
        return Ok(None);
    };
    let retry = pause.until.timestamp().strftime("%H:%M:%S UTC");
    Ok(Some(Waiting {
        reason: WaitingReason::RepositoryUnavailable,
        detail: format!(
            "The worker {} cannot use the repository, and tries again at {retry}. {}",
            worker.name,
            first_line(Some(&pause.message))
        ),
        on: Some(worker.name.clone()),
        until: Some(pause.until),
    }))
}
