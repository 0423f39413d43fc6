//! What must hold after every step. Above all, a waiting task must give a reason that is true, and
//! that leads to a process, a timer, another task, a person's own choice or an inbox item.

use std::collections::HashSet;

use belay_protocol::api::{Lifecycle, TaskState, Waiting, WaitingReason};

use crate::Result;
use crate::db::agents;
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams;
use crate::services::scheduler::waiting;
use crate::services::{admission, task_graph};
use crate::store::Db;

/// Queries that must return no rows, each with what a row would mean.
const FORBIDDEN_ROWS: &[(&str, &str)] = &[
    (
        "SELECT 1 FROM work_items WHERE state = 'active' GROUP BY agent HAVING count(*) > 1",
        "an agent has two active work items",
    ),
    (
        "SELECT 1 FROM tasks WHERE state = 'verified' AND verifier IS completer",
        "a task was verified by its completer",
    ),
    (
        "SELECT 1 FROM work_items i WHERE (state = 'active')
         != EXISTS (SELECT 1 FROM runs WHERE item = i.id AND state != 'ended')",
        "a work item and its run disagree",
    ),
    (
        "SELECT 1 FROM runs WHERE state = 'working' AND task IS NOT NULL
         GROUP BY task HAVING count(*) > 1",
        "two runs work on one task",
    ),
    (
        "SELECT 1 FROM workers w
         WHERE slots < (SELECT count(*) FROM runs WHERE worker = w.id AND state != 'ended')",
        "a worker has more runs than slots",
    ),
];

pub fn find_violations(db: &Db) -> Result<Vec<String>> {
    let mut violations = Vec::new();
    for (sql, violation) in FORBIDDEN_ROWS {
        if db.value::<bool>(&format!("SELECT EXISTS ({sql})"), &[])? {
            violations.push((*violation).to_owned());
        }
    }
    for task in db
        .all::<Task>("WHERE state != 'canceled'", &[])?
        .iter()
        .filter(|task| !task.is_done())
    {
        let waiting = waiting::for_task(db, task.creator, task)?;
        if !is_accounted_for(db, task, waiting.as_ref())? {
            violations.push(format!(
                "{} is {} and has stalled, with the reason {waiting:?}",
                task.key(),
                task.state
            ));
        }
    }
    Ok(violations)
}

fn is_accounted_for(db: &Db, task: &Task, waiting: Option<&Waiting>) -> Result<bool> {
    use WaitingReason::*;
    let exists = |sql: &str| {
        db.value::<bool>(
            &format!("SELECT EXISTS (SELECT 1 FROM {sql}) FROM tasks t WHERE id = ?"),
            &[&task.id],
        )
    };
    let in_inbox = |kinds: &str| exists(&format!("attention WHERE kind IN ({kinds})"));
    let in_inbox_for_task = |kinds: &str| {
        exists(&format!(
            "attention WHERE kind IN ({kinds}) AND conversation = t.conversation"
        ))
    };
    let has_timer = |name: &str| exists(&format!("timers WHERE timer LIKE '%{name}%'"));
    let has_process = || {
        Ok::<_, crate::Error>(
            exists("runs WHERE task = t.id AND state != 'ended'")?
                || exists("jobs WHERE task = t.id AND state != 'queued'")?,
        )
    };
    let responsible = if task.state == TaskState::Completed {
        task.reviewer
    } else {
        task.assignee
    };
    let agent = responsible
        .map(|actor| agents::find(db, actor))
        .transpose()?
        .flatten();
    let lifecycle = agent.as_ref().map(|agent| agent.lifecycle);

    let Some(waiting) = waiting else {
        return has_process();
    };
    Ok(match waiting.reason {
        NoAssignee => task.assignee.is_none() && task.team.is_none(),
        AwaitingPerson => agent.is_none(),
        AwaitingReview => has_process()? || in_inbox_for_task("'review', 'failed_review'")?,
        Blocked => {
            in_inbox_for_task("'blocked_task'")?
                || task_graph::effective_task(db, task.id)?.id != task.id
        }
        AwaitingAnswer | AwaitingApproval => in_inbox_for_task("'question', 'approval'")?,
        AwaitingDependency | FallbackNotNeeded | AwaitingTasks => wait_has_root_cause(db, task)?,
        Retry => has_timer("release")? || has_timer("job")?,
        AccountLimited | LoginRequired => {
            has_timer("provider_pause")?
                || in_inbox("'login', 'provider_limit'")?
                || exists("runs WHERE state != 'ended'")?
        }
        WakeBudgetExhausted => in_inbox("'spent_chain'")?,
        Paused => in_inbox("'paused'")?,
        AgentFailed => in_inbox("'failed_agent'")?,
        AgentStopped => matches!(lifecycle, Some(Lifecycle::Stopped | Lifecycle::Stopping)),
        AgentStarting => exists("commands")?,
        WorkerDraining => exists("workers WHERE draining")?,
        WorkerOffline => {
            in_inbox("'lost_worker', 'failed_agent'")?
                || has_timer("watch")?
                || matches!(lifecycle, Some(Lifecycle::Stopped | Lifecycle::Stopping))
        }
        QueuedBehind | NoFreeSlot | PreviousRun => {
            exists("runs WHERE state != 'ended'")? || exists("jobs WHERE state != 'queued'")?
        }
        NoFreeAgent => exists("team_queue WHERE task = t.id")? && !team_has_free_agent(db, task)?,
        // No step of the simulation causes the other reasons.
        _ => false,
    })
}

/// Whether following what each task waits for ends at a canceled task, or at an unfinished task
/// that waits for something other than a task.
fn wait_has_root_cause(db: &Db, start: &Task) -> Result<bool> {
    let mut seen = HashSet::new();
    let mut task = start.clone();
    while seen.insert(task.id) {
        use WaitingReason::{AwaitingDependency, AwaitingTasks, FallbackNotNeeded};
        match waiting::for_task(db, task.creator, &task)? {
            Some(Waiting {
                reason: AwaitingDependency | FallbackNotNeeded | AwaitingTasks,
                on,
                ..
            }) => {
                let Some(next) = tasks::by_key(db, task.org, &on.unwrap_or_default())? else {
                    return Ok(false);
                };
                task = next;
            }
            _ => return Ok(!task.is_done()),
        }
    }
    Ok(false)
}

fn team_has_free_agent(db: &Db, task: &Task) -> Result<bool> {
    let Some(team) = task.team else {
        return Ok(false);
    };
    for agent in teams::list_agents(db, team)? {
        let idle = work_items::first_queued(db, agent.id)?.is_none();
        if idle
            && task.reviewer != Some(agent.id)
            && admission::blocked_reason(db, agent.id, &agent, None)?.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
