//! One command's part of a write transaction: its changes, the events that it emits, and the
//! subscribers that its commit wakes. `docs/internals/engine.md` follows a command through it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId, WorkerId};
use belay_protocol::time::Time;

use super::savepoint::Savepoint;
use super::{Db, Params, Record, Topic};
use crate::domain_events::{DomainEvent, Initiator};
use crate::{Error, Result};

/// The most events and dispatch passes that one command may cause. A command that needs more fails
/// and changes nothing, so reactions that trigger each other cannot hang the only writer.
const MAX_REACTION_STEPS: u32 = 1_000_000;

/// The work that one write may do before it leaves the rest of a cascade to later writes, as a
/// number of short statements. It takes about 20 ms.
const WRITE_BUDGET: u64 = 3000;
/// The estimate for an event that has not been handled yet.
const PENDING_EVENT_COST: u64 = 10;

pub struct Tx<'a> {
    db: &'a Db,
    reactions: Reactions,
    pub now: Time,
    operation: Cell<&'static str>,
    pending_events: RefCell<VecDeque<PendingEvent>>,
    dispatch_requests: RefCell<BTreeSet<WorkerId>>,
    reaction_steps: Cell<u32>,
    topics: RefCell<Vec<Topic>>,
}

/// The callbacks that give a change its consequences. They live in higher layers, so the store
/// gets them when it is opened.
#[derive(Clone, Copy)]
pub struct Reactions {
    pub append_to_outbox: fn(&Tx, &OutboxEvent) -> Result<()>,
    pub handle_event: fn(&Tx, Initiator, DomainEvent) -> Result<()>,
    pub dispatch: fn(&Tx, WorkerId) -> Result<()>,
}

enum PendingEvent {
    Outbox(Box<OutboxEvent>),
    Domain(Initiator, DomainEvent),
}

/// A public event that is about to be stored.
pub struct OutboxEvent {
    pub org: OrgId,
    pub initiator: Initiator,
    pub scope: Scope,
    pub event: Event,
}

/// Who may see a public event.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    Org,
    Project(ProjectId),
    Conversation(ConversationId),
    Actor(ActorId),
}

impl<'a> Tx<'a> {
    pub(super) fn new(db: &'a Db, reactions: Reactions, now: Time) -> Self {
        db.meter.reset();
        Self {
            db,
            reactions,
            now,
            operation: Cell::new("none"),
            pending_events: RefCell::default(),
            dispatch_requests: RefCell::default(),
            reaction_steps: Cell::default(),
            topics: RefCell::default(),
        }
    }

    /// Names this write in the metrics and in the log.
    pub fn set_operation(&self, name: &'static str) {
        self.operation.set(name);
    }

