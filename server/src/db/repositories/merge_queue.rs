//! Merge queues, their entries, and the outcomes that are still to be applied to tasks. A candidate
//! is stored with its job.

use std::collections::{BTreeMap, BTreeSet};

use belay_protocol::api::{MergeState, MergeStrategy, Priority};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId, TaskId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};

use super::revisions::RevisionKey;
use crate::Result;
use crate::db::projects::Project;
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Tx, record};

/// Only this many entries at the front of a queue are ever read.
const WINDOW: u32 = 200;

string_enum! {
    /// When a queue must be planned again.
    Planning {
        /// At once.
        Changed = "changed",
        /// Whenever a worker has a free slot, because an entry waits for a worker.
        Blocked = "blocked",
        /// Not until it changes.
        Settled = "settled",
    }
}

record! {
    Queue in "merge_queues" {
        id: i64,
        org: OrgId,
        project: ProjectId,
        /// `None` for the repository's default branch.
        base: Option<String>,
        planning: Planning,
        landed: u32,
        suspects: u32,
        /// How many candidates in a row have ended without a result.
        faults: u32,
        /// The last task was blocked, so the next is likely to be as well.
        was_refused: bool,
        workers: Json<BTreeMap<WorkerId, WorkerRecord>>,
    }
}

/// How a worker has done with a queue's candidates.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct WorkerRecord {
    pub checks: u32,
    /// Failures that implicated an entry which then passed.
    pub false_failures: u32,
    pub cannot_reach: bool,
    pub has_refused: bool,
}

impl Queue {
    pub fn record_of(&mut self, worker: WorkerId) -> &mut WorkerRecord {
        self.workers.0.entry(worker).or_default()
    }
}

string_enum! {
    Standing {
        Normal = "normal",
        /// A candidate that ended with this entry has failed.
        Implicated = "implicated",
        /// It was implicated with no other entry ahead of it.
        Suspect = "suspect",
    }
}

record! {
    /// An entry, with the fields of its task that decide where and with what it can be tested.
    Entry in "merge_entries e CROSS JOIN tasks t ON t.id = e.task
              CROSS JOIN task_changes c ON c.task = e.task LEFT JOIN agents a ON a.id = c.agent" {
        arrival: i64,
        id as "e.id": i64,
        queue as "e.queue": i64,
        task as "e.task": TaskId,
        position as "e.position": i64,
        queued_at as "e.queued_at": Time,
        /// The unmerged tasks that it builds on, directly or not.
        ancestors as "(SELECT json_group_array(lower(hex(task))) FROM merge_entry_ancestors
            WHERE entry = e.id)": Json<BTreeSet<TaskId>>,
        is_sandboxed as "e.is_sandboxed": bool,
        is_untrusted as "e.is_untrusted": bool,
        standing as "e.standing": Standing,
        /// How many runs of its own it must still fail to go back to its agent.
        confirmations as "e.confirmations": u32,
        /// The worker on which it was implicated.
        failed_on as "e.failed_on": Option<WorkerId>,
        was_cleared as "e.was_cleared": bool,
        /// Its check was refused a host. Approvals are for one task, so it is tested by itself.
        asked_for_host as "e.asked_for_host": bool,
        number as "t.number": i64,
        title as "t.title": String,
        priority as "t.priority": Priority,
        merge_state as "t.landing": Option<MergeState>,
        check_command as "t.check_command": Option<String>,
        /// The base branch that the task names, and the one that it started from.
        own_base as "t.base": Option<String>,
        first_base as "c.base": Option<String>,
        /// The worker of the task's agent.
        home as "coalesce(a.worker, c.worker)": WorkerId,
        agent_owner as "a.owner": Option<ActorId>,
    }
}

/// What a merge job tests: the base branch with these members applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub queue: i64,
    pub purpose: Purpose,
    pub members: Vec<Member>,
    /// Whether its worker is the home of any member.
    pub is_home: bool,
    /// `None` if there is no check, or if the worker reports no trees.
    pub check: Option<CandidateCheck>,
    /// `None` if it only opens a pull request, or if an earlier release started it.
    pub settings: Option<CandidateSettings>,
}

