//! The records that each [`Cascade`] visits. Finding the next one is one search in an index.

use belay_protocol::api::TaskState;
use rusqlite::ToSql;
use uuid::Uuid;

use crate::Result;
use crate::domain_events::Cascade;
use crate::store::{Db, Params};

/// The id of the record that comes after `after`, or of the first record.
///
/// Most cascades go from the oldest record to the newest. Those that must spare the records that are
/// added meanwhile go the other way.
pub fn find_next(db: &Db, cascade: Cascade, after: Option<Uuid>) -> Result<Option<Uuid>> {
    use Cascade::*;
    let oldest_first =
        |sql: &str, params: Params| search(db, sql, after.unwrap_or(Uuid::nil()), params);
    let newest_first =
        |sql: &str, params: Params| search(db, sql, after.unwrap_or(Uuid::max()), params);
    match &cascade {
        UpdateWaiters(task) => oldest_first(
            "SELECT task FROM task_links WHERE target = ?2 AND task > ?1 ORDER BY task",
            &[task],
        ),
        CancelSubtasks(parent) => oldest_first(
            "SELECT target FROM task_links WHERE task = ?2 AND kind = 'parent' AND target > ?1
             ORDER BY target",
            &[parent],
        ),
        ReleaseNonMembers(project) => oldest_first(
            "SELECT id FROM actors WHERE org = (SELECT org FROM projects WHERE id = ?2) AND id > ?1
             ORDER BY id",
            &[project],
        ),
        ReleaseTasks(actor) => oldest_first(
            "SELECT min(project) FROM (
                 SELECT min(project) AS project FROM tasks INDEXED BY tasks_needing_assignee
                 WHERE assignee = ?2 AND project > ?1
                 AND state NOT IN ('completed', 'verified', 'canceled')
                 UNION ALL SELECT min(project) FROM tasks INDEXED BY tasks_needing_reviewer
                 WHERE reviewer = ?2 AND project > ?1 AND state NOT IN ('verified', 'canceled'))",
            &[actor],
        ),
        ReleaseTasksInProject(actor, project) => oldest_first(
            "SELECT min(id) FROM (
                 SELECT min(id) AS id FROM tasks INDEXED BY tasks_needing_assignee
                 WHERE assignee = ?2 AND project = ?3 AND id > ?1
                 AND state NOT IN ('completed', 'verified', 'canceled')
                 UNION ALL SELECT min(id) FROM tasks INDEXED BY tasks_needing_reviewer
                 WHERE reviewer = ?2 AND project = ?3 AND id > ?1
                 AND state NOT IN ('verified', 'canceled'))",
            &[actor, project],
        ),
        ReleaseTurns(agent) => oldest_first(
            "SELECT id FROM work_items INDEXED BY work_items_without_task WHERE agent = ?2 AND id > ?1
             AND task IS NULL AND state IN ('queued', 'waiting_input') ORDER BY id",
            &[agent],
        ),
        ReleaseInputs(agent) => oldest_first(
            "SELECT conversation FROM inputs WHERE agent = ?2 AND conversation > ?1
             AND state IN ('held', 'queued', 'delivered') ORDER BY conversation",
            &[agent],
        ),
        DropInputs(agent, conversation) => newest_first(
            "SELECT id FROM inputs WHERE agent = ?2 AND conversation = ?3 AND id < ?1
             AND state IN ('held', 'queued', 'delivered') ORDER BY id DESC",
            &[agent, conversation],
        ),
        DropUnsentInputs(agent, conversation) => newest_first(
            "SELECT id FROM inputs WHERE agent = ?2 AND conversation = ?3 AND id < ?1
             AND state IN ('queued', 'delivered') AND run IS NULL ORDER BY id DESC",
            &[agent, conversation],
        ),
        RemoveTeam(team) => oldest_first(
            "SELECT id FROM tasks WHERE team = ?2 AND id > ?1 ORDER BY id",
            &[team],
        ),
        ReleaseHeldTasks(budget, _) => oldest_first(
            "SELECT id FROM tasks WHERE chain = ?2 AND chain_held AND id > ?1 ORDER BY id",
            &[budget],
        ),
        ReleaseHeldInputs(budget, _) => oldest_first(
            "SELECT id FROM inputs WHERE chain = ?2 AND state = 'held' AND id > ?1 ORDER BY id",
            &[budget],
        ),
        CloseReadMentions(person, conversation) => oldest_first(
            "SELECT id FROM attention WHERE person = ?2 AND conversation = ?3 AND kind = 'mention'
             AND id > ?1 ORDER BY id",
            &[person, conversation],
        ),
        StopRuns(org) => newest_first(
            "SELECT id FROM runs WHERE org = ?2 AND state = 'working' AND id < ?1 ORDER BY id DESC",
            &[org],
        ),
        CheckAgentBudgets(org) => oldest_first(
            "SELECT id FROM actors WHERE org = ?2 AND kind = 'agent' AND id > ?1 ORDER BY id",
            &[org],
        ),
        CheckTaskBudgets(org, TaskState::Completed) => oldest_first(
            "SELECT id FROM tasks INDEXED BY tasks_in_review WHERE org = ?2 AND id > ?1
             AND state = 'completed' AND (reviewer IS NOT NULL OR landing IS NOT NULL) ORDER BY id",
            &[org],
        ),
        CheckTaskBudgets(org, state) => oldest_first(
            "SELECT id FROM tasks INDEXED BY tasks_by_state WHERE org = ?2 AND state = ?3
             AND number > coalesce((SELECT number FROM tasks WHERE id = ?1), 0) ORDER BY number",
            &[org, state],
        ),
        DeleteFolders(project) => oldest_first(
            "SELECT id FROM jobs WHERE project = ?2 AND kind = 'clean' AND id > ?1 ORDER BY id",
            &[project],
        ),
    }
}

/// The first value that a query gives. It names `position` as `?1`, and `params` from `?2` on.
fn search(db: &Db, sql: &str, position: Uuid, params: Params) -> Result<Option<Uuid>> {
    let position: &dyn ToSql = position.as_bytes();
    let found = db.maybe_value::<Option<[u8; 16]>>(sql, &[&[position], params].concat())?;
    Ok(found.flatten().map(Uuid::from_bytes))
}
