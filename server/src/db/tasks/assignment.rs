//! Writes a task's assignee, team and reviewer. No one may both do a task and review it.

use belay_protocol::api::TaskState;
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, TaskId, TeamId};

use super::lifecycle::TaskTransition;
use super::{Task, apply};
use crate::db::identity::actors;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::Tx;
use crate::{Error, Result};

/// Who holds a task. The default is nobody.
#[derive(Default)]
struct TaskHolder<'a> {
    assignee: Option<ActorId>,
    /// For the public event.
    assignee_name: Option<&'a str>,
    team: Option<TeamId>,
}

/// Publishes the assignee, team and reviewer that a task was created with.
pub(super) fn publish_initial(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let is_assigned = task.assignee.is_some() || task.team.is_some();
    if is_assigned {
        let event = Event::TaskAssigned {
            task: task.key(),
            assignee: actors::maybe_name(tx, task.assignee)?,
        };
        task.publish(tx, initiator, event);
    }
    if task.reviewer.is_some() {
        let event = Event::TaskReviewerChanged {
            task: task.key(),
            reviewer: actors::maybe_name(tx, task.reviewer)?,
        };
        task.publish(tx, initiator, event);
    }
    // The reactions to an assignment do all that the reviewer of a new task needs.
    if is_assigned || task.reviewer.is_some() {
        tx.emit(initiator, DomainEvent::TaskAssigned(task.id));
    }
    Ok(())
}

/// Assigns a task to the actor with this id and name, or to nobody.
pub fn assign(
    tx: &Tx,
    initiator: Initiator,
    id: TaskId,
    assignee: Option<(ActorId, &str)>,
) -> Result<()> {
    let (assignee, assignee_name) = assignee.unzip();
    reassign(
        tx,
        initiator,
        &tx.get(id)?,
        TaskHolder {
            assignee,
            assignee_name,
            team: None,
        },
    )
}

pub fn assign_to_team(tx: &Tx, initiator: Initiator, id: TaskId, team: TeamId) -> Result<()> {
    reassign(
        tx,
        initiator,
        &tx.get(id)?,
        TaskHolder {
            team: Some(team),
            ..TaskHolder::default()
        },
    )
}

/// Removes a task's assignee. A team's task returns to the team queue.
pub fn unassign(tx: &Tx, initiator: Initiator, id: TaskId) -> Result<()> {
    let task: Task = tx.get(id)?;
    reassign(
        tx,
        initiator,
        &task,
        TaskHolder {
            team: task.team,
            ..TaskHolder::default()
        },
    )
}

/// Assigns a team's task to one of the team's agents, without resetting its attempts.
pub fn claim_for_agent(
    tx: &Tx,
    initiator: Initiator,
    id: TaskId,
    agent: ActorId,
    name: &str,
) -> Result<()> {
    let task: Task = tx.get(id)?;
    set_holder(
        tx,
        initiator,
        &task,
        TaskHolder {
            assignee: Some(agent),
            assignee_name: Some(name),
            team: task.team,
        },
    )
}

/// Removes a deleted team from a task. A task that an agent has claimed stays with that agent.
pub fn remove_team(tx: &Tx, initiator: Initiator, id: TaskId, team: TeamId) -> Result<()> {
    let task: Task = tx.get(id)?;
    if task.team != Some(team) {
        return Ok(());
    }
    if task.assignee.is_none() && task.state == TaskState::Open {
        return set_holder(tx, initiator, &task, TaskHolder::default());
    }
    tx.execute("UPDATE tasks SET team = NULL WHERE id = ?", &[&id])?;
    Ok(())
}

fn reassign(tx: &Tx, initiator: Initiator, task: &Task, holder: TaskHolder) -> Result<()> {
    let unchanged =
        holder.assignee == task.assignee && (holder.assignee.is_some() || holder.team == task.team);
    if unchanged && matches!(task.state, TaskState::Open | TaskState::Running) {
        return Ok(());
    }
    set_holder(tx, initiator, task, holder)?;
    apply(tx, initiator, task.id, TaskTransition::Reassign, None)?;
    Ok(())
}

fn set_holder(tx: &Tx, initiator: Initiator, task: &Task, holder: TaskHolder) -> Result<()> {
    forbid_self_review(task, holder.assignee, task.reviewer)?;
    tx.execute(
        "UPDATE tasks SET assignee = ?, team = ?, chain_held = FALSE WHERE id = ?",
        &[&holder.assignee, &holder.team, &task.id],
    )?;
    let assignee = holder.assignee_name.map(str::to_owned);
    task.publish(
        tx,
        initiator,
        Event::TaskAssigned {
            task: task.key(),
            assignee,
        },
    );
    tx.emit(initiator, DomainEvent::TaskAssigned(task.id));
    Ok(())
}

/// Makes the actor with this id and name the reviewer, or removes the reviewer.
pub fn set_reviewer(
    tx: &Tx,
    initiator: Initiator,
    id: TaskId,
    reviewer: Option<(ActorId, &str)>,
) -> Result<()> {
    let task: Task = tx.get(id)?;
    let (reviewer, name) = reviewer.unzip();
    if reviewer == task.reviewer {
        return Ok(());
    }
    forbid_self_review(&task, task.completer.or(task.assignee), reviewer)?;
    tx.execute(
        "UPDATE tasks SET reviewer = ?, updated_at = ? WHERE id = ?",
        &[&reviewer, &tx.now, &id],
    )?;
    task.publish(
        tx,
        initiator,
        Event::TaskReviewerChanged {
            task: task.key(),
            reviewer: name.map(str::to_owned),
        },
    );
    tx.emit(initiator, DomainEvent::TaskReviewerChanged(task.id));
    Ok(())
}

pub(super) fn forbid_self_review(
    task: &Task,
    author: Option<ActorId>,
    reviewer: Option<ActorId>,
) -> Result<()> {
    if author.is_some() && author == reviewer {
        return Err(Error::new(
            Code::SelfVerification,
            format!(
                "Whoever works on {} cannot also review it. Choose someone else.",
                task.key()
            ),
        ));
    }
    Ok(())
}
