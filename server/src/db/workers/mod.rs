//! Workers, as the server knows them. [`apply`] is the only writer of their status.

pub mod command_log;
pub mod disks;
pub mod join_tokens;
pub mod journals;

use belay_protocol::api::{Permission, Runtime, WorkerStatus};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, StreamId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;

use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Json, Scope, Topic, Tx, record};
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
        /// Of the token that replaces it at its first use.
        next_token_hash: Option<Vec<u8>>,
        status: WorkerStatus,
        status_since: Time,
        /// The one stream that may speak for it.
        stream: Option<StreamId>,
        draining: bool,
        slots: u32,
        labels: Json<Vec<String>>,
        max_permission: Permission,
        runtimes: Json<Vec<Runtime>>,
        protocol: u32,
        version: String,
        platform: String,
        hostname: String,
        created_at: Time,
    }
}

impl Worker {
    /// Whether anything new may start on it.
    pub fn takes_work(&self) -> bool {
        self.status == WorkerStatus::Online && !self.draining
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Connect(StreamId),
    Disconnect(StreamId),
    Revoke,
}

/// Wakes a worker's stream: it has new commands, or has been replaced.
pub fn topic(worker: WorkerId) -> Topic {
    Topic("worker", worker.0)
}

pub fn revoked(name: &str) -> Error {
    Error::new(
        Code::Unauthenticated,
        format!("The worker {name} was revoked. To use this machine again, join it anew."),
    )
}

pub fn enrol(tx: &Tx, initiator: Initiator, org: OrgId, owner: ActorId, name: String, token: &str) -> Result<Worker> {
    if by_name(tx, org, &name)?.is_some_and(|other| other.status != WorkerStatus::Revoked) {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a worker named `{name}`. Choose another with --name, or revoke it."),
        ));
    }
    let worker = Worker {
        id: WorkerId::random(),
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
        labels: Json::default(),
        max_permission: Permission::All,
        runtimes: Json::default(),
        protocol: wire::PROTOCOL,
        version: String::new(),
        platform: String::new(),
        hostname: String::new(),
        created_at: tx.now,
    };
    tx.insert(&worker)?;
    tx.publish(initiator, org, Scope::Org, Event::WorkerJoined { worker: worker.name.clone() });
    Ok(worker)
}

/// The newest worker of that name, which is the only one that may not be revoked.
pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Worker>> {
    match db.find("WHERE org = ? AND name = ? AND status != 'revoked'", &[&org, &name])? {
        None => db.find("WHERE org = ? AND name = ? ORDER BY id DESC", &[&org, &name]),
        found => Ok(found),
    }
}

pub fn by_token(db: &Db, token: &str) -> Result<Worker> {
    match db.find::<Worker>("WHERE token_hash = ?1 OR next_token_hash = ?1", &[&keys::token_hash(token)])? {
        Some(worker) if worker.status == WorkerStatus::Revoked => Err(revoked(&worker.name)),
        Some(worker) => Ok(worker),
        None => Err(Error::new(Code::Unauthenticated, "This server does not know this worker. Join it anew.")),
    }
}

pub fn online(db: &Db) -> Result<Vec<Worker>> {
    db.all("WHERE status = 'online'", &[])
}

pub fn apply(tx: &Tx, initiator: Initiator, id: WorkerId, change: Change) -> Result<()> {
    let worker: Worker = tx.get(id)?;
    let (status, stream) = match (worker.status, change) {
        (WorkerStatus::Revoked, _) => return Ok(()),
        (_, Change::Connect(stream)) => (WorkerStatus::Online, Some(stream)),
        (_, Change::Disconnect(stream)) if worker.stream == Some(stream) => (WorkerStatus::Offline, None),
        // The end of a stream that was already replaced.
        (_, Change::Disconnect(_)) => return Ok(()),
        (_, Change::Revoke) => (WorkerStatus::Revoked, None),
    };
    let since = if status == worker.status { worker.status_since } else { tx.now };
    tx.execute(
        "UPDATE workers SET status = ?, stream = ?, status_since = ? WHERE id = ?",
        &[&status, &stream, &since, &id],
    )?;
    tx.wake(topic(id));
    if status != worker.status {
        let name = worker.name;
        let (event, domain_event) = match status {
            WorkerStatus::Online => (Event::WorkerOnline { worker: name }, DomainEvent::WorkerOnline(id)),
            WorkerStatus::Offline => (Event::WorkerOffline { worker: name }, DomainEvent::WorkerOffline(id)),
            WorkerStatus::Revoked => (Event::WorkerRevoked { worker: name }, DomainEvent::WorkerRevoked(id)),
        };
        tx.publish(initiator, worker.org, Scope::Org, event);
        tx.emit(initiator, domain_event);
    }
    Ok(())
}

