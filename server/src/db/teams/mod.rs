//! Teams of agents, and each team's queue of tasks that no member has taken yet.

pub mod elastic;

use belay_protocol::api::{InboxItemKind, Order};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId, TaskId, TeamId, WorkerId};
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::db::agents::Agent;
use crate::db::backlogs;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{Cascade, DomainEvent, Initiator};
use crate::store::{Db, Filter, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Team in "teams" {
        id: TeamId,
        org: OrgId,
        name: String,
        creator: ActorId,
        created_at: Time,
    }
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Team>> {
    db.find("WHERE org = ? AND name = ? AND NOT deleted", &[&org, &name])
}

pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Team>> {
    let filter = Filter::with_first(org).and("org = ?1 AND NOT deleted");
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |team: &Team| team.name.clone()),
    )
}

pub fn create(tx: &Tx, team: &Team) -> Result<()> {
    if by_name(tx, team.org, &team.name)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a team named `{}`.", team.name),
        ));
    }
    tx.insert(team)
}

pub fn set_agents(tx: &Tx, initiator: Initiator, team: &Team, agents: &[ActorId]) -> Result<()> {
    tx.execute("DELETE FROM team_agents WHERE team = ?", &[&team.id])?;
    for agent in agents {
        add_agent(tx, team.id, *agent)?;
    }
    publish_change(tx, initiator, team);
    Ok(())
}

pub fn publish_change(tx: &Tx, initiator: Initiator, team: &Team) {
    tx.publish(
        initiator,
        team.org,
        Scope::Org,
        Event::TeamChanged {
            team: team.name.clone(),
        },
    );
}

pub fn add_agent(tx: &Tx, team: TeamId, agent: ActorId) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO team_agents (team, agent) VALUES (?, ?)";
    tx.execute(sql, &[&team, &agent])?;
    Ok(())
}

pub fn remove_agent(tx: &Tx, team: TeamId, agent: ActorId) -> Result<()> {
    let sql = "DELETE FROM team_agents WHERE team = ? AND agent = ?";
    tx.execute(sql, &[&team, &agent])?;
    Ok(())
}

/// Hides a team, frees its name and removes its agents. A cascade then removes it from its tasks.
pub fn delete(tx: &Tx, initiator: Initiator, team: &Team) -> Result<()> {
    let name = format!("{} (deleted, {})", team.name, team.id);
    tx.execute(
        "UPDATE teams SET deleted = TRUE, name = ? WHERE id = ?",
        &[&name, &team.id],
    )?;
    tx.execute("DELETE FROM team_agents WHERE team = ?", &[&team.id])?;
    tx.execute("DELETE FROM elastic_teams WHERE id = ?", &[&team.id])?;
    tx.emit(
        initiator,
        DomainEvent::CascadeRequested(Cascade::RemoveTeam(team.id)),
    );
    tx.publish(
        initiator,
        team.org,
        Scope::Org,
        Event::TeamDeleted {
            team: team.name.clone(),
        },
    );
    Ok(())
}

/// Removes a deleted team that no task names any more.
pub fn purge(tx: &Tx, team: TeamId) -> Result<()> {
    tx.execute("DELETE FROM teams WHERE id = ?", &[&team])?;
    Ok(())
}

/// The workers of a team's agents.
pub fn list_workers(db: &Db, team: TeamId) -> Result<Vec<WorkerId>> {
    db.values(
        "SELECT DISTINCT a.worker FROM team_agents m CROSS JOIN agents a ON a.id = m.agent
         WHERE m.team = ? AND a.worker IS NOT NULL",
        &[&team],
    )
}

/// The workers of a team's agents that have an inbox item about a missing capability.
pub fn list_workers_missing_capabilities(db: &Db, team: TeamId) -> Result<Vec<WorkerId>> {
    db.values(
        "SELECT DISTINCT a.worker FROM team_agents m CROSS JOIN agents a ON a.id = m.agent
         WHERE m.team = ? AND EXISTS (SELECT 1 FROM attention WHERE subject = a.worker AND kind = ?)",
        &[&team, &InboxItemKind::MissingCapability],
    )
}

