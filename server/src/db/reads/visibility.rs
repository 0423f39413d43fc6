//! Who can see which project, conversation, event and inbox item. Lists and checks of a single
//! record use the same SQL conditions.

use belay_protocol::ids::{ActorId, ConversationId, ProjectId};

use crate::Result;
use crate::db::identity::actors::Actor;
use crate::store::Db;

/// An SQL condition: the actor `?1` can see the project whose id is the SQL expression `id`.
/// Admins get no exception.
pub fn project_visible(id: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM projects vp WHERE vp.id = {id} AND (NOT vp.private
         OR EXISTS (SELECT 1 FROM project_members vm WHERE vm.project = vp.id AND vm.actor = ?1)))"
    )
}

/// An SQL condition: the actor `?1` can see the conversation whose id is the SQL expression `id`.
/// A thread is as visible as its project. The owners of two agents can see the direct messages
/// between them, because otherwise a question asked there would reach no person.
pub fn conversation_visible(id: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM conversations vc WHERE vc.id = {id}
         AND iif(vc.project IS NOT NULL, {}, NOT vc.private
         OR EXISTS (SELECT 1 FROM conversation_members vm
             WHERE vm.conversation = vc.id AND vm.actor = ?1)
         OR (vc.kind = 'dm' AND (SELECT count(*) = 2 AND max(va.owner = ?1)
             FROM conversation_members vm
             JOIN agents va ON va.id = vm.actor WHERE vm.conversation = vc.id))))",
        project_visible("vc.project")
    )
}

/// An SQL condition: the actor `?1` can see a row of `events`.
pub fn event_visible() -> String {
    format!(
        "CASE scope WHEN 'org' THEN TRUE WHEN 'actor' THEN scope_id = ?1 WHEN 'project' THEN {}
         WHEN 'conversation' THEN {} END",
        project_visible("events.scope_id"),
        conversation_visible("events.scope_id")
    )
}

/// An SQL condition: a row of `attention` is in the inbox of the person `?1`. So that no item is
/// forgotten, the items of a removed member go to everyone, and escalated items go to the admins.
pub fn inbox_item_visible() -> String {
    format!(
        "(person IS NULL OR person = ?1
          OR (kind != 'mention' AND (SELECT status FROM actors WHERE actors.id = person) = 'removed')
          OR (stage = 'escalated'
              AND (SELECT role FROM actors WHERE actors.id = ?1) IN ('admin', 'owner')))
         AND (conversation IS NULL OR {})",
        conversation_visible("attention.conversation")
    )
}

/// The actor and the project must be in the same organization.
pub fn can_see_project(db: &Db, actor: ActorId, project: ProjectId) -> Result<bool> {
    db.value(
        &format!("SELECT {}", project_visible("?2")),
        &[&actor, &project],
    )
}

/// The actor and the conversation must be in the same organization.
pub fn can_see_conversation(db: &Db, actor: ActorId, conversation: ConversationId) -> Result<bool> {
    db.value(
        &format!("SELECT {}", conversation_visible("?2")),
        &[&actor, &conversation],
    )
}

/// Whether everyone in the conversation's organization can see it.
pub fn is_public(db: &Db, conversation: ConversationId) -> Result<bool> {
    can_see_conversation(db, ActorId(uuid::Uuid::nil()), conversation)
}

/// The projects that `viewer` can see. The default project is always among them.
pub fn visible_projects(db: &Db, viewer: &Actor) -> Result<Vec<ProjectId>> {
    let sql = format!(
        "SELECT id FROM projects WHERE org = ?2 AND {}",
        project_visible("projects.id")
    );
    db.values(&sql, &[&viewer.id, &viewer.org])
}

/// The projects that `viewer` can see, or `None` if the viewer can see every project.
pub fn visible_projects_unless_all(db: &Db, viewer: &Actor) -> Result<Option<Vec<ProjectId>>> {
    let total: u32 = db.value(
        "SELECT count(*) FROM projects WHERE org = ?",
        &[&viewer.org],
    )?;
    let visible = visible_projects(db, viewer)?;
    Ok(if visible.len() < total as usize {
        Some(visible)
    } else {
        None
    })
}
