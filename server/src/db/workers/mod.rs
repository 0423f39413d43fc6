//! Worker records: enrollment, connection status, tokens, sharing, and what each worker reports
//! about itself.

pub mod command_log;
pub mod disks;
pub mod duplicates;
pub mod join_tokens;
pub mod journals;
pub mod protocol_version;

use belay_protocol::api::{Order, Permission, Runtime, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, StreamId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;

use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Json, Scope, Topic, Tx, record};
use crate::{Error, Result, keys};

record! {
    Worker in "workers" {
        id: WorkerId,
        org: OrgId,
        name: String,
        owner: ActorId,
        shared: bool,
        shared_with: Json<Vec<ActorId>>,
        token_hash: Vec<u8>,
        /// Set during a rotation. The new token replaces the current one when it is first used.
        next_token_hash: Option<Vec<u8>>,
        status: WorkerStatus,
        status_since: Time,
        /// The worker's current stream. Frames from any other stream are rejected.
        stream: Option<StreamId>,
        draining: bool,
        slots: u32,
        memory_bytes: Option<i64>,
        available_memory_bytes: Option<i64>,
        labels: Json<Vec<String>>,
        max_permission: Permission,
        runtimes: Json<Vec<Runtime>>,
        capabilities: Json<Vec<Capability>>,
        /// The worker confines all work, whatever the server asks for.
        sandbox_required: bool,
        /// Why the worker has no sandbox, in its own words.
        sandbox_problem: Option<String>,
        protocol: u32,
        version: String,
        platform: String,
        hostname: String,
        /// Empty if the worker is too old to say.
        data_dir: String,
        created_at: Time,
    }
}

impl Worker {
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.0.contains(&capability)
    }

    pub fn has_all_capabilities(&self) -> bool {
        Capability::ALL
            .iter()
            .all(|capability| self.has(*capability))
    }

    /// Why the worker has no sandbox, with the remedy. `None` if it has one.
    pub fn sandbox_remedy(&self) -> Option<&str> {
        if self.has(Capability::Sandbox) {
            return None;
        }
        let too_old = "Its release has no sandbox. Upgrade it with `belay worker upgrade`.";
        Some(self.sandbox_problem.as_deref().unwrap_or(too_old))
    }

    /// Names the worker and a capability that it lacks, and gives the remedy.
    pub fn describe_missing(&self, capability: Capability) -> String {
        match (capability, self.sandbox_remedy()) {
            (Capability::Sandbox, Some(remedy)) => {
                let name = &self.name;
                format!("The worker {name} lacks the capability `sandbox`. {remedy}")
            }
            _ => capability.describe_missing(&self.name),
        }
    }

    /// A capability that `action` needs and the worker lacks.
    pub fn missing_capability_for(&self, action: &wire::command::Action) -> Option<Capability> {
        action
            .required_capabilities()
            .into_iter()
            .find(|capability| !self.has(*capability))
    }

    /// Whether a new run may start on the worker.
    pub fn accepts_work(&self) -> bool {
        self.status == WorkerStatus::Online && !self.draining
    }
}

/// An event that may change a worker's status.
#[derive(Clone, Copy, Debug)]
pub enum WorkerTransition {
    Connect(StreamId),
    Disconnect(StreamId),
    Revoke,
}

/// The status and the stream that a worker has after `change`, or `None` if it is ignored.
fn next_connection_state(
    status: WorkerStatus,
    current_stream: Option<StreamId>,
    change: WorkerTransition,
) -> Option<(WorkerStatus, Option<StreamId>)> {
    match (status, change) {
        (WorkerStatus::Revoked, _) => None,
        (_, WorkerTransition::Connect(stream)) => Some((WorkerStatus::Online, Some(stream))),
        (_, WorkerTransition::Disconnect(stream)) if current_stream == Some(stream) => {
            Some((WorkerStatus::Offline, None))
        }
        // The stream that ended had already been replaced.
        (_, WorkerTransition::Disconnect(_)) => None,
        (_, WorkerTransition::Revoke) => Some((WorkerStatus::Revoked, None)),
    }
}

/// The topic that wakes a worker's stream when it has new commands or has been replaced.
pub fn topic(worker: WorkerId) -> Topic {
    Topic("worker", worker.0)
}

pub fn revoked_error(name: &str) -> Error {
    Error::new(
        Code::Unauthenticated,
        format!("The worker {name} was revoked. To use this machine again, enroll it again."),
    )
}

