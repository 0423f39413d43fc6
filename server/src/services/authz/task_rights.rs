//! Who may do what to a task that they can see. The handlers, the inbox and a task's `actions`
//! field all ask [`authorize`]. A test compares it with the table in `docs/guides/identity.md`.

use belay_protocol::api::{Lifecycle, MergeState, TaskAction, TaskState};
use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;

use super::access;
use super::caller::Caller;
use crate::db::agents::{self, Agent};
use crate::db::identity::actors::Actor;
use crate::db::runs::Run;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{PlanFirst, Task};
use crate::store::Db;
use crate::{Error, Result};

/// The transition that an action applies, if any.
pub fn transition_for(action: TaskAction) -> Option<TaskTransition> {
    Some(match action {
        TaskAction::Edit | TaskAction::Revert => return None,
        TaskAction::Assign => TaskTransition::Reassign,
        TaskAction::Complete => TaskTransition::Complete,
        TaskAction::Verify => TaskTransition::Verify,
        TaskAction::Reject => TaskTransition::Reject,
        TaskAction::Block => TaskTransition::Block,
        TaskAction::Unblock => TaskTransition::Unblock,
        TaskAction::Cancel => TaskTransition::Cancel,
        TaskAction::Reopen => TaskTransition::Reopen,
        TaskAction::Merge => TaskTransition::Merge,
    })
}

/// Whether the task's state allows the action, whoever the caller is.
pub fn is_possible(task: &Task, action: TaskAction) -> bool {
    if action == TaskAction::Revert {
        return task.merge_state == Some(MergeState::Merged);
    }
    transition_for(action).is_none_or(|transition| task.can(transition))
}

/// How a caller is related to a task.
#[derive(Clone, Copy)]
enum Relation {
    Anyone,
    /// May direct the agents that do the task. If no agent does, that is everyone.
    Director,
    Admin,
    Creator,
    Assignee,
    Reviewer,
    /// Anyone, if the task names no reviewer.
    AnyoneIfNoReviewer,
    /// Anyone, if the task has no assignee.
    AnyoneIfNoAssignee,
}

/// Who may take one action. One relation from each list that applies is enough.
struct Rule {
    /// Applies to people and to agents.
    everyone: &'static [Relation],
    /// Applies to agents too, with the words that describe it.
    agents: (&'static [Relation], &'static str),
}

/// An action needs a director if it puts the caller's text in an agent's prompt, starts the agent,
/// publishes its work or runs commands on its worker.
fn rule(task: &Task, action: TaskAction) -> Rule {
    use {Relation::*, TaskAction::*};
    const ASSIGNEE: (&[Relation], &str) = (&[Assignee], "its assignee");
    const REVIEWER: (&[Relation], &str) = (&[Reviewer, AnyoneIfNoReviewer], "its reviewer");
    const INVOLVED: (&[Relation], &str) = (&[Creator, Assignee], "its creator or its assignee");
    const ASSIGNER: (&[Relation], &str) = (&[Creator, Assignee, AnyoneIfNoAssignee], INVOLVED.1);
    const NO_AGENT: (&[Relation], &str) = (&[], "a person");

    let verifying_merges = task.merge_state == Some(MergeState::Pending);
    let (everyone, agents): (&[Relation], _) = match action {
        Edit => (&[Director], INVOLVED),
        // Whoever takes a task from its agent escapes the rules that protect the agent's work.
        Assign => (&[Director, Creator, Admin], ASSIGNER),
        Complete => (&[Director], ASSIGNEE),
        // A reviewer who is no director verifies without merging: see `merge_approval::verify`.
        Verify if verifying_merges => (&[Director, Reviewer], REVIEWER),
        Verify => (&[Anyone], REVIEWER),
        Reject => (&[Director, Reviewer], REVIEWER),
        Block => (&[Anyone], ASSIGNEE),
        Cancel => (&[Anyone], INVOLVED),
        Unblock | Reopen | Merge | Revert => (&[Director], NO_AGENT),
    };
    Rule { everyone, agents }
}

