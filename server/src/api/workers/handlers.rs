//! Listing, sharing, draining, rotating and revoking workers.

use belay_protocol::api::{
    self, Page, Paging, WorkerAction, WorkerChanges, WorkerName, WorkerStatus,
};

use crate::api::core::registry::Registry;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::runs;
use crate::db::workers::{self, Worker, WorkerTransition, protocol_version};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::RotateWorker>(rotate_token);
    registry.query::<api::ListWorkers>(list);
    registry.query::<api::GetWorker>(get);
    registry.command::<api::UpdateWorker>(update);
    registry.command::<api::DrainWorker>(|tx, caller, input| set_draining(tx, caller, input, true));
    registry
        .command::<api::UndrainWorker>(|tx, caller, input| set_draining(tx, caller, input, false));
    registry.command::<api::RevokeWorker>(revoke);
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Worker>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    workers::list(db, caller.org(), &page)?.into_page(|worker| view(db, caller, worker))
}

fn get(db: &Db, caller: &Caller, input: WorkerName) -> Result<api::Worker> {
    view(db, caller, resolve::worker(db, caller, &input.worker)?)
}

fn update(tx: &Tx, caller: &Caller, input: WorkerChanges) -> Result<api::Worker> {
    let mut worker = resolve::worker(tx, caller, &input.worker)?;
    authorize(caller, &worker, WorkerAction::Share)?;
    worker.shared = input.shared.unwrap_or(worker.shared);
    if let Some(names) = input.shared_with {
        worker.shared_with.0 = resolve::people(tx, caller, &names)?;
    }
    workers::set_sharing(tx, caller.initiator(), &worker)?;
    tx.run_reactions()?;
    view(tx, caller, worker)
}

fn set_draining(
    tx: &Tx,
    caller: &Caller,
    input: WorkerName,
    draining: bool,
) -> Result<api::Worker> {
    let worker = resolve::worker(tx, caller, &input.worker)?;
    authorize(caller, &worker, WorkerAction::Drain)?;
    workers::set_draining(tx, caller.initiator(), &worker, draining)?;
    tx.run_reactions()?;
    view(tx, caller, tx.get(worker.id)?)
}

fn rotate_token(app: &App, tx: &Tx, caller: &Caller, input: WorkerName) -> Result<api::Worker> {
    let worker = resolve::worker(tx, caller, &input.worker)?;
    authorize(caller, &worker, WorkerAction::Rotate)?;
    let next_token = app.keys.next_worker_token(&worker.token_hash);
    workers::begin_rotation(tx, caller.initiator(), &worker, &next_token)?;
    tx.run_reactions()?;
    view(tx, caller, tx.get(worker.id)?)
}

fn revoke(tx: &Tx, caller: &Caller, input: WorkerName) -> Result<api::Worker> {
    let worker = resolve::worker(tx, caller, &input.worker)?;
    authorize(caller, &worker, WorkerAction::Revoke)?;
    workers::apply(tx, caller.initiator(), worker.id, WorkerTransition::Revoke)?;
    tx.run_reactions()?;
    view(tx, caller, tx.get(worker.id)?)
}

/// The worker's owner decides what runs on it. An admin can only drain it, rotate its token or
/// revoke it.
pub fn authorize(caller: &Caller, worker: &Worker, action: WorkerAction) -> Result<()> {
    let name = &worker.name;
    if worker.status == WorkerStatus::Revoked {
        return Err(Error::conflict(format!("The worker {name} is revoked.")));
    }
    let is_owner = worker.owner == caller.id();
    let can_manage = is_owner || caller.actor.is_admin();
    let denial = match action {
        WorkerAction::PlaceAgent if !access::can_place_agents(caller.id(), worker) => {
            format!("The owner of the worker {name} has not shared it with you.")
        }
        WorkerAction::Share if !is_owner => {
            format!("Only the owner of the worker {name} may share it.")
        }
        WorkerAction::Drain if !can_manage => {
            format!("Only the owner of the worker {name} or an admin may drain it.")
        }
        WorkerAction::Rotate if !can_manage => {
            format!("Only the owner of the worker {name} or an admin may rotate its token.")
        }
        WorkerAction::Revoke if !can_manage => {
            format!("Only the owner of the worker {name} or an admin may revoke it.")
        }
        _ => return Ok(()),
    };
    Err(Error::forbidden(denial))
}

/// Describes how the worker's version differs from the server's, if it does.
fn version_skew(worker: &Worker) -> Option<String> {
    if worker.status == WorkerStatus::Revoked {
        return None;
    }
    if let Err(mismatch) = protocol_version::require_supported(worker.protocol) {
        return Some(mismatch.to_string());
    }
    if worker.version.is_empty() || worker.version == belay_protocol::VERSION {
        return None;
    }
    Some(format!(
        "The worker runs release {}, and the server runs {}. The two work together.",
        worker.version,
        belay_protocol::VERSION
    ))
}

fn view(db: &Db, caller: &Caller, worker: Worker) -> Result<api::Worker> {
    Ok(api::Worker {
        id: worker.id,
        owner: actors::name(db, worker.owner)?,
        shared_with: actors::names(db, &worker.shared_with.0)?,
        slots_used: runs::count_live_on_worker(db, worker.id)?,
        actions: WorkerAction::ALL
            .iter()
            .copied()
            .filter(|action| authorize(caller, &worker, *action).is_ok())
            .collect(),
        skew: version_skew(&worker),
        sandbox_required: worker.sandbox_required,
        sandbox_problem: worker.sandbox_remedy().map(str::to_owned),
        rotating: worker.next_token_hash.is_some(),
        name: worker.name,
        status: worker.status,
        draining: worker.draining,
        shared: worker.shared,
        runtimes: worker.runtimes.0,
        slots: worker.slots,
        memory_bytes: worker.memory_bytes.map(i64::cast_unsigned),
        available_memory_bytes: worker.available_memory_bytes.map(i64::cast_unsigned),
        labels: worker.labels.0,
        max_permission: worker.max_permission,
        capabilities: worker.capabilities.0,
        version: worker.version,
        platform: worker.platform,
        hostname: worker.hostname,
        status_since: worker.status_since,
        created_at: worker.created_at,
    })
}
