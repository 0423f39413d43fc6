//! What must hold after every step. To name a reason is not enough: the reason must be true, and must lead to a
//! process, a timer, another task, a person's own choice or an attention item.

use std::collections::HashSet;

use belay_protocol::api::{Lifecycle, TaskState, Waiting, WaitingReason};
use belay_protocol::ids::{ActorId, TaskId};

use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams;
use crate::services::scheduler::waiting;
use crate::services::{admission, task_graph};
use crate::store::Db;

pub fn broken(db: &Db) -> Result<Vec<String>> {
    let mut broken = Vec::new();
    for (sql, what) in [
        (
            "SELECT 1 FROM work_items WHERE state = 'active' GROUP BY agent HAVING count(*) > 1",
            "an agent has two active items",
        ),
        ("SELECT 1 FROM tasks WHERE state = 'verified' AND verifier IS completer", "a completer has verified"),
        (
            "SELECT 1 FROM work_items i WHERE (state = 'active')
             != EXISTS (SELECT 1 FROM runs WHERE item = i.id AND state != 'ended')",
            "an item and its run disagree",
        ),
        (
            "SELECT 1 FROM runs WHERE state = 'working' AND task IS NOT NULL GROUP BY task HAVING count(*) > 1",
            "two runs work on one task",
        ),
        (
            "SELECT 1 FROM workers w WHERE slots < (SELECT count(*) FROM runs WHERE worker = w.id AND state != 'ended')",
            "a worker has more runs than slots",
        ),
    ] {
        broken.extend(db.value::<bool>(&format!("SELECT EXISTS ({sql})"), &[])?.then(|| what.to_owned()));
    }
    for task in db.all::<Task>("WHERE state != 'canceled'", &[])?.iter().filter(|task| !task.is_done()) {
        let why = waiting::of_task(db, task.creator, task)?;
        if !is_accounted_for(db, task, why.as_ref())? {
            broken.push(format!("{} is {} and stalls, saying {why:?}", task.key(), task.state));
        }
    }
    Ok(broken)
}

fn is_accounted_for(db: &Db, task: &Task, why: Option<&Waiting>) -> Result<bool> {
    use WaitingReason::*;
    let exists = |sql: &str| {
        db.value::<bool>(&format!("SELECT EXISTS (SELECT 1 FROM {sql}) FROM tasks t WHERE id = ?"), &[&task.id])
    };
    let raised = |kinds: &str| exists(&format!("attention WHERE kind IN ({kinds})"));
    let raised_here =
        |kinds: &str| exists(&format!("attention WHERE kind IN ({kinds}) AND conversation = t.conversation"));
    let timer = |name: &str| exists(&format!("timers WHERE timer LIKE '%{name}%'"));
    let moving = || {
        Ok::<_, crate::Error>(
            exists("runs WHERE task = t.id AND state != 'ended'")?
                || exists("jobs WHERE task = t.id AND state != 'queued'")?,
        )
    };
    let who = if task.state == TaskState::Completed { task.reviewer } else { task.assignee };
    let agent = who.map(|who| agents::find(db, who)).transpose()?.flatten();
    let lifecycle = agent.as_ref().map(|agent| agent.lifecycle);

    let Some(why) = why else { return moving() };
    Ok(match why.reason {
        NoAssignee => task.assignee.is_none() && task.team.is_none(),
        AwaitingPerson => agent.is_none(),
        AwaitingReview => moving()? || raised_here("'review', 'failed_review'")?,
        Blocked => raised_here("'blocked_task'")? || task_graph::stand_in(db, task.id)?.id != task.id,
        AwaitingAnswer | AwaitingApproval => raised_here("'question', 'approval'")?,
        Needs | Standby | AwaitingTasks => leads_somewhere(db, task)?,
        Retry => timer("release")? || timer("job")?,
        AccountLimited | LoginRequired => {
            timer("provider_pause")? || raised("'login', 'provider_limit'")? || exists("runs WHERE state != 'ended'")?
        }
        ChainSpent => raised("'spent_chain'")?,
        Paused => raised("'paused'")?,
        AgentFailed => raised("'failed_agent'")?,
        AgentStopped => matches!(lifecycle, Some(Lifecycle::Stopped | Lifecycle::Stopping)),
        AgentStarting => exists("commands")?,
        WorkerDraining => exists("workers WHERE draining")?,
        WorkerOffline => {
            raised("'lost_worker', 'failed_agent'")?
                || timer("watch")?
                || matches!(lifecycle, Some(Lifecycle::Stopped | Lifecycle::Stopping))
        }
        Behind | NoFreeSlot | PreviousRun => {
            exists("runs WHERE state != 'ended'")? || exists("jobs WHERE state != 'queued'")?
        }
        NoFreeAgent => exists("team_queue WHERE task = t.id")? && !a_teammate_is_free(db, task)?,
        // Nothing here brings the other reasons about.
        _ => false,
    })
}

/// Following what each task waits for ends at an unfinished task that waits for something else, or at a canceled one.
fn leads_somewhere(db: &Db, start: &Task) -> Result<bool> {
    let (mut seen, mut task) = (HashSet::<TaskId>::new(), start.clone());
    while seen.insert(task.id) {
        use WaitingReason::{AwaitingTasks, Needs, Standby};
        match waiting::of_task(db, task.creator, &task)? {
            Some(Waiting { reason: Needs | Standby | AwaitingTasks, on, .. }) => {
                let Some(next) = tasks::by_key(db, task.org, &on.unwrap_or_default())? else { return Ok(false) };
                task = next;
            }
            _ => return Ok(!task.is_done()),
        }
    }
    Ok(false)
}

fn a_teammate_is_free(db: &Db, task: &Task) -> Result<bool> {
    let is_free = |agent: &Agent, reviewer: Option<ActorId>| -> Result<bool> {
        let idle = work_items::first_queued(db, agent.id)?.is_none();
        Ok(idle && reviewer != Some(agent.id) && admission::closed(db, agent.id, agent, None)?.is_none())
    };
    let members = task.team.map(|team| teams::agents(db, team)).transpose()?.unwrap_or_default();
    members.iter().try_fold(false, |any, agent| Ok(any || is_free(agent, task.reviewer)?))
}