/// Fails unless the caller may take this action on the task.
pub fn authorize(db: &Db, caller: &Caller, task: &Task, action: TaskAction) -> Result<()> {
    forbid_self_review(caller.id(), task, action)?;
    let rule = rule(task, action);
    if let Some(run) = &caller.run {
        forbid_after_own_part(run, task, action)?;
        if action == TaskAction::Complete && task.plan_first == PlanFirst::Unapproved {
            return Err(Error::forbidden(format!(
                "No agent can complete {} until a person has approved its implementation plan.",
                task.key()
            )));
        }
        let (relations, who) = rule.agents;
        if !has_any_relation(db, caller, task, relations)? {
            return Err(Error::forbidden(format!(
                "Only {who} may {action} {}. Ask in the task's thread instead.",
                task.key()
            )));
        }
    }
    if has_any_relation(db, caller, task, rule.everyone)? {
        return Ok(());
    }
    // Every rule admits a director, so this says which agent the caller may not direct.
    require_director(db, &caller.actor, task).map_err(|error| match action {
        TaskAction::Verify => error.with_hint(&format!("Verifying {} would merge it.", task.key())),
        _ => error,
    })
}

fn has_any_relation(db: &Db, caller: &Caller, task: &Task, relations: &[Relation]) -> Result<bool> {
    for relation in relations {
        let holds = match relation {
            Relation::Anyone => true,
            Relation::Director => is_director(db, &caller.actor, task)?,
            Relation::Admin => caller.actor.is_admin(),
            Relation::Creator => task.creator == caller.id(),
            Relation::Assignee => task.assignee == Some(caller.id()),
            Relation::Reviewer => task.reviewer == Some(caller.id()),
            Relation::AnyoneIfNoReviewer => task.reviewer.is_none(),
            Relation::AnyoneIfNoAssignee => task.assignee.is_none(),
        };
        if holds {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the actor may direct the agents that do the task. Only a director may cause its merge.
pub fn is_director(db: &Db, actor: &Actor, task: &Task) -> Result<bool> {
    access::is_allowed(require_director(db, actor, task))
}

pub fn require_director(db: &Db, actor: &Actor, task: &Task) -> Result<()> {
    match (task.assignee, task.team) {
        (Some(assignee), _) => match agents::find(db, assignee)? {
            Some(agent) if agent.lifecycle != Lifecycle::Archived => {
                access::require_can_direct(db, actor, &agent)
            }
            // An elastic team archives its agents by itself, which must not open their tasks to all.
            Some(Agent {
                team: Some(team), ..
            }) => access::require_can_direct_team(db, actor, team),
            _ => Ok(()),
        },
        (None, Some(team)) => access::require_can_direct_team(db, actor, team),
        (None, None) => Ok(()),
    }
}

fn forbid_self_review(actor: ActorId, task: &Task, action: TaskAction) -> Result<()> {
    use TaskAction::*;
    let message = match action {
        Verify | Reject | Merge
            if task.state == TaskState::Completed && task.completer == Some(actor) =>
        {
            format!(
                "You completed {}, so someone else must review it.",
                task.key()
            )
        }
        Complete if task.reviewer == Some(actor) => {
            format!(
                "You review {}, so someone else must complete it.",
                task.key()
            )
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::SelfVerification, message))
}

/// The task may have been reopened since this run finished with it, but that is the next run's work.
fn forbid_after_own_part(run: &Run, task: &Task, action: TaskAction) -> Result<()> {
    use TaskAction::*;
    if run.task == Some(task.id)
        && run.ends_item()
        && matches!(action, Complete | Block | Verify | Reject)
    {
        return Err(Error::new(
            Code::IllegalTransition,
            format!(
                "Your part in {} is over, and it is {}. End your turn.",
                task.key(),
                task.state
            ),
        ));
    }
    Ok(())
}