    pub(super) fn operation(&self) -> &'static str {
        self.operation.get()
    }

    /// Whether this write has done so much that work which can wait must be left to a later one.
    pub fn is_over_budget(&self) -> bool {
        let pending = self.pending_events.borrow().len() as u64;
        self.db.meter.cost() + pending * PENDING_EVENT_COST > WRITE_BUDGET
    }

    /// Counts a value that may be large against this write's budget.
    pub fn count_stored_bytes(&self, bytes: usize) {
        self.db.meter.count_bytes(bytes);
    }

    /// Runs a statement, and returns how many rows it changed.
    pub fn execute(&self, sql: &str, params: Params) -> Result<usize> {
        self.db.run(sql, params)
    }

    pub fn insert<R: Record>(&self, record: &R) -> Result<()> {
        self.execute(R::INSERT, &record.values())?;
        Ok(())
    }

    /// Looks at the `limit` first rows of a table that has an `at` column, and deletes those older
    /// than `before`. The newest row always stays, so that no rowid is used twice.
    ///
    /// A wrong clock may have dated a row, so the order of the rows counts for more than their
    /// dates: no row goes before an earlier one that must stay, and a row that is dated in the
    /// future goes with the first old row after it.
    pub fn prune_oldest(&self, table: &str, before: Time, limit: u32) -> Result<usize> {
        let sql = format!(
            "WITH oldest AS (SELECT rowid AS position, at FROM {table} ORDER BY rowid LIMIT ?1)
             DELETE FROM {table} WHERE rowid < (SELECT max(rowid) FROM {table}) AND rowid <= (
                 SELECT max(position) FROM oldest WHERE at < ?2 AND position < coalesce(
                     (SELECT min(position) FROM oldest WHERE at BETWEEN ?2 AND ?3), ?4))"
        );
        let future = self.now + std::time::Duration::from_hours(24);
        self.execute(&sql, &[&limit, &before, &future, &i64::MAX])
    }

    pub fn last_rowid(&self) -> i64 {
        self.db.connection.last_insert_rowid()
    }

    /// A counter of changed rows. Compare two readings to learn whether anything was written.
    pub fn total_changes(&self) -> u64 {
        self.db.connection.total_changes()
    }

    /// Queues a public event for the outbox, from which clients and consumers read it.
    pub fn publish(&self, initiator: Initiator, org: OrgId, scope: Scope, event: Event) {
        let event = OutboxEvent {
            org,
            initiator,
            scope,
            event,
        };
        self.pending_events
            .borrow_mut()
            .push_back(PendingEvent::Outbox(Box::new(event)));
    }

    /// Queues a domain event, whose reactions run before the commit.
    pub fn emit(&self, initiator: Initiator, event: DomainEvent) {
        self.pending_events
            .borrow_mut()
            .push_back(PendingEvent::Domain(initiator, event));
    }

    /// Asks the scheduler to look for work that can start on a worker, once all pending events have
    /// been handled. Repeated requests for one worker count as one.
    pub fn request_dispatch(&self, worker: WorkerId) {
        self.dispatch_requests.borrow_mut().insert(worker);
    }

    /// Handles pending events and then dispatch requests, until none of either is left.
    ///
    /// Every write ends with this. A handler also calls it before it reads its reply. Records that
    /// were read earlier may be stale afterwards.
    pub fn run_reactions(&self) -> Result<()> {
        loop {
            self.run_reactions_without_dispatch()?;
            let Some(worker) = self.dispatch_requests.borrow_mut().pop_first() else {
                return Ok(());
            };
            self.count_reaction_step()?;
            (self.reactions.dispatch)(self, worker)?;
        }
    }

    /// Handles pending events, but starts no work. Use it in the middle of a change, when the
    /// scheduler must not see the state yet. Records that were read earlier may be stale afterwards.
    pub fn run_reactions_without_dispatch(&self) -> Result<()> {
        loop {
            let Some(pending) = self.pending_events.borrow_mut().pop_front() else {
                return Ok(());
            };
            self.count_reaction_step()?;
            match pending {
                PendingEvent::Outbox(event) => (self.reactions.append_to_outbox)(self, &event)?,
                PendingEvent::Domain(initiator, event) => {
                    (self.reactions.handle_event)(self, initiator, event)?
                }
            }
        }
    }

    fn count_reaction_step(&self) -> Result<()> {
        let steps = self.reaction_steps.get() + 1;
        if steps > MAX_REACTION_STEPS {
            // The caller may roll back a savepoint and go on, as the timer loop does.
            self.reaction_steps.set(0);
            return Err(Error::internal(format!(
                "one command caused more than {MAX_REACTION_STEPS} reactions"
            )));
        }
        self.reaction_steps.set(steps);
        Ok(())
    }

    /// Wakes the topic's subscribers once this transaction has committed.
    pub fn wake(&self, topic: Topic) {
        let mut topics = self.topics.borrow_mut();
        if !topics.contains(&topic) {
            topics.push(topic);
        }
    }

    /// Runs `work` in a savepoint. If it fails or panics, its changes, events and dispatch requests
    /// are undone, and the rest of the transaction stands.
    pub fn savepoint<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let scope = SavepointScope::begin(self)?;
        let value = work()?;
        scope.keep()?;
        Ok(value)
    }

    /// Runs `work` for its result only, and then undoes it.
    pub fn dry_run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _scope = SavepointScope::begin(self)?;
        work()
    }

    pub(super) fn into_topics(self) -> Vec<Topic> {
        self.topics.into_inner()
    }
}

impl std::ops::Deref for Tx<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        self.db
    }
}

/// A savepoint, together with the transaction's queues as they were when it began. Dropping it
/// restores both.
struct SavepointScope<'a> {
    tx: &'a Tx<'a>,
    /// `None` once the savepoint has been released.
    savepoint: Option<Savepoint<'a>>,
    /// Held back, so that a rollback cannot undo the reactions to an earlier change.
    earlier_events: VecDeque<PendingEvent>,
    earlier_dispatch_requests: BTreeSet<WorkerId>,
}

impl<'a> SavepointScope<'a> {
    fn begin(tx: &'a Tx<'a>) -> Result<Self> {
        Ok(Self {
            tx,
            savepoint: Some(Savepoint::begin(tx.db)?),
            earlier_events: tx.pending_events.take(),
            earlier_dispatch_requests: tx.dispatch_requests.borrow().clone(),
        })
    }

    fn keep(mut self) -> Result<()> {
        if let Some(savepoint) = self.savepoint.take() {
            savepoint.release()?;
        }
        self.earlier_events
            .append(&mut self.tx.pending_events.borrow_mut());
        self.earlier_dispatch_requests = self.tx.dispatch_requests.take();
        Ok(())
    }
}

impl Drop for SavepointScope<'_> {
    fn drop(&mut self) {
        self.tx
            .pending_events
            .replace(std::mem::take(&mut self.earlier_events));
        self.tx
            .dispatch_requests
            .replace(std::mem::take(&mut self.earlier_dispatch_requests));
    }
}