pub fn enroll(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    owner: ActorId,
    name: String,
    token: &str,
) -> Result<Worker> {
    if by_name(tx, org, &name)?.is_some_and(|other| other.status != WorkerStatus::Revoked) {
        return Err(Error::new(
            Code::NameTaken,
            format!(
                "There is already a worker named `{name}`. \
                 Choose another name with --name, or revoke that worker."
            ),
        ));
    }
    let worker = Worker {
        id: WorkerId::new(),
        org,
        name,
        owner,
        shared: false,
        shared_with: Json::default(),
        token_hash: keys::token_hash(token),
        next_token_hash: None,
        status: WorkerStatus::Offline,
        status_since: tx.now,
        stream: None,
        draining: false,
        slots: 0,
        memory_bytes: None,
        available_memory_bytes: None,
        labels: Json::default(),
        max_permission: Permission::All,
        runtimes: Json::default(),
        // Until its first hello, nothing is known to be missing.
        capabilities: Json(Capability::ALL.to_vec()),
        sandbox_required: false,
        sandbox_problem: None,
        protocol: wire::PROTOCOL,
        version: String::new(),
        platform: String::new(),
        hostname: String::new(),
        data_dir: String::new(),
        created_at: tx.now,
    };
    tx.insert(&worker)?;
    tx.publish(
        initiator,
        org,
        Scope::Org,
        Event::WorkerJoined {
            worker: worker.name.clone(),
        },
    );
    Ok(worker)
}

/// The newest worker with this name. Any older ones are revoked.
pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Worker>> {
    match db.find(
        "WHERE org = ? AND name = ? AND status != 'revoked'",
        &[&org, &name],
    )? {
        None => db.find(
            "WHERE org = ? AND name = ? ORDER BY id DESC",
            &[&org, &name],
        ),
        found => Ok(found),
    }
}

/// The worker that a token belongs to. During a rotation, both of its tokens are valid.
pub fn authenticate(db: &Db, token: &str) -> Result<Worker> {
    match db.find::<Worker>(
        "WHERE token_hash = ?1 OR next_token_hash = ?1",
        &[&keys::token_hash(token)],
    )? {
        Some(worker) if worker.status == WorkerStatus::Revoked => Err(revoked_error(&worker.name)),
        Some(worker) => Ok(worker),
        None => Err(Error::new(
            Code::Unauthenticated,
            "This server does not know this worker. Enroll it again.",
        )),
    }
}

/// An organization's workers by name. A revoked worker is listed until another takes its name.
pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Worker>> {
    let filter = Filter::with_first(org).and(
        "org = ?1 AND (status != 'revoked' OR NOT EXISTS (
            SELECT 1 FROM workers w
            WHERE w.org = ?1 AND w.name = workers.name AND w.id > workers.id))",
    );
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |worker: &Worker| worker.name.clone()),
    )
}

/// The online workers of all organizations.
pub fn list_online(db: &Db) -> Result<Vec<Worker>> {
    db.all("WHERE status = 'online'", &[])
}

pub fn list_unrevoked(db: &Db, org: OrgId) -> Result<Vec<Worker>> {
    db.all("WHERE org = ? AND status != 'revoked'", &[&org])
}

/// The only writer of a worker's status.
pub fn apply(tx: &Tx, initiator: Initiator, id: WorkerId, change: WorkerTransition) -> Result<()> {
    let worker: Worker = tx.get(id)?;
    let Some((status, stream)) = next_connection_state(worker.status, worker.stream, change) else {
        return Ok(());
    };
    let since = if status == worker.status {
        worker.status_since
    } else {
        tx.now
    };
    tx.execute(
        "UPDATE workers SET status = ?, stream = ?, status_since = ? WHERE id = ?",
        &[&status, &stream, &since, &id],
    )?;
    tx.wake(topic(id));
    if status != worker.status {
        let name = worker.name;
        let (event, domain_event) = match status {
            WorkerStatus::Online => (
                Event::WorkerOnline { worker: name },
                DomainEvent::WorkerOnline(id),
            ),
            WorkerStatus::Offline => (
                Event::WorkerOffline { worker: name },
                DomainEvent::WorkerOffline(id),
            ),
            WorkerStatus::Revoked => (
                Event::WorkerRevoked { worker: name },
                DomainEvent::WorkerRevoked(id),
            ),
        };
        tx.publish(initiator, worker.org, Scope::Org, event);
        tx.emit(initiator, domain_event);
    }
    Ok(())
}

/// Stores the versions, platform and host name from a worker's hello.
pub fn set_hello_info(
    tx: &Tx,
    initiator: Initiator,
    worker: &Worker,
    hello: &wire::Hello,
) -> Result<()> {
    let changed = tx.execute(
        "UPDATE workers SET protocol = ?1, version = ?2, platform = ?3, hostname = ?4, data_dir = ?5
         WHERE id = ?6 AND (protocol, version, platform, hostname, data_dir) != (?1, ?2, ?3, ?4, ?5)",
        &[
            &hello.protocol,
            &hello.version,
            &hello.platform,
            &hello.hostname,
            &hello.data_dir,
            &worker.id,
        ],
    )?;
    // A worker's first hello does not count as an update.
    if changed > 0 && !worker.version.is_empty() {
        publish_updated(tx, initiator, worker);
    }
    Ok(())
}

/// Starts a token rotation. This ends the worker's stream, because the worker gets its new token
/// in the welcome when it reconnects.
pub fn begin_rotation(
    tx: &Tx,
    initiator: Initiator,
    worker: &Worker,
    next_token: &str,
) -> Result<()> {
    tx.execute(
        "UPDATE workers SET next_token_hash = ? WHERE id = ?",
        &[&keys::token_hash(next_token), &worker.id],
    )?;
    publish_updated(tx, initiator, worker);
    if let Some(stream) = worker.stream {
        apply(
            tx,
            initiator,
            worker.id,
            WorkerTransition::Disconnect(stream),
        )?;
    }
    Ok(())
}