pub fn list_for_agent(db: &Db, agent: ActorId) -> Result<Vec<TeamId>> {
    db.values("SELECT team FROM team_agents WHERE agent = ?", &[&agent])
}

/// A team's agents, except those that are archived (and so have no worker).
pub fn list_agents(db: &Db, team: TeamId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE worker IS NOT NULL AND id IN (SELECT agent FROM team_agents WHERE team = ?)
         ORDER BY name",
        &[&team],
    )
}

record! {
    /// A queue is made of groups: the tasks with the same project, reviewer, need for a sandbox,
    /// model and effort. The same agents may take every task of a group.
    QueueEntry in "team_queue" {
        task: TaskId,
        team: TeamId,
        project: ProjectId,
        /// The nil id if the task has no reviewer.
        reviewer: ActorId,
        sandboxed: bool,
        /// The task's own model and effort, as one text. Empty if it has neither.
        model_settings: String,
        rank: u8,
    }
}

/// Adds a task that is in no queue. Returns whether it is the only task of its group.
pub fn enqueue(tx: &Tx, entry: &QueueEntry) -> Result<bool> {
    let is_first = tx.value(
        "SELECT NOT EXISTS (SELECT 1 FROM team_queue
         WHERE team = ? AND project = ? AND reviewer = ? AND sandboxed = ? AND model_settings = ?)",
        &[
            &entry.team,
            &entry.project,
            &entry.reviewer,
            &entry.sandboxed,
            &entry.model_settings,
        ],
    )?;
    tx.insert(entry)?;
    Ok(is_first)
}

/// Returns the team whose queue the task was in, if any.
pub fn dequeue(tx: &Tx, task: TaskId) -> Result<Option<TeamId>> {
    let team = tx.maybe_value("SELECT team FROM team_queue WHERE task = ?", &[&task])?;
    if team.is_some() {
        tx.execute("DELETE FROM team_queue WHERE task = ?", &[&task])?;
    }
    Ok(team)
}

/// The most urgent task of each group in a team's queue, with one index search for each.
pub fn list_group_heads(db: &Db, team: TeamId) -> Result<Vec<QueueEntry>> {
    let nil = Uuid::nil();
    let mut heads: Vec<QueueEntry> = Vec::new();
    loop {
        let (project, reviewer, sandboxed, models) = match heads.last() {
            Some(head) => (
                head.project,
                head.reviewer,
                head.sandboxed,
                head.model_settings.clone(),
            ),
            None => (ProjectId(nil), ActorId(nil), false, String::new()),
        };
        // No rank is this high. Without it, SQLite would step through the whole group.
        let head = db.find(
            "WHERE team = ? AND (project, reviewer, sandboxed, model_settings, rank) > (?, ?, ?, ?, ?)
             ORDER BY project, reviewer, sandboxed, model_settings, rank, task",
            &[&team, &project, &reviewer, &sandboxed, &models, &u8::MAX],
        )?;
        match head {
            Some(head) => heads.push(head),
            None => return Ok(heads),
        }
    }
}

pub fn count_queued(db: &Db, team: TeamId) -> Result<u32> {
    backlogs::length(db, team.0)
}

/// A worker's running agents that have no active or queued work, and are in a team with queued
/// tasks.
pub fn list_idle_agents_with_queued_tasks(db: &Db, worker: WorkerId) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT id FROM agents
         WHERE EXISTS (SELECT 1 FROM team_queue) AND worker = ? AND lifecycle = 'running'
         AND EXISTS (SELECT 1 FROM team_agents m JOIN team_queue q ON q.team = m.team
                     WHERE m.agent = agents.id)
         AND NOT EXISTS (SELECT 1 FROM work_items WHERE agent = agents.id AND state = 'active')
         AND NOT EXISTS (SELECT 1 FROM work_items WHERE agent = agents.id AND state = 'queued')",
        &[&worker],
    )
}
