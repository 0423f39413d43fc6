//! Who may see what. Lists use the same SQL conditions as the checks of a single record.

use belay_protocol::ids::{ActorId, ConversationId, ProjectId};

use crate::Result;
use crate::db::identity::actors::Actor;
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
pub fn inbox_item_visible() -> String {
    format!(
        "(person IS NULL OR person = ?1
          OR (kind != 'mention' AND (SELECT status FROM actors WHERE actors.id = person) = 'removed')
          OR (stage = 'escalated' AND (SELECT role FROM actors WHERE actors.id = ?1) IN ('admin', 'owner')))
         AND (conversation IS NULL OR {})",
        conversation_visible("attention.conversation")
    )
}

/// The actor and the project must be of one organization.
pub fn can_see_project(db: &Db, actor: ActorId, project: ProjectId) -> Result<bool> {
    db.value(&format!("SELECT {}", project_visible("?2")), &[&actor, &project])
}

/// The actor and the conversation must be of one organization.
pub fn can_see_conversation(db: &Db, actor: ActorId, conversation: ConversationId) -> Result<bool> {
    db.value(&format!("SELECT {}", conversation_visible("?2")), &[&actor, &conversation])
}

/// Whether everyone in its organization can see a conversation.
pub fn is_public(db: &Db, conversation: ConversationId) -> Result<bool> {
    can_see_conversation(db, ActorId(uuid::Uuid::nil()), conversation)
}

/// The projects that `viewer` can see. The default one is always among them.
pub fn visible_projects(db: &Db, viewer: &Actor) -> Result<Vec<ProjectId>> {
    let sql = format!("SELECT id FROM projects WHERE org = ?2 AND {}", project_visible("projects.id"));
    db.values(&sql, &[&viewer.id, &viewer.org])
}

/// As [`visible_projects`], unless that is all of them.
pub fn visible_projects_unless_all(db: &Db, viewer: &Actor) -> Result<Option<Vec<ProjectId>>> {
    let all: u32 = db.value("SELECT count(*) FROM projects WHERE org = ?", &[&viewer.org])?;
    Ok(Some(visible_projects(db, viewer)?).filter(|seen| seen.len() < all as usize))
}
