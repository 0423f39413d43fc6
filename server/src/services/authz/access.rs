//! Who may see what, and who may direct which agent. Lists use the same SQL conditions as single checks.

use belay_protocol::api::{ActorStatus, AgentAction, Lifecycle};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, ConversationId, ProjectId};

use super::caller::Caller;
use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::identity::actors::{self, Actor};
use crate::db::workers::Worker;
use crate::store::Db;

/// SQL that holds if the actor `?1` can see the project with this id. Admins get no exception.
pub fn project_visible(id: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM projects vp WHERE vp.id = {id} AND (NOT vp.private
         OR EXISTS (SELECT 1 FROM project_members vm WHERE vm.project = vp.id AND vm.actor = ?1)))"
    )
}

/// SQL that holds if the actor `?1` can see the conversation with this id. A thread follows its project.
/// The owners of two agents see what those say to each other, or what they ask there would reach no person.
pub fn conversation_visible(id: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM conversations vc WHERE vc.id = {id} AND iif(vc.project IS NOT NULL, {}, NOT vc.private
         OR EXISTS (SELECT 1 FROM conversation_members vm WHERE vm.conversation = vc.id AND vm.actor = ?1)
         OR (vc.kind = 'dm' AND (SELECT count(*) = 2 AND max(va.owner = ?1) FROM conversation_members vm
             JOIN agents va ON va.id = vm.actor WHERE vm.conversation = vc.id))))",
        project_visible("vc.project")
    )
}

/// SQL that holds if the actor `?1` can see a row of `events`.
pub fn event_visible() -> String {
    format!(
        "CASE scope WHEN 'org' THEN TRUE WHEN 'actor' THEN scope_id = ?1 WHEN 'project' THEN {}
         WHEN 'conversation' THEN {} END",
        project_visible("events.scope_id"),
        conversation_visible("events.scope_id")
    )
}

/// SQL that holds if a row of `attention` is in the inbox of the person `?1`. So that nothing is forgotten, what was
/// meant for someone who has left goes to everyone, and what has gone unanswered goes to the admins.
pub fn attention_visible() -> String {
    format!(
        "(person IS NULL OR person = ?1
          OR (kind != 'mention' AND (SELECT status FROM actors WHERE actors.id = person) = 'removed')
          OR (stage = 'escalated' AND (SELECT role FROM actors WHERE actors.id = ?1) IN ('admin', 'owner')))
         AND (conversation IS NULL OR {})",
        conversation_visible("attention.conversation")
    )
}

/// The actor and the project must be of one organization.
pub fn sees_project(db: &Db, actor: ActorId, project: ProjectId) -> Result<bool> {
    db.value(&format!("SELECT {}", project_visible("?2")), &[&actor, &project])
}

/// The actor and the conversation must be of one organization.
pub fn sees_conversation(db: &Db, actor: ActorId, conversation: ConversationId) -> Result<bool> {
    db.value(&format!("SELECT {}", conversation_visible("?2")), &[&actor, &conversation])
}

/// Whether everyone in its organization can see a conversation.
pub fn is_public(db: &Db, conversation: ConversationId) -> Result<bool> {
    sees_conversation(db, ActorId(uuid::Uuid::nil()), conversation)
}

/// Whoever may direct an agent may run code as its worker's user, so being an admin is not enough.
/// An agent has the standing of its owner.
pub fn directs(db: &Db, actor: &Actor, agent: &Agent) -> Result<bool> {
    let person = if actor.is_agent() { db.get::<Agent>(actor.id)?.owner } else { actor.id };
    let allowed = agent.shared || agent.owner == person || agent.shared_with.0.contains(&person);
    Ok(allowed && agent.lifecycle != Lifecycle::Archived)
}

pub fn must_direct(db: &Db, actor: &Actor, agent: &Agent) -> Result<()> {
    if agent.lifecycle == Lifecycle::Archived {
        return Err(Code::Conflict.because(format!("{} is archived.", agent.name)));
    }
    if directs(db, actor, agent)? {
        return Ok(());
    }
    let owner = actors::name(db, agent.owner)?;
    Err(Code::Forbidden.because(format!("{} is private to {owner}, who can share it.", agent.name)))
}

/// As [`must_direct`], for someone who may be a person or nobody.
pub fn must_direct_if_agent(db: &Db, actor: &Actor, target: Option<ActorId>) -> Result<()> {
    match target.map(|target| agents::find(db, target)).transpose()?.flatten() {
        Some(agent) => must_direct(db, actor, &agent),
        None => Ok(()),
    }
}

/// An admin can halt any agent, but edits one only once its owner has left.
pub fn may_on_agent(db: &Db, caller: &Caller, agent: &Agent, action: AgentAction) -> Result<()> {
    let (owns, admin) = (agent.owner == caller.id(), caller.actor.is_admin());
    let (allowed, who) = match action {
        AgentAction::Direct => return must_direct(db, &caller.actor, agent),
        _ if caller.actor.is_agent() => (false, "a person"),
        AgentAction::Stop | AgentAction::Interrupt if admin || owns => return Ok(()),
        AgentAction::Start if owns => return Ok(()),
        AgentAction::Start | AgentAction::Stop | AgentAction::Interrupt => {
            return must_direct(db, &caller.actor, agent);
        }
        AgentAction::Edit => (owns || (admin && has_left(db, agent.owner)?), "its owner"),
        AgentAction::Archive => (owns || admin, "its owner or an admin"),
        AgentAction::Delete => (admin, "an admin"),
    };
    if allowed { Ok(()) } else { Err(Code::Forbidden.because(format!("Only {who} may {action} {}.", agent.name))) }
}

pub fn has_left(db: &Db, person: ActorId) -> Result<bool> {
    Ok(db.get::<Actor>(person)?.status == ActorStatus::Removed)
}

pub fn places_on(person: ActorId, worker: &Worker) -> bool {
    worker.shared || worker.owner == person || worker.shared_with.0.contains(&person)
}

/// Turns a rule's verdict into a yes or a no, and keeps a failure of the store as a failure.
pub fn allowed(verdict: Result<()>) -> Result<bool> {
    match verdict {
        Ok(()) => Ok(true),
        Err(problem) if problem.status < 500 => Ok(false),
        Err(problem) => Err(problem),
    }
}

/// The projects that the caller can see. The default one is always among them.
pub fn projects(db: &Db, caller: &Caller) -> Result<Vec<ProjectId>> {
    let sql = format!("SELECT id FROM projects WHERE org = ?2 AND {}", project_visible("projects.id"));
    db.values(&sql, &[&caller.id(), &caller.org()])
}

/// As [`projects`], unless that is all of them.
pub fn only_projects(db: &Db, caller: &Caller) -> Result<Option<Vec<ProjectId>>> {
    let all: u32 = db.value("SELECT count(*) FROM projects WHERE org = ?", &[&caller.org()])?;
    Ok(Some(projects(db, caller)?).filter(|seen| seen.len() < all as usize))
}
