//! Who can see which project, conversation, event and inbox item. Lists and checks of a single
//! record use the same SQL conditions.
//!
//! To *have access* to a private project or conversation is to be its member. A person *sees*
//! whatever they have access to. An agent's run sees less, because its output goes to its
//! *audience*: everyone who can read the conversation that it works in. A run sees a private place
//! only if its agent and its whole audience have access.
//!
//! So use `can_see_*` for what a caller may read or change, and `has_*_access` for where an agent
//! may be given work.

use belay_protocol::ids::{ActorId, ConversationId, ProjectId};

use crate::Result;
use crate::db::identity::actors::Actor;
use crate::store::Db;

/// An SQL expression: the conversation in which the actor `?1` is running, or NULL. An agent has at
/// most one live run, and only that run's token is valid.
const RUN_CONVERSATION: &str =
    "(SELECT vr.conversation FROM runs vr WHERE vr.agent = ?1 AND vr.state != 'ended')";
/// In place of a conversation, this leaves only the actor's own access to check.
const NO_CONVERSATION: &str = "NULL";

/// An SQL condition: the actor `?1` can see the project whose id is the SQL expression `id`.
/// Admins get no exception.
pub fn project_visible(id: &str) -> String {
    project_visible_from(RUN_CONVERSATION, id)
}

/// An SQL condition: the actor `?1` has access to the project whose id is the SQL expression `id`.
pub fn project_accessible(id: &str) -> String {
    project_visible_from(NO_CONVERSATION, id)
}

/// An SQL condition: the actor `?1` can see the conversation whose id is the SQL expression `id`.
pub fn conversation_visible(id: &str) -> String {
    conversation_visible_from(RUN_CONVERSATION, id)
}

fn project_visible_from(run_conversation: &str, id: &str) -> String {
    let is_member = |actor: &str| {
        format!(
            "EXISTS (SELECT 1 FROM project_members vm
             WHERE vm.project = vp.id AND vm.actor = {actor})"
        )
    };
    format!(
        "EXISTS (SELECT 1 FROM projects vp WHERE vp.id = {id} AND (NOT vp.private OR ({} AND {})))",
        is_member("?1"),
        audience_has_access(run_conversation, "vw.project IS vp.id", is_member)
    )
}

/// A thread is as visible as its project. The owners of two agents can see the direct messages
/// between them, because otherwise a question asked there would reach no person.
fn conversation_visible_from(run_conversation: &str, id: &str) -> String {
    let is_reader = |actor: &str| {
        format!(
            "(EXISTS (SELECT 1 FROM conversation_members vm
                 WHERE vm.conversation = vc.id AND vm.actor = {actor})
             OR (vc.kind = 'dm' AND (SELECT count(*) = 2 AND max(va.owner = {actor})
                 FROM conversation_members vm
                 JOIN agents va ON va.id = vm.actor WHERE vm.conversation = vc.id)))"
        )
    };
    format!(
        "EXISTS (SELECT 1 FROM conversations vc WHERE vc.id = {id}
         AND iif(vc.project IS NOT NULL, {}, NOT vc.private OR ({} AND {})))",
        project_visible_from(run_conversation, "vc.project"),
        is_reader("?1"),
        audience_has_access(run_conversation, "vw.id = vc.id", is_reader)
    )
}

/// An SQL condition: the audience of `run_conversation` has access to one private place.
/// `is_same_place` tests whether that conversation, named `vw`, is part of the place.
///
/// An audience of agents alone has access to no other place, because a run anywhere else could use
/// it to ask for what that run may not see.
fn audience_has_access(
    run_conversation: &str,
    is_same_place: &str,
    has_access: impl Fn(&str) -> String,
) -> String {
    format!(
        "NOT EXISTS (SELECT 1 FROM conversations vw
         WHERE vw.id = {run_conversation} AND NOT ({is_same_place})
         AND (SELECT max(vu.kind = 'person') AND min({}) FROM actors vu
              WHERE vu.status = 'active' AND vu.id IN (
                  SELECT actor FROM project_members
                  WHERE project = (SELECT id FROM projects WHERE id = vw.project AND private)
                  UNION ALL SELECT actor FROM conversation_members
                  WHERE conversation = vw.id AND vw.private)) IS NOT TRUE)",
        has_access("vu.id")
    )
}

/// An SQL condition: the actor `?1` can see a row of `events`. A run gets none of its agent's own
/// events, which name the conversations that the agent has read.
pub fn event_visible() -> String {
    format!(
        "CASE scope WHEN 'org' THEN TRUE
         WHEN 'actor' THEN scope_id = ?1 AND {RUN_CONVERSATION} IS NULL
         WHEN 'project' THEN {} WHEN 'conversation' THEN {} END",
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

/// Whether the project is public, or the actor is its member.
pub fn has_project_access(db: &Db, actor: ActorId, project: ProjectId) -> Result<bool> {
    let sql = format!("SELECT {}", project_accessible("?2"));
    db.value(&sql, &[&actor, &project])
}

/// Whether the conversation is public, or the actor is among its readers.
pub fn has_conversation_access(
    db: &Db,
    actor: ActorId,
    conversation: ConversationId,
) -> Result<bool> {
    let visible = conversation_visible_from(NO_CONVERSATION, "?2");
    db.value(&format!("SELECT {visible}"), &[&actor, &conversation])
}

/// Whether a run of `agent` in `run_conversation` would see the project.
pub fn run_would_see_project(
    db: &Db,
    agent: ActorId,
    run_conversation: ConversationId,
    project: ProjectId,
) -> Result<bool> {
    let sql = format!("SELECT {}", project_visible_from("?2", "?3"));
    db.value(&sql, &[&agent, &run_conversation, &project])
}

/// The ids of the private projects and conversations that a running agent can see, apart from the
/// one that it works in.
pub fn other_private_places(db: &Db, agent: ActorId) -> Result<Vec<uuid::Uuid>> {
    let sql = format!(
        "SELECT p.id FROM conversations here CROSS JOIN projects p ON p.org = here.org
         WHERE here.id = {RUN_CONVERSATION} AND p.private AND p.id IS NOT here.project AND {}
         UNION ALL SELECT c.id FROM conversation_members m
         CROSS JOIN conversations c ON c.id = m.conversation
         WHERE m.actor = ?1 AND c.private AND c.id != {RUN_CONVERSATION} AND {}",
        project_visible("p.id"),
        conversation_visible("c.id")
    );
    let ids: Vec<[u8; 16]> = db.values(&sql, &[&agent])?;
    Ok(ids.into_iter().map(uuid::Uuid::from_bytes).collect())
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