impl Candidate {
    pub fn contains(&self, entry: i64) -> bool {
        self.members.iter().any(|member| member.entry == entry)
    }

    /// The tasks that land as part of a member's stack.
    pub fn included_tasks(&self) -> impl Iterator<Item = TaskId> {
        let landings = self.members.iter().map(|member| &member.landing);
        landings.flat_map(|landing| landing.included.iter().map(|revision| revision.task))
    }
}

/// What decides how a candidate is checked and pushed. It is stopped if any of this changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CandidateSettings {
    pub repo: Option<String>,
    pub directory: Option<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub strategy: MergeStrategy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Round,
    Confirm,
    /// The run that can send a suspect back. No other check of the project runs beside it.
    ConfirmAlone,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CandidateCheck {
    pub command: String,
    pub fingerprint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub entry: i64,
    pub task: TaskId,
    pub landing: Landing,
}

/// What a task's merge was started for. The tasks may change before it ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    pub commit: Option<String>,
    /// The revisions of other tasks that land with it.
    pub included: Vec<RevisionKey>,
}

/// How a task's merge has ended. Each text is for the task's thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Merged {
        commit: Option<String>,
        notice: String,
    },
    SentBack(String),
    /// The task's branch is no longer the revision that was reviewed.
    Resubmit(String),
    Blocked(String),
}

record! {
    PendingOutcome in "merge_outcomes" {
        id: i64,
        task: TaskId,
        landing: Json<Landing>,
        outcome: Json<Outcome>,
    }
}

pub fn find(db: &Db, id: i64) -> Result<Option<Queue>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn find_or_create(
    tx: &Tx,
    org: OrgId,
    project: ProjectId,
    base: Option<&str>,
) -> Result<Queue> {
    if let Some(queue) = tx.find("WHERE project = ? AND base IS ?", &[&project, &base])? {
        return Ok(queue);
    }
    let sql = "INSERT INTO merge_queues (org, project, base) VALUES (?, ?, ?)";
    tx.execute(sql, &[&org, &project, &base])?;
    tx.get(tx.last_rowid())
}

pub fn list_for_project(db: &Db, project: ProjectId) -> Result<Vec<Queue>> {
    db.all("WHERE project = ? ORDER BY base", &[&project])
}

pub fn list_for_org(db: &Db, org: OrgId) -> Result<Vec<Queue>> {
    db.all("WHERE org = ?", &[&org])
}

pub fn list_unsettled(db: &Db, org: OrgId) -> Result<Vec<Queue>> {
    db.all(
        "WHERE org = ? AND planning IN ('changed', 'blocked')",
        &[&org],
    )
}

/// Stores what the queue has learned from its candidates.
pub fn save(tx: &Tx, queue: &Queue) -> Result<()> {
    tx.execute(
        "UPDATE merge_queues SET landed = ?, suspects = ?, faults = ?, was_refused = ?, workers = ?
         WHERE id = ?",
        &[
            &queue.landed,
            &queue.suspects,
            &queue.faults,
            &queue.was_refused,
            &queue.workers,
            &queue.id,
        ],
    )?;
    Ok(())
}

pub fn forget_history(tx: &Tx, queue: i64) -> Result<()> {
    tx.execute(
        "UPDATE merge_queues SET landed = 0, suspects = 0, faults = 0, was_refused = 0, workers = '{}'
         WHERE id = ?",
        &[&queue],
    )?;
    Ok(())
}

pub fn set_planning(tx: &Tx, queue: i64, planning: Planning) -> Result<()> {
    let sql = "UPDATE merge_queues SET planning = ?1 WHERE id = ?2 AND planning != ?1";
    tx.execute(sql, &[&planning, &queue])?;
    Ok(())
}

