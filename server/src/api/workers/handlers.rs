//! Sharing, draining, rotating and revoking workers.

use belay_protocol::api::{self, Order, Page, Paging, WorkerAction, WorkerChanges, WorkerName, WorkerStatus};

use crate::api::core::registry::Registry;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::runs;
use crate::db::workers::{self, Change, Worker};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result, worker_link};

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::RotateWorker>(rotate);
    registry.query::<api::ListWorkers>(list);
    registry.query::<api::GetWorker>(|db, caller, input| view(db, caller, resolve::worker(db, caller, &input.worker)?));
    registry.command::<api::UpdateWorker>(update);
    registry.command::<api::DrainWorker>(|tx, caller, input| drain(tx, caller, input, true));
    registry.command::<api::UndrainWorker>(|tx, caller, input| drain(tx, caller, input, false));
    registry.command::<api::RevokeWorker>(revoke);
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Worker>> {
    // A revoked worker is listed until another takes its name.
    let filter = Filter::with_first(caller.org()).and(
        "org = ?1 AND (status != 'revoked'
         OR NOT EXISTS (SELECT 1 FROM workers w WHERE w.org = ?1 AND w.name = workers.name AND w.id > workers.id))",
    );
    let by_name = Sort::by("name", Order::Asc, |worker: &Worker| worker.name.clone());
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, by_name)?.into_page(|worker| view(db, caller, worker))
}

fn update(tx: &Tx, caller: &Caller, input: WorkerChanges) -> Result<api::Worker> {
    let mut worker = resolve::worker(tx, caller, &input.worker)?;
    may(caller, &worker, WorkerAction::Share)?;
    worker.shared = input.shared.unwrap_or(worker.shared);
    if let Some(names) = input.shared_with {
        worker.shared_with.0 = resolve::people(tx, caller, &names)?;
    }
    workers::set_sharing(tx, caller.initiator(), &worker)?;
    tx.run_reactions()?;
    view(tx, caller, worker)
}

fn drain(tx: &Tx, caller: &Caller, input: WorkerName, draining: bool) -> Result<api::Worker> {
    let worker = resolve::worker(tx, caller, &input.worker)?;
    may(caller, &worker, WorkerAction::Drain)?;
    workers::set_draining(tx, caller.initiator(), &worker, draining)?;
    tx.run_reactions()?;
    view(tx, caller, tx.get(worker.id)?)
}

fn rotate(app: &App, tx: &Tx, caller: &Caller, input: WorkerName) -> Result<api::Worker> {
    let worker = resolve::worker(tx, caller, &input.worker)?;
    may(caller, &worker, WorkerAction::Rotate)?;
    workers::begin_rotation(tx, caller.initiator(), &worker, &app.keys.next_worker_token(&worker.token_hash))?;
    tx.run_reactions()?;
    view(tx, caller, tx.get(worker.id)?)
}

fn revoke(tx: &Tx, caller: &Caller, input: WorkerName) -> Result<api::Worker> {
    let worker = resolve::worker(tx, caller, &input.worker)?;
    may(caller, &worker, WorkerAction::Revoke)?;
    workers::apply(tx, caller.initiator(), worker.id, Change::Revoke)?;
    tx.run_reactions()?;
    view(tx, caller, tx.get(worker.id)?)
}

/// The machine's owner decides what runs there. An admin can only drain it, rotate its token or shut it out.
pub fn may(caller: &Caller, worker: &Worker, action: WorkerAction) -> Result<()> {
    let (name, owns) = (&worker.name, worker.owner == caller.id());
    let refusal = match action {
        _ if worker.status == WorkerStatus::Revoked => {
            return Err(Error::conflict(format!("The worker {name} is revoked.")));
        }
        WorkerAction::PlaceAgent if !access::places_on(caller.id(), worker) => "has not shared it with you",
        WorkerAction::Share if !owns => "alone may share it",
        WorkerAction::Drain if !owns && !caller.actor.is_admin() => "or an admin may drain it",
        WorkerAction::Rotate if !owns && !caller.actor.is_admin() => "or an admin may rotate its token",
        WorkerAction::Revoke if !owns && !caller.actor.is_admin() => "or an admin may revoke it",
        _ => return Ok(()),
    };
    Err(Error::forbidden(format!("The owner of the worker {name} {refusal}.")))
}

fn skew(worker: &Worker) -> Option<String> {
    let (own, servers) = (&worker.version, belay_protocol::VERSION);
    match worker_link::must_speak(worker.protocol) {
        _ if worker.status == WorkerStatus::Revoked => None,
        Err(refusal) => Some(refusal.to_string()),
        Ok(()) if own.is_empty() || own == servers => None,
        Ok(()) => Some(format!("It runs release {own}, and the server {servers}. The two work together.")),
    }
}

fn view(db: &Db, caller: &Caller, worker: Worker) -> Result<api::Worker> {
    Ok(api::Worker {
        id: worker.id,
        owner: actors::name(db, worker.owner)?,
        shared_with: actors::names(db, &worker.shared_with.0)?,
        slots_used: runs::count_live_on(db, worker.id)?,
        actions: WorkerAction::ALL.iter().copied().filter(|action| may(caller, &worker, *action).is_ok()).collect(),
        skew: skew(&worker),
        rotating: worker.next_token_hash.is_some(),
        name: worker.name,
        status: worker.status,
        draining: worker.draining,
        shared: worker.shared,
        runtimes: worker.runtimes.0,
        slots: worker.slots,
        labels: worker.labels.0,
        max_permission: worker.max_permission,
        version: worker.version,
        platform: worker.platform,
        hostname: worker.hostname,
        status_since: worker.status_since,
        created_at: worker.created_at,
    })
}
