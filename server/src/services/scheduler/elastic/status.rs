//! Says why an elastic team is not what it should be, and tells its owner.

use belay_protocol::api::{InboxItemKind, Lifecycle, WorkerStatus};
use belay_protocol::ids::TeamId;

use super::workers::{is_lost, obstacle};
use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::{self, InboxItem};
use crate::db::reads::team_members::{self, Member};
use crate::db::teams::elastic::ElasticTeam;
use crate::db::teams::{self, Team};
use crate::db::timers::{self, Timer};
use crate::db::workers::{self, Worker};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::scheduler::failover::OfflineDeadline;
use crate::store::{Db, Tx};

const MAX_NAMED: usize = 5;

pub struct Status {
    pub members: Vec<Member>,
    pub problem: Option<String>,
    /// The workers that the owner may use.
    workers: Vec<Worker>,
    /// The team lacks agents, and no worker can take one.
    cannot_grow: bool,
    /// How many agents are started, on workers that suit the team.
    able: usize,
}

pub fn load(db: &Db, team: &ElasticTeam) -> Result<Status> {
    let members = team_members::list(db, team.id)?;
    let mut workers = workers::list_unrevoked(db, team.org)?;
    workers.retain(|worker| !is_lost(team, worker));
    let hosts = Vec::from_iter(
        workers
            .iter()
            .filter(|worker| obstacle(team, worker).is_none()),
    );
    let staying = Vec::from_iter(members.iter().filter(|member| !member.is_leaving));
    let is_on_host = |member: &Member| hosts.iter().any(|host| host.id == member.worker);
    let is_started =
        |member: &Member| matches!(member.lifecycle, Lifecycle::Starting | Lifecycle::Running);
    let able = staying
        .iter()
        .filter(|member| is_on_host(member) && is_started(member))
        .count();
    let size = team.size as usize;
    let cannot_grow = staying.len() < size && hosts.is_empty();

    let mut sentences = Vec::new();
    if let Some(editor) = actors::maybe_name(db, team.role_editor)? {
        sentences.push(format!(
            "{editor} has changed the role {}. The team keeps the earlier settings until its owner applies them.",
            team.role
        ));
    }
    if access::has_left(db, team.owner)? {
        sentences.push("Its owner has left. An admin can adopt it, by editing it.".to_owned());
    } else if size == 0 && teams::count_queued(db, team.id)? > 0 {
        sentences.push("Its size is 0.".to_owned());
    } else if cannot_grow || able < staying.len() {
        sentences.push(format!("{able} of {size} agents can work."));
        for (lifecycle, label) in [
            (Lifecycle::Failed, "Failed"),
            (Lifecycle::Stopped, "Stopped"),
        ] {
            let names = staying
                .iter()
                .filter(|member| member.lifecycle == lifecycle);
            sentences.extend(list(label, names.map(|member| member.name.clone())));
        }
        let matters = |worker: &&Worker| {
            hosts.is_empty() || staying.iter().any(|member| member.worker == worker.id)
        };
        let obstacles = workers
            .iter()
            .filter(matters)
            .filter_map(|worker| Some(format!("{} {}", worker.name, obstacle(team, worker)?)));
        sentences.extend(list("Workers", obstacles));
        if workers.is_empty() {
            sentences.push("Its owner may use no worker. Add one, or have one shared.".to_owned());
        }
    } else {
        let slots: u64 = hosts.iter().map(|host| u64::from(host.slots)).sum();
        if slots < u64::from(team.size) {
            sentences.push(format!(
                "Only {slots} of {size} agents can work at once, because its workers have no more slots."
            ));
        }
    }
    Ok(Status {
        problem: (!sentences.is_empty()).then(|| sentences.join(" ")),
        members,
        workers,
        cannot_grow,
        able,
    })
}

/// Such as "Stopped: a, b.", or `None` if there are no items.
fn list(label: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let mut items = Vec::from_iter(items);
    if items.len() > MAX_NAMED {
        let more = items.split_off(MAX_NAMED).len();
        items.push(format!("and {more} more"));
    }
    (!items.is_empty()).then(|| format!("{label}: {}.", items.join(", ")))
}

pub(super) fn sync_inbox_item(tx: &Tx, id: TeamId, team: Option<&ElasticTeam>) -> Result<()> {
    let kind = InboxItemKind::TeamProblem;
    let mut item = None;
    if let Some(team) = team {
        let status = load(tx, team)?;
        if let Some(problem) = &status.problem
            && (team.role_editor.is_some()
                || status.cannot_grow
                || is_queue_stuck(tx, team, &status)?)
        {
            let summary = format!("The team {}: {problem}", tx.get::<Team>(id)?.name);
            let has_owner = !access::has_left(tx, team.owner)?;
            item = Some(InboxItem {
                person: has_owner.then_some(team.owner),
                ..InboxItem::new(tx, team.org, kind, id.0, &summary)
            });
        }
    }
    inbox::upsert_or_close(tx, Initiator::System, kind, id.0, item)
}

/// A worker that is restarting gets the usual time to come back.
fn is_queue_stuck(tx: &Tx, team: &ElasticTeam, status: &Status) -> Result<bool> {
    if status.able > 0 || teams::count_queued(tx, team.id)? == 0 {
        return Ok(false);
    }
    for worker in &status.workers {
        let has_member = status
            .members
            .iter()
            .any(|member| member.worker == worker.id);
        if has_member && worker.status == WorkerStatus::Offline {
            let deadline = OfflineDeadline::load(tx, worker)?.expires_at;
            if tx.now < deadline {
                timers::set_no_later_than(tx, Timer::ElasticTeam(team.id), deadline)?;
                return Ok(false);
            }
        }
    }
    Ok(true)
}