pub fn describe(tx: &Tx, initiator: Initiator, worker: &Worker, hello: &wire::Hello) -> Result<()> {
    let changed = tx.execute(
        "UPDATE workers SET protocol = ?1, version = ?2, platform = ?3, hostname = ?4
         WHERE id = ?5 AND (protocol, version, platform, hostname) != (?1, ?2, ?3, ?4)",
        &[&hello.protocol, &hello.version, &hello.platform, &hello.hostname, &worker.id],
    )?;
    // Its first hello is no change.
    if changed > 0 && !worker.version.is_empty() {
        tx.publish(initiator, worker.org, Scope::Org, Event::WorkerUpdated { worker: worker.name.clone() });
        tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
    }
    Ok(())
}

/// The worker learns its next token from a welcome, so this ends its stream.
pub fn begin_rotation(tx: &Tx, initiator: Initiator, worker: &Worker, next_token: &str) -> Result<()> {
    tx.execute("UPDATE workers SET next_token_hash = ? WHERE id = ?", &[&keys::token_hash(next_token), &worker.id])?;
    tx.publish(initiator, worker.org, Scope::Org, Event::WorkerUpdated { worker: worker.name.clone() });
    tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
    worker.stream.map_or(Ok(()), |stream| apply(tx, initiator, worker.id, Change::Disconnect(stream)))
}

pub fn finish_rotation(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    tx.execute(
        "UPDATE workers SET token_hash = next_token_hash, next_token_hash = NULL WHERE id = ? AND next_token_hash = ?",
        &[&worker.id, &worker.next_token_hash],
    )?;
    tx.publish(initiator, worker.org, Scope::Org, Event::WorkerUpdated { worker: worker.name.clone() });
    tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
    Ok(())
}

pub fn set_offer(tx: &Tx, initiator: Initiator, worker: &Worker, offer: wire::Offer) -> Result<()> {
    let max_permission = match offer.max_permission() {
        wire::Permission::Ask => Permission::Ask,
        wire::Permission::Edits => Permission::Edits,
        wire::Permission::All => Permission::All,
    };
    let runtimes = offer.runtimes.into_iter().map(|runtime| {
        let wire::Runtime { name, kind, account, detected, problem } = runtime;
        Runtime { name, kind, account, detected, problem }
    });
    let changed = tx.execute(
        "UPDATE workers SET slots = ?1, labels = ?2, max_permission = ?3, runtimes = ?4
         WHERE id = ?5 AND (slots, labels, max_permission, runtimes) != (?1, ?2, ?3, ?4)",
        &[&offer.slots, &Json(offer.labels), &max_permission, &Json(runtimes.collect::<Vec<_>>()), &worker.id],
    )?;
    if changed > 0 {
        tx.publish(initiator, worker.org, Scope::Org, Event::WorkerUpdated { worker: worker.name.clone() });
        tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
    }
    Ok(())
}

pub fn set_draining(tx: &Tx, initiator: Initiator, worker: &Worker, draining: bool) -> Result<()> {
    if worker.draining != draining {
        tx.execute("UPDATE workers SET draining = ? WHERE id = ?", &[&draining, &worker.id])?;
        tx.publish(initiator, worker.org, Scope::Org, Event::WorkerUpdated { worker: worker.name.clone() });
        tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
    }
    Ok(())
}

/// Stores who may place agents on it.
pub fn set_sharing(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    tx.execute(
        "UPDATE workers SET shared = ?, shared_with = ? WHERE id = ?",
        &[&worker.shared, &worker.shared_with, &worker.id],
    )?;
    tx.publish(initiator, worker.org, Scope::Org, Event::WorkerUpdated { worker: worker.name.clone() });
    tx.emit(initiator, DomainEvent::WorkerUpdated(worker.id));
    Ok(())
}
