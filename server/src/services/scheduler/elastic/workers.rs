//! Which workers suit an elastic team, and how much room each has for it.

use belay_protocol::api::{Permission, WorkerStatus};
use belay_protocol::capabilities::Capability;

use super::spread::Host;
use crate::Result;
use crate::db::reads::scheduling;
use crate::db::reads::team_members::{Member, Workload};
use crate::db::teams::elastic::ElasticTeam;
use crate::db::workers::{Worker, disks};
use crate::db::{jobs, runs};
use crate::services::authz::access;
use crate::services::sandbox;
use crate::store::Db;

/// What placement sets aside for one working agent: its CLI, and the commands that it runs.
const MEMORY_PER_AGENT_BYTES: i64 = 512 << 20;

/// Whether work on the worker can never continue there.
pub fn is_lost(team: &ElasticTeam, worker: &Worker) -> bool {
    worker.status == WorkerStatus::Revoked || !access::can_place_agents(team.owner, worker)
}

pub fn offers_runtime(team: &ElasticTeam, worker: &Worker) -> bool {
    let mut runtimes = worker.runtimes.0.iter();
    runtimes.any(|runtime| runtime.name == team.template.0.runtime && runtime.problem.is_none())
}

/// Why the worker does not suit the team, as the rest of a sentence that starts with its name.
pub fn mismatch(team: &ElasticTeam, worker: &Worker) -> Option<String> {
    let template = &team.template.0;
    let mut labels = team.worker_labels.0.iter();
    let lacks = |capability| format!("lacks the capability `{capability}`");
    if is_lost(team, worker) {
        return Some("may not be used".to_owned());
    }
    if let Some(label) = labels.find(|label| !worker.labels.0.contains(label)) {
        return Some(format!("lacks the label {label}"));
    }
    if !offers_runtime(team, worker) {
        return Some(format!("cannot start the runtime `{}`", template.runtime));
    }
    // Under a lower cap the agents would stop for approvals. `auto` needs none, like `all`.
    if worker.max_permission < template.permission.min(Permission::Auto) {
        return Some(format!(
            "allows at most the permission `{}`",
            worker.max_permission
        ));
    }
    if sandbox::permission_requires(template.permission, worker) && !worker.has(Capability::Sandbox)
    {
        return Some(lacks(Capability::Sandbox));
    }
    if template.effort.is_some() && !worker.has(Capability::ModelSettings) {
        return Some(lacks(Capability::ModelSettings));
    }
    (worker.slots == 0).then(|| "has no slots".to_owned())
}

/// Like [`mismatch`], and also why a suitable worker takes no agent now.
pub fn obstacle(team: &ElasticTeam, worker: &Worker) -> Option<String> {
    if worker.status == WorkerStatus::Offline {
        return Some("is offline".to_owned());
    }
    mismatch(team, worker).or_else(|| worker.draining.then(|| "is draining".to_owned()))
}

/// The workers that can take the team's agents now, those with the fewest agents of any kind first.
pub fn list_hosts(db: &Db, team: &ElasticTeam, members: &[Member]) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    if access::has_left(db, team.owner)? {
        return Ok(hosts);
    }
    for worker in scheduling::list_available_workers(db, team.org, None)? {
        if mismatch(team, &worker).is_some() {
            continue;
        }
        let here = || members.iter().filter(|member| member.worker == worker.id);
        let own_runs = here()
            .filter(|member| member.workload == Workload::Running)
            .count() as u32;
        let used_slots = runs::count_live_on_worker(db, worker.id)?
            + jobs::count_started_on_worker(db, worker.id)?;
        let mut free = worker.slots.saturating_sub(used_slots);
        free = free.min(agents_that_fit(worker.available_memory_bytes));
        if disks::find_low_disk(db, worker.id)?.is_some() {
            free = 0;
        }
        let capacity = worker.slots.min(agents_that_fit(worker.memory_bytes));
        hosts.push(Host {
            worker: worker.id,
            capacity,
            room: capacity.min(free + own_runs),
            members: here().filter(|member| !member.is_leaving).count() as u32,
        });
    }
    Ok(hosts)
}

/// A worker that reports no memory is judged by its slots alone.
fn agents_that_fit(memory_bytes: Option<i64>) -> u32 {
    let count = memory_bytes.and_then(|bytes| u32::try_from(bytes / MEMORY_PER_AGENT_BYTES).ok());
    count.unwrap_or(u32::MAX)
}
