//! Finds tasks that would wait for each other in a cycle.

use std::collections::HashSet;

use belay_protocol::ids::TaskId;

use crate::Result;
use crate::store::Db;

/// The tasks that `?1` may have to wait for directly. That includes their fallbacks, because a
/// fallback replaces a task that fails.
const AWAITED: &str = "WITH RECURSIVE awaited (id, kind) AS (
        SELECT target, kind FROM task_links WHERE task = ?1
        UNION SELECT l.task, 'needs' FROM awaited CROSS JOIN task_links l
        ON l.target = awaited.id AND l.kind = 'fallback' AND l.kind != 'needs'
        WHERE awaited.kind != 'fallback' LIMIT ?2
    ) SELECT id FROM awaited";

/// The tasks that may have to wait for `?1` directly: the reverse of [`AWAITED`].
const WAITING: &str = "WITH RECURSIVE replaced (id) AS (
        SELECT ?1 UNION SELECT l.target FROM replaced CROSS JOIN task_links l
        ON l.task = replaced.id AND l.kind = 'fallback'
    ) SELECT l.task FROM replaced CROSS JOIN task_links l ON l.target = replaced.id
    WHERE l.kind != 'fallback' OR replaced.id = ?1 LIMIT ?2";

/// How many links the first search may follow, for each task that has changed.
const FIRST_LIMIT_PER_TASK: u32 = 128;

enum Search {
    Cycle(Vec<TaskId>),
    NoCycle,
    OverLimit,
}

/// A cycle through one of `changed`, as tasks that each wait for the next, and the last for the first.
///
/// A search can follow the links in either direction. Few tasks wait for a new task, and a task that
/// many wait for usually has a short history. So the directions take turns, with a growing limit.
pub fn find(db: &Db, changed: &[TaskId]) -> Result<Option<Vec<TaskId>>> {
    let mut limit = FIRST_LIMIT_PER_TASK * changed.len().max(1) as u32;
    loop {
        for direction in [WAITING, AWAITED] {
            match search(db, direction, changed, limit)? {
                Search::Cycle(mut cycle) => {
                    if direction == WAITING {
                        cycle.reverse();
                    }
                    return Ok(Some(cycle));
                }
                Search::NoCycle => return Ok(None),
                Search::OverLimit => {}
            }
        }
        limit = limit.saturating_mul(4);
    }
}

/// A depth-first search that visits each task once, and follows fewer than `limit` links.
fn search(db: &Db, direction: &str, roots: &[TaskId], mut limit: u32) -> Result<Search> {
    let mut finished = HashSet::new();
    let mut on_path = HashSet::new();
    let mut path: Vec<TaskId> = Vec::new();
    // The roots, and then for each task on the path, its neighbors that are still to be visited.
    let mut unvisited = vec![roots.to_vec()];
    while let Some(neighbors) = unvisited.last_mut() {
        let Some(task) = neighbors.pop() else {
            unvisited.pop();
            if let Some(task) = path.pop() {
                on_path.remove(&task);
                finished.insert(task);
            }
            continue;
        };
        if finished.contains(&task) {
            continue;
        }
        if !on_path.insert(task) {
            let cycle = path.into_iter().skip_while(|step| *step != task);
            return Ok(Search::Cycle(cycle.collect()));
        }
        let neighbors: Vec<TaskId> = db.values(direction, &[&task, &limit])?;
        limit -= neighbors.len() as u32;
        if limit == 0 {
            return Ok(Search::OverLimit);
        }
        path.push(task);
        unvisited.push(neighbors);
    }
    Ok(Search::NoCycle)
}