/// Has the queue planned again in this write. The dispatch of any worker does that.
pub fn request_planning(tx: &Tx, queue: i64) -> Result<()> {
    set_planning(tx, queue, Planning::Changed)?;
    let sql = "SELECT w.id FROM merge_queues q JOIN workers w USING (org) WHERE q.id = ? LIMIT 1";
    if let Some(worker) = tx.maybe_value(sql, &[&queue])? {
        tx.request_dispatch(worker);
    }
    Ok(())
}

pub fn request_planning_for_task(tx: &Tx, task: TaskId) -> Result<()> {
    match find_entry(tx, task)? {
        Some(entry) => request_planning(tx, entry.queue),
        None => Ok(()),
    }
}

pub fn publish_changed(tx: &Tx, project: ProjectId) -> Result<()> {
    let project: Project = tx.get(project)?;
    let event = Event::MergeQueueChanged {
        project: project.name.clone(),
    };
    project.publish(tx, Initiator::System, event);
    Ok(())
}

pub fn delete(tx: &Tx, queue: i64) -> Result<()> {
    tx.execute("DELETE FROM merge_queues WHERE id = ?", &[&queue])?;
    Ok(())
}

/// Counts an arrival, and returns its number.
pub fn next_arrival(tx: &Tx, queue: i64) -> Result<i64> {
    let sql = "UPDATE merge_queues SET arrivals = arrivals + 1 WHERE id = ? RETURNING arrivals";
    tx.value(sql, &[&queue])
}

/// The fields of an entry that follow its task.
#[derive(PartialEq, Eq)]
pub struct Placement {
    pub position: i64,
    pub ancestors: BTreeSet<TaskId>,
    pub is_sandboxed: bool,
    pub is_untrusted: bool,
}

impl Entry {
    /// The tasks whose changes its merge may land.
    pub fn stack(&self) -> impl Iterator<Item = TaskId> {
        self.ancestors.0.iter().copied().chain([self.task])
    }

    pub fn placement(&self) -> Placement {
        Placement {
            position: self.position,
            ancestors: self.ancestors.0.clone(),
            is_sandboxed: self.is_sandboxed,
            is_untrusted: self.is_untrusted,
        }
    }
}

/// Adds a task's entry, or moves the one that it has.
pub fn place_entry(
    tx: &Tx,
    queue: i64,
    task: TaskId,
    arrival: i64,
    placement: &Placement,
) -> Result<()> {
    let entry: i64 = tx.value(
        "INSERT INTO merge_entries
             (queue, task, arrival, queued_at, position, is_sandboxed, is_untrusted)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET position = ?5, is_sandboxed = ?6, is_untrusted = ?7 RETURNING id",
        &[
            &queue,
            &task,
            &arrival,
            &tx.now,
            &placement.position,
            &placement.is_sandboxed,
            &placement.is_untrusted,
        ],
    )?;
    let sql = "DELETE FROM merge_entry_ancestors WHERE entry = ?";
    tx.execute(sql, &[&entry])?;
    for ancestor in &placement.ancestors {
        let sql = "INSERT INTO merge_entry_ancestors (entry, task) VALUES (?, ?)";
        tx.execute(sql, &[&entry, ancestor])?;
    }
    Ok(())
}

pub fn find_position(db: &Db, queue: i64, task: TaskId) -> Result<Option<i64>> {
    let sql = "SELECT position FROM merge_entries WHERE task = ? AND queue = ?";
    db.maybe_value(sql, &[&task, &queue])
}

pub fn set_position(tx: &Tx, entry: i64, position: i64) -> Result<()> {
    let sql = "UPDATE merge_entries SET position = ? WHERE id = ?";
    tx.execute(sql, &[&position, &entry])?;
    Ok(())
}

/// The entries that build on a task.
pub fn list_descendants(db: &Db, task: TaskId) -> Result<Vec<Entry>> {
    db.all(
        "WHERE e.id IN (SELECT entry FROM merge_entry_ancestors WHERE task = ?)",
        &[&task],
    )
}

