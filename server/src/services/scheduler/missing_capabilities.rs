//! Tells a worker's owner that work is waiting for a capability that the worker lacks.

use std::collections::BTreeSet;

use belay_protocol::api::{InboxItemKind, Lifecycle, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::OrgId;

use super::team_queue;
use crate::Result;
use crate::db::reads::scheduling;
use crate::db::runs::{RunMode, work_items};
use crate::db::workers::{self, Worker};
use crate::db::{agents, inbox, sandboxed_folders};
use crate::domain_events::Initiator;
use crate::services::admission::capabilities;
use crate::services::run_modes;
use crate::services::skill_folders;
use crate::services::{jobs, models, sandbox};
use crate::store::Tx;

/// Keeps one inbox item open for a worker while work waits for its capabilities. The item names no
/// task, because the worker's owner may not be allowed to see it.
pub(super) fn sync_inbox_item(tx: &Tx, worker: &Worker) -> Result<()> {
    let kind = InboxItemKind::MissingCapability;
    let mut summary = String::new();
    for capability in awaited_capabilities(tx, worker)? {
        summary += &worker.describe_missing(capability);
        summary.push(' ');
    }
    let item = (!summary.is_empty()).then(|| inbox::InboxItem {
        person: Some(worker.owner),
        ..inbox::InboxItem::new(
            tx,
            worker.org,
            kind,
            worker.id.0,
            &format!("Work is waiting. {summary}"),
        )
    });
    inbox::upsert_or_close(tx, Initiator::System, kind, worker.id.0, item)
}

fn awaited_capabilities(tx: &Tx, worker: &Worker) -> Result<BTreeSet<Capability>> {
    let mut awaited = BTreeSet::new();
    if worker.status == WorkerStatus::Revoked || worker.has_all_capabilities() {
        return Ok(awaited);
    }
    awaited.extend(jobs::awaited_capabilities(tx, worker)?);
    awaited.extend(team_queue::awaited_capabilities(tx, worker)?);
    if !worker.has(Capability::Sandbox) && is_sandbox_awaited(tx, worker)? {
        awaited.insert(Capability::Sandbox);
    }
    if !worker.has(Capability::LargeSkills) && are_large_skills_awaited(tx, worker)? {
        awaited.insert(Capability::LargeSkills);
    }
    if !worker.has(Capability::ModelSettings) && are_model_settings_awaited(tx, worker)? {
        awaited.insert(Capability::ModelSettings);
    }
    if !worker.has(Capability::ReadOnlyRuns) && is_read_only_run_awaited(tx, worker)? {
        awaited.insert(Capability::ReadOnlyRuns);
    }
    // A worker that has this one has all else that runs need, so it is spared the search.
    if worker.has(Capability::Revisions) {
        return Ok(awaited);
    }
    for agent in agents::list_on_worker(tx, worker.id)? {
        if !matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running) {
            continue;
        }
        for item in scheduling::list_queue_samples(tx, agent.id)? {
            if let Some(missing) = capabilities::missing_for_item(tx, worker, &item)? {
                awaited.insert(missing);
                return Ok(awaited);
            }
        }
    }
    Ok(awaited)
}

/// Many workers have no sandbox and need none, so this looks only at the front of each queue. Work
/// that cannot start gets there once the work ahead of it is done.
fn is_sandbox_awaited(tx: &Tx, worker: &Worker) -> Result<bool> {
    if scheduling::has_queued_auto_work(tx, worker.id, worker.max_permission)? {
        return Ok(true);
    }
    if !sandboxed_folders::is_any_marked(tx)? {
        return Ok(false);
    }
    for agent in agents::list_on_worker(tx, worker.id)? {
        if matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running)
            && let Some(item) = work_items::first_queued(tx, agent.id)?
            && sandbox::item_requires(tx, &item)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Like [`is_sandbox_awaited`], this looks only at the front of each queue.
fn are_model_settings_awaited(tx: &Tx, worker: &Worker) -> Result<bool> {
    for item in work_items::list_queue_heads(tx, worker.id)? {
        let agent = tx.get(item.agent)?;
        let settings = models::for_item(tx, &agent, &item)?;
        if capabilities::missing_for_model(worker, &agent, &settings).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// As for the sandbox, only the front of each queue counts.
fn is_read_only_run_awaited(tx: &Tx, worker: &Worker) -> Result<bool> {
    for agent in agents::list_on_worker(tx, worker.id)? {
        if matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running)
            && let Some(item) = work_items::first_queued(tx, agent.id)?
            && run_modes::for_item(tx, &item)? == RunMode::ReadOnly
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn are_large_skills_awaited(tx: &Tx, worker: &Worker) -> Result<bool> {
    for agent in agents::list_on_worker(tx, worker.id)? {
        if matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running)
            && work_items::first_queued(tx, agent.id)?.is_some()
            && skill_folders::are_too_large_for(tx, agent.id, worker)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Requests dispatch for the organization's workers that lack a capability, after a change that may
/// have altered what their queued work needs.
pub fn recheck_org(tx: &Tx, org: OrgId) -> Result<()> {
    for worker in workers::list_unrevoked(tx, org)? {
        if !worker.has_all_capabilities() {
            tx.request_dispatch(worker.id);
        }
    }
    Ok(())
}
