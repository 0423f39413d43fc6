//! The agents of an elastic team, and what each has yet to finish.

use belay_protocol::api::Lifecycle;
use belay_protocol::ids::{ActorId, TeamId, WorkerId};

use crate::Result;
use crate::store::Db;

pub struct Member {
    pub id: ActorId,
    pub name: String,
    pub owner: ActorId,
    pub worker: WorkerId,
    pub lifecycle: Lifecycle,
    pub version: i64,
    /// It takes no more of the team's tasks.
    pub is_leaving: bool,
    pub workload: Workload,
}

/// From least to most. Each agent has the greatest that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Workload {
    Free,
    /// A task may come to it: one that it is to review, or its own from a review or a merge.
    Expected,
    /// It has queued, parked or blocked work, whose folder may be on its worker.
    Unfinished,
    /// Its worker is checking and publishing its result.
    Checking,
    Running,
}

/// Oldest first, without those that are archived.
pub fn list(db: &Db, team: TeamId) -> Result<Vec<Member>> {
    const WORKLOADS: [Workload; 5] = [
        Workload::Free,
        Workload::Expected,
        Workload::Unfinished,
        Workload::Checking,
        Workload::Running,
    ];
    db.rows(
        "SELECT a.id, a.name, a.owner, a.worker, a.lifecycle, a.team_version,
           NOT EXISTS (SELECT 1 FROM team_agents WHERE team = ?1 AND agent = a.id),
           CASE WHEN EXISTS (SELECT 1 FROM runs WHERE agent = a.id AND state != 'ended') THEN 4
           WHEN EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_by_assignee
                        WHERE assignee = a.id AND state = 'checking') THEN 3
           WHEN EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'queued')
             OR EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'waiting_input')
             OR EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_needing_assignee WHERE assignee = a.id
                        AND state NOT IN ('completed', 'verified', 'canceled')) THEN 2
           WHEN EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_needing_reviewer WHERE reviewer = a.id
                        AND state NOT IN ('verified', 'canceled'))
             OR EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_not_yet_accepted WHERE assignee = a.id
                        AND state IN ('completed', 'verified')
                        AND ((state = 'completed' AND reviewer IS NOT NULL)
                             OR landing NOT IN ('unmerged', 'merged'))) THEN 1
           ELSE 0 END
         FROM agents a WHERE a.team = ?1 AND a.worker IS NOT NULL ORDER BY a.id",
        &[&team],
        |row| {
            Ok(Member {
                id: row.get(0)?,
                name: row.get(1)?,
                owner: row.get(2)?,
                worker: row.get(3)?,
                lifecycle: row.get(4)?,
                version: row.get(5)?,
                is_leaving: row.get(6)?,
                workload: WORKLOADS[usize::from(row.get::<_, u8>(7)?)],
            })
        },
    )
}
