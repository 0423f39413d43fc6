//! Whether a team has anyone who could take a task.

use belay_protocol::ids::TeamId;

use crate::Result;
use crate::db::tasks::Task;
use crate::store::Db;

/// Whether the team has an agent, busy or not, that can see the task and does not review it.
pub fn exist(db: &Db, team: TeamId, task: &Task) -> Result<bool> {
    db.value(
        "SELECT EXISTS (
             SELECT 1 FROM team_agents m JOIN agents a ON a.id = m.agent JOIN projects p ON p.id = ?2
             WHERE m.team = ?1 AND a.worker IS NOT NULL AND a.id IS NOT ?3
               AND (NOT p.private OR EXISTS (SELECT 1 FROM project_members WHERE project = p.id AND actor = a.id))
         )",
        &[&team, &task.project, &task.reviewer],
    )
}
