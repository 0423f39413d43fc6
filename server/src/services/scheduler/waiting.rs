//! Why unfinished work is not moving. It is derived here, and stored nowhere.

use belay_protocol::api::{TaskState, Waiting, WaitingReason, WorkState};
use belay_protocol::ids::ActorId;

use super::team_queue;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::{self, Approval};
use crate::db::conversations::questions;
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::runs;
use crate::db::runs::waits;
use crate::db::runs::work_items::{self, Item};
use crate::db::tasks::Task;
use crate::services::automation::reminders;
use crate::services::wait_reason::{self, first_line, waiting};
use crate::services::{admission, jobs, task_graph};
use crate::store::Db;

pub fn of_task(db: &Db, viewer: ActorId, task: &Task) -> Result<Option<Waiting>> {
    use WaitingReason::*;
    let (who, reason, verb) = match task.state {
        TaskState::Canceled => return Ok(None),
        _ if task.is_done() => return Ok(None),
        TaskState::Checking | TaskState::Verified => return jobs::waiting_of(db, task),
        TaskState::Completed if task.reviewer.is_none() => {
            return Ok(waiting(AwaitingReview, None, "It is merged once someone verifies it.".to_owned()));
        }
        TaskState::Blocked => return Ok(waiting(Blocked, None, format!("Blocked: {}", first_line(&task.reason)))),
        TaskState::Completed => (task.reviewer, AwaitingReview, "review"),
        TaskState::Open | TaskState::Running => (task.assignee, AwaitingPerson, "do"),
    };
    let who = match (task_graph::holdback(db, task)?, who, task.team) {
        (Some(held), ..) => return Ok(Some(held)),
        (None, Some(who), _) => who,
        (None, None, Some(team)) => return team_queue::waiting_for(db, team),
        (None, None, None) => return Ok(waiting(NoAssignee, None, "Nobody is assigned to it.".to_owned())),
    };

    // The newest item is the one that counts. An older one is only waiting for its run to exit.
    let items = work_items::unfinished_in(db, task.conversation)?;
    let item = items.iter().rev().find(|item| item.agent == who && item.task.is_some());
    match item.map(|item| of_item(db, viewer, item)).transpose()? {
        Some(why) if why.is_some() || task.state != TaskState::Completed => Ok(why),
        _ => {
            let name = actors::name(db, who)?;
            Ok(waiting(reason, Some(&name), format!("It waits for {name} to {verb} it.")))
        }
    }
}

pub fn of_item(db: &Db, viewer: ActorId, item: &Item) -> Result<Option<Waiting>> {
    let agent: Agent = db.get(item.agent)?;
    match item.state {
        WorkState::Active => active(db, &agent),
        WorkState::WaitingInput => parked(db, viewer, item),
        WorkState::Queued => admission::closed(db, viewer, &agent, Some(item)),
        _ => Ok(None),
    }
}

/// What holds up the run that an agent has, if anything does.
pub fn active(db: &Db, agent: &Agent) -> Result<Option<Waiting>> {
    let run = runs::live_of(db, agent.id)?;
    let asked = run.map(|run| approvals::pending_of(db, run.id)).transpose()?.unwrap_or_default();
    Ok(match asked.first() {
        Some(Approval { question: Some(_), .. }) => awaiting_answer(),
        Some(Approval { tool, .. }) => waiting(
            WaitingReason::AwaitingApproval,
            None,
            format!("It waits for a person to approve its use of {tool}."),
        ),
        None => admission::worker_of(db, agent)?.as_ref().and_then(wait_reason::offline),
    })
}

fn awaiting_answer() -> Option<Waiting> {
    waiting(WaitingReason::AwaitingAnswer, None, "It waits for the answer to a question.".to_owned())
}

fn parked(db: &Db, viewer: ActorId, item: &Item) -> Result<Option<Waiting>> {
    if !questions::open_of(db, item.id)?.is_empty() {
        return Ok(awaiting_answer());
    }
    if let Some(reminder) = reminders::waiting_of(db, item)? {
        return Ok(Some(reminder));
    }
    let mut keys = Vec::new();
    for task in waits::of(db, item.id)? {
        let task = task_graph::stand_in(db, task)?;
        if !task.is_done() && visibility::can_see_project(db, viewer, task.project)? {
            keys.push(task.key());
        }
    }
    let which = if keys.is_empty() { "other tasks".to_owned() } else { keys.join(", ") };
    Ok(waiting(WaitingReason::AwaitingTasks, keys.first().map(String::as_str), format!("It waits for {which}.")))
}
