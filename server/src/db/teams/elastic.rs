//! What an elastic team should be: its size and the settings of its agents.

use belay_protocol::api::{ConfigValues, Effort, McpServers, Permission};
use belay_protocol::ids::{ActorId, OrgId, SkillId, TeamId};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::{Db, Json, Tx, record};

record! {
    ElasticTeam in "elastic_teams" {
        id: TeamId,
        org: OrgId,
        /// The owner of the agents, which run on this person's workers and with their secrets.
        owner: ActorId,
        role: String,
        size: u32,
        /// Overrides the role's.
        runtime: Option<String>,
        worker_labels: Json<Vec<String>>,
        failover_seconds: Option<u32>,
        shared: bool,
        shared_with: Json<Vec<ActorId>>,
        env: Json<ConfigValues>,
        /// Increases with each change to the agents' settings.
        version: i64,
        /// The number in the name of the next agent.
        next_number: u32,
        /// Whoever has changed the role since `template` was copied. Never the owner.
        role_editor: Option<ActorId>,
        template: Json<Template>,
    }
}

/// The role as the team's owner last accepted it. It is stored as JSON, so a new field needs a
/// default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    pub runtime: String,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub permission: Permission,
    pub instructions: String,
    pub mcp_servers: McpServers,
    /// Some may have been deleted since.
    pub skills: Vec<SkillId>,
}

/// `None` for a team that is not elastic, or has been deleted.
pub fn find(db: &Db, team: TeamId) -> Result<Option<ElasticTeam>> {
    db.find("WHERE id = ?", &[&team])
}

pub fn list_ids(db: &Db, org: OrgId) -> Result<Vec<TeamId>> {
    db.values("SELECT id FROM elastic_teams WHERE org = ?", &[&org])
}

pub fn list_with_role(db: &Db, org: OrgId, role: &str) -> Result<Vec<ElasticTeam>> {
    db.all("WHERE org = ? AND role = ? ORDER BY id", &[&org, &role])
}

pub fn list_for_owner(db: &Db, org: OrgId, owner: ActorId) -> Result<Vec<ElasticTeam>> {
    db.all("WHERE org = ? AND owner = ? ORDER BY id", &[&org, &owner])
}

pub fn save(tx: &Tx, team: &ElasticTeam) -> Result<()> {
    let updated = tx.execute(
        "UPDATE elastic_teams SET owner = ?, role = ?, size = ?, runtime = ?, worker_labels = ?,
         failover_seconds = ?, shared = ?, shared_with = ?, env = ?, version = ?, role_editor = ?,
         template = ? WHERE id = ?",
        &[
            &team.owner,
            &team.role,
            &team.size,
            &team.runtime,
            &team.worker_labels,
            &team.failover_seconds,
            &team.shared,
            &team.shared_with,
            &team.env,
            &team.version,
            &team.role_editor,
            &team.template,
            &team.id,
        ],
    )?;
    if updated == 0 {
        tx.insert(team)?;
    }
    Ok(())
}

/// Returns a number that none of the team's agents has had.
pub fn take_number(tx: &Tx, team: TeamId) -> Result<u32> {
    let number = tx.value(
        "SELECT next_number FROM elastic_teams WHERE id = ?",
        &[&team],
    )?;
    let sql = "UPDATE elastic_teams SET next_number = next_number + 1 WHERE id = ?";
    tx.execute(sql, &[&team])?;
    Ok(number)
}