/// Makes the worker's next token its only token.
pub fn finish_rotation(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    tx.execute(
        "UPDATE workers SET token_hash = next_token_hash, next_token_hash = NULL
         WHERE id = ? AND next_token_hash = ?",
        &[&worker.id, &worker.next_token_hash],
    )?;
    publish_updated(tx, initiator, worker);
    Ok(())
}

/// Stores the slots, labels, permission limit, runtimes and capabilities that a worker reports.
pub fn set_node_info(
    tx: &Tx,
    initiator: Initiator,
    worker: &Worker,
    node_info: wire::NodeInfo,
) -> Result<()> {
    let max_permission = match node_info.max_permission() {
        wire::Permission::Ask => Permission::Ask,
        wire::Permission::Edits => Permission::Edits,
        wire::Permission::Auto => Permission::Auto,
        wire::Permission::All => Permission::All,
    };
    let capabilities = Json(node_info.known_capabilities());
    let runtimes = node_info.runtimes.into_iter().map(|runtime| {
        let wire::Runtime {
            name,
            kind,
            account,
            detected,
            problem,
            reports_no_cost,
        } = runtime;
        Runtime {
            name,
            kind,
            account,
            detected,
            problem,
            reports_no_cost,
        }
    });
    let changed = tx.execute(
        "UPDATE workers SET slots = ?1, labels = ?2, max_permission = ?3, runtimes = ?4, capabilities = ?6,
           sandbox_required = ?7, sandbox_problem = ?8
         WHERE id = ?5
           AND (slots, labels, max_permission, runtimes, capabilities, sandbox_required, sandbox_problem)
             IS NOT (?1, ?2, ?3, ?4, ?6, ?7, ?8)",
        &[
            &node_info.slots,
            &Json(node_info.labels),
            &max_permission,
            &Json(runtimes.collect::<Vec<_>>()),
            &worker.id,
            &capabilities,
            &node_info.sandbox_required,
            &node_info.sandbox_problem,
        ],
    )?;
    if changed > 0 {
        publish_updated(tx, initiator, worker);
    }
    Ok(())
}

/// Returns whether it has changed. That happens too often to be an event.
pub fn set_memory(tx: &Tx, worker: WorkerId, memory: Option<wire::Memory>) -> Result<bool> {
    let total = memory.and_then(|memory| i64::try_from(memory.total_bytes).ok());
    let available = memory.and_then(|memory| i64::try_from(memory.available_bytes).ok());
    let changed = tx.execute(
        "UPDATE workers SET memory_bytes = ?1, available_memory_bytes = ?2
         WHERE id = ?3 AND (memory_bytes, available_memory_bytes) IS NOT (?1, ?2)",
        &[&total, &available, &worker],
    )?;
    Ok(changed > 0)
}

pub fn set_draining(tx: &Tx, initiator: Initiator, worker: &Worker, draining: bool) -> Result<()> {
    if worker.draining != draining {
        tx.execute(
            "UPDATE workers SET draining = ? WHERE id = ?",
            &[&draining, &worker.id],
        )?;
        publish_updated(tx, initiator, worker);
    }
    Ok(())
}

/// Stores who may place agents on the worker.
pub fn set_sharing(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    tx.execute(
        "UPDATE workers SET shared = ?, shared_with = ? WHERE id = ?",
        &[&worker.shared, &worker.shared_with, &worker.id],
    )?;
    publish_updated(tx, initiator, worker);
    Ok(())
}

fn publish_updated(tx: &Tx, initiator: Initiator, worker: &Worker) {
    tx.publish(
        initiator,
        worker.org,
        Scope::Org,
        Event::WorkerUpdated {
            worker: worker.name.clone(),
        },
    );
    tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
}

#[cfg(test)]
mod tests {
    use WorkerStatus::*;

    use super::*;

    #[test]
    fn only_the_newest_stream_decides_the_status_and_revocation_is_final() {
        let old = StreamId::new();
        let new = StreamId::new();
        let cases = [
            (
                Offline,
                None,
                WorkerTransition::Connect(new),
                Some((Online, Some(new))),
            ),
            (
                Online,
                Some(old),
                WorkerTransition::Connect(new),
                Some((Online, Some(new))),
            ),
            (
                Online,
                Some(new),
                WorkerTransition::Disconnect(new),
                Some((Offline, None)),
            ),
            (Online, Some(new), WorkerTransition::Disconnect(old), None),
            (
                Online,
                Some(new),
                WorkerTransition::Revoke,
                Some((Revoked, None)),
            ),
            (
                Offline,
                None,
                WorkerTransition::Revoke,
                Some((Revoked, None)),
            ),
            (Revoked, None, WorkerTransition::Connect(new), None),
        ];
        for (status, stream, change, expected) in cases {
            assert_eq!(
                next_connection_state(status, stream, change),
                expected,
                "{status}, {change:?}"
            );
        }
    }
}
