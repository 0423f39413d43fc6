//! One command's part of a transaction: its changes, the facts that it raises, and whom its commit wakes.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId};
use belay_protocol::time::Time;
use uuid::Uuid;

use super::{Db, Params, Record, Topic};
use crate::Result;

pub struct Tx<'a> {
    db: &'a Db,
    reactions: Reactions,
    pub now: Time,
    actor: Cell<Option<ActorId>>,
    facts: RefCell<VecDeque<Fact>>,
    marked: RefCell<BTreeSet<Uuid>>,
    topics: RefCell<Vec<Topic>>,
}

/// What follows from a change. Whoever opens the store says so, since the store knows no domain.
#[derive(Clone, Copy)]
pub struct Reactions {
    pub to_fact: fn(&Tx, &Fact) -> Result<()>,
    pub to_mark: fn(&Tx, Uuid) -> Result<()>,
}

/// An event on its way to the outbox and the policies.
pub struct Fact {
    pub org: OrgId,
    pub actor: Option<ActorId>,
    pub scope: Scope,
    pub event: Event,
}

/// Who may see an event.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    Org,
    Project(ProjectId),
    Conversation(ConversationId),
    Actor(ActorId),
}

impl<'a> Tx<'a> {
    pub(super) fn new(db: &'a Db, reactions: Reactions, now: Time) -> Self {
        Self {
            db,
            reactions,
            now,
            actor: Cell::default(),
            facts: RefCell::default(),
            marked: RefCell::default(),
            topics: RefCell::default(),
        }
    }

    /// Returns how many rows changed.
    pub fn execute(&self, sql: &str, params: Params) -> Result<usize> {
        self.db.run(sql, params)
    }

    pub fn insert<R: Record>(&self, record: &R) -> Result<()> {
        self.execute(R::INSERT, &record.values()).map(drop)
    }

    /// Of the `step` oldest rows of a table with an `at` column, deletes those from before `before`.
    /// The newest row always stays, so that no row number is used twice.
    pub fn prune_oldest(&self, table: &str, before: Time, step: u32) -> Result<usize> {
        let sql = format!(
            "DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY rowid LIMIT ?)
             AND at < ? AND rowid < (SELECT max(rowid) FROM {table})"
        );
        self.execute(&sql, &[&step, &before])
    }

    pub fn last_rowid(&self) -> i64 {
        self.db.0.last_insert_rowid()
    }

    /// Who is acting. `None` is the server itself.
    pub fn actor(&self) -> Option<ActorId> {
        self.actor.get()
    }

    /// Runs `work` in the name of `actor`.
    pub fn acting_as<T>(&self, actor: Option<ActorId>, work: impl FnOnce() -> T) -> T {
        let before = self.actor.replace(actor);
        let result = work();
        self.actor.set(before);
        result
    }

    pub fn raise(&self, org: OrgId, scope: Scope, event: Event) {
        self.facts.borrow_mut().push_back(Fact { org, actor: self.actor(), scope, event });
    }

    /// Notes something to come back to once, after the facts have all been dealt with.
    pub fn mark(&self, id: Uuid) {
        self.marked.borrow_mut().insert(id);
    }

    /// Reacts to every fact and then to every mark, until there are none. Each write ends with this, and a handler
    /// calls it before it reads its reply.
    pub fn settle(&self) -> Result<()> {
        loop {
            self.settle_facts()?;
            let Some(id) = self.marked.borrow_mut().pop_first() else { return Ok(()) };
            (self.reactions.to_mark)(self, id)?;
        }
    }

    /// As [`Self::settle`], for the middle of a change, when it is too early for the marks.
    pub fn settle_facts(&self) -> Result<()> {
        loop {
            let Some(fact) = self.facts.borrow_mut().pop_front() else { return Ok(()) };
            (self.reactions.to_fact)(self, &fact)?;
        }
    }

    /// Wakes the topic's subscribers once this transaction has committed.
    pub fn wake(&self, topic: Topic) {
        let mut topics = self.topics.borrow_mut();
        if !topics.contains(&topic) {
            topics.push(topic);
        }
    }

    /// Runs `work` in a savepoint. If it fails, its changes and its facts are undone, and the rest stands.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let earlier = self.facts.take();
        self.execute("SAVEPOINT attempt", &[])?;
        let result = work();
        let raised = self.facts.replace(earlier);
        match result {
            Ok(_) => self.facts.borrow_mut().extend(raised),
            // Some errors, such as a full disk, have already rolled the whole transaction back.
            Err(_) if self.db.0.is_autocommit() => return result,
            Err(_) => drop(self.execute("ROLLBACK TO attempt", &[])?),
        }
        self.execute("RELEASE attempt", &[])?;
        result
    }

    /// Runs `work` for its result alone, and then undoes it.
    pub fn rehearse<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut rehearsed = None;
        let undone = self.attempt(|| {
            rehearsed = Some(work()?);
            Err(Code::Internal.because("It was only a rehearsal."))
        });
        rehearsed.map_or(undone, Ok)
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
