//! The agents of a team that could take a task.

use belay_protocol::ids::{ActorId, TeamId};

use crate::Result;
use crate::db::tasks::Task;
use crate::store::Db;

/// The team's agents, busy or not, that can see the task and do not review it.
pub fn list(db: &Db, team: TeamId, task: &Task) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT a.id FROM team_agents m JOIN agents a ON a.id = m.agent JOIN projects p ON p.id = ?2
         WHERE m.team = ?1 AND a.worker IS NOT NULL AND a.id IS NOT ?3
           AND (NOT p.private OR EXISTS (SELECT 1 FROM project_members WHERE project = p.id AND actor = a.id))",
        &[&team, &task.project, &task.reviewer],
    )
}