pub fn list_queues_of_descendants(db: &Db, task: TaskId) -> Result<Vec<Queue>> {
    db.all(
        "WHERE id IN (SELECT e.queue FROM merge_entry_ancestors a
         CROSS JOIN merge_entries e ON e.id = a.entry WHERE a.task = ?)",
        &[&task],
    )
}

pub fn forget_ancestor(tx: &Tx, task: TaskId) -> Result<()> {
    tx.execute("DELETE FROM merge_entry_ancestors WHERE task = ?", &[&task])?;
    Ok(())
}

/// Stores what candidates have shown about an entry.
pub fn save_entry(tx: &Tx, entry: &Entry) -> Result<()> {
    tx.execute(
        "UPDATE merge_entries SET standing = ?, confirmations = ?, failed_on = ?, was_cleared = ?,
         asked_for_host = ? WHERE id = ?",
        &[
            &entry.standing,
            &entry.confirmations,
            &entry.failed_on,
            &entry.was_cleared,
            &entry.asked_for_host,
            &entry.id,
        ],
    )?;
    Ok(())
}

pub fn forget_failures(tx: &Tx, queue: i64) -> Result<()> {
    tx.execute(
        "UPDATE merge_entries SET standing = 'normal', failed_on = NULL
         WHERE queue = ? AND standing = 'implicated'",
        &[&queue],
    )?;
    Ok(())
}

pub fn delete_entry(tx: &Tx, entry: i64) -> Result<()> {
    tx.execute("DELETE FROM merge_entries WHERE id = ?", &[&entry])?;
    Ok(())
}

pub fn find_entry(db: &Db, task: TaskId) -> Result<Option<Entry>> {
    db.find("WHERE e.task = ?", &[&task])
}

/// The members of a candidate that are still in its queue.
pub fn list_remaining(db: &Db, candidate: &Candidate) -> Result<Vec<Entry>> {
    let ids: Vec<i64> = candidate
        .members
        .iter()
        .map(|member| member.entry)
        .collect();
    db.all(
        "WHERE e.id IN (SELECT value FROM json_each(?))",
        &[&Json(ids)],
    )
}

/// The entries at the front of a queue, in order.
pub fn list_front(db: &Db, queue: i64) -> Result<Vec<Entry>> {
    db.all(
        "WHERE e.queue = ? ORDER BY e.position, e.id LIMIT ?",
        &[&queue, &WINDOW],
    )
}

/// The entry that is first, apart from `entry`.
pub fn find_first_other(db: &Db, entry: &Entry) -> Result<Option<Entry>> {
    db.find(
        "WHERE e.queue = ? AND e.id != ? ORDER BY e.position, e.id LIMIT 1",
        &[&entry.queue, &entry.id],
    )
}

pub fn count_entries(db: &Db, queue: i64) -> Result<u32> {
    db.value(
        "SELECT count(*) FROM merge_entries WHERE queue = ?",
        &[&queue],
    )
}

pub fn insert_outcome(
    tx: &Tx,
    queue: i64,
    task: TaskId,
    landing: &Landing,
    outcome: &Outcome,
) -> Result<()> {
    tx.execute(
        "INSERT INTO merge_outcomes (queue, task, landing, outcome) VALUES (?, ?, ?, ?)",
        &[&queue, &task, &Json(landing), &Json(outcome)],
    )?;
    Ok(())
}

/// Removes and returns a queue's oldest outcome.
pub fn take_outcome(tx: &Tx, queue: i64) -> Result<Option<PendingOutcome>> {
    let oldest: Option<PendingOutcome> = tx.find("WHERE queue = ? ORDER BY id", &[&queue])?;
    if let Some(outcome) = &oldest {
        tx.execute("DELETE FROM merge_outcomes WHERE id = ?", &[&outcome.id])?;
    }
    Ok(oldest)
}

pub fn has_outcome(db: &Db, task: TaskId) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM merge_outcomes WHERE task = ?)",
        &[&task],
    )
}
