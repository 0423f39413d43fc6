//! Resolves the names, keys and ids in a request to records. A record that the caller may not see
//! gives the same error as one that does not exist.

use belay_protocol::api::{ActorStatus, CURRENT, ConversationKind};
use belay_protocol::ids::{ActorId, ConversationId, FileId, MessageId, OrgId, ProjectId};
use belay_protocol::limits::{MAX_ATTACHMENTS, truncate};

use crate::db::agents::Agent;
use crate::db::conversations::mentions::MENTION_SIGNS;
use crate::db::conversations::messages::Message;
use crate::db::conversations::{self, Conversation};
use crate::db::files::File;
use crate::db::identity::accounts::Account;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::{members, orgs};
use crate::db::issues::{self, Issue};
use crate::db::projects::{self, Project};
use crate::db::reads::{id_lookups, visibility};
use crate::db::tasks::{self, Task};
use crate::db::workers::{self, Worker};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::validate;
use crate::store::Db;
use crate::{Error, Result};

/// How much of an unknown name is quoted in an error or compared with known names.
const MAX_QUOTED_NAME_BYTES: usize = 200;
const MAX_SUGGESTIONS: usize = 3;

pub fn not_found(resource: &str, name: &str) -> Error {
    Error::not_found(format!(
        "There is no {resource} `{}`.",
        truncate(name, MAX_QUOTED_NAME_BYTES)
    ))
}

/// A sentence, with a leading space, that suggests the actor names most similar to `name`. It is
/// empty if there are none.
pub fn nearest_names(db: &Db, org: OrgId, name: &str) -> Result<String> {
    let wanted = truncate(name, MAX_QUOTED_NAME_BYTES).to_lowercase();
    let mut scored: Vec<_> = actors::active_names(db, org)?
        .into_iter()
        .map(|candidate| {
            (
                strsim::jaro_winkler(&wanted, &candidate.to_lowercase()),
                candidate,
            )
        })
        .collect();
    if scored.is_empty() {
        return Ok(String::new());
    }
    scored.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    let nearest: Vec<_> = scored
        .into_iter()
        .take(MAX_SUGGESTIONS)
        .map(|(_, name)| name)
        .collect();
    Ok(format!(" The nearest names are: {}.", nearest.join(", ")))
}

pub fn actor(db: &Db, caller: &Caller, name: &str) -> Result<Actor> {
    let name = name.trim().trim_start_matches(MENTION_SIGNS);
    match actors::by_name(db, caller.org(), name)? {
        Some(actor) => Ok(actor),
        None => {
            let error = not_found("person or agent", name);
            Err(error.with_hint(nearest_names(db, caller.org(), name)?.trim_start()))
        }
    }
}

pub fn active_actor(db: &Db, caller: &Caller, name: &str) -> Result<Actor> {
    let actor = actor(db, caller, name)?;
    if actor.status != ActorStatus::Active {
        return Err(Error::conflict(format!(
            "{} is {}.",
            actor.name, actor.status
        )));
    }
    Ok(actor)
}

/// Resolves the people to share something with. The ids are sorted and distinct.
pub fn people(db: &Db, caller: &Caller, names: &[String]) -> Result<Vec<ActorId>> {
    let mut people = Vec::new();
    for name in names {
        let actor = actor(db, caller, name)?;
        if actor.is_agent() {
            return Err(Error::invalid_input(format!(
                "{name} is an agent. Share with its owner, which also covers their agents."
            )));
        }
        people.push(actor.id);
    }
    people.sort();
    people.dedup();
    Ok(people)
}

pub fn agent(db: &Db, caller: &Caller, name: &str) -> Result<Agent> {
    match actors::by_name(db, caller.org(), name)? {
        Some(actor) if actor.is_agent() => db.get(actor.id),
        _ => Err(not_found("agent", name)),
    }
}

pub fn worker(db: &Db, caller: &Caller, name: &str) -> Result<Worker> {
    workers::by_name(db, caller.org(), name)?.ok_or_else(|| not_found("worker", name))
}

pub fn project(db: &Db, caller: &Caller, name: &str) -> Result<Project> {
    match projects::by_name(db, caller.org(), name)? {
        Some(project) if visibility::can_see_project(db, caller.id(), project.id)? => Ok(project),
        _ => Err(not_found("project", name)),
    }
}

/// The named project, else the project of the thread that the caller's run works in, else the
/// default project.
pub fn project_or_default(db: &Db, caller: &Caller, name: Option<&str>) -> Result<ProjectId> {
    if let Some(name) = name {
        return Ok(project(db, caller, name)?.id);
    }
    if let Some(run) = &caller.run
        && let Some(project) = db.get::<Conversation>(run.conversation)?.project
    {
        return Ok(project);
    }
    projects::default_project_id(db, caller.org())
}

/// Resolves a task by its key, or by [`CURRENT`].
pub fn task(db: &Db, caller: &Caller, key: &str) -> Result<Task> {
    let task = if key == CURRENT {
        tasks::by_key(db, caller.org(), &current_task_key(db, caller)?)?
    } else {
        tasks::by_key(db, caller.org(), key)?
    };
    match task {
        Some(task) if visibility::can_see_project(db, caller.id(), task.project)? => Ok(task),
        _ => Err(not_found("task", key)),
    }
}

/// The key of the task in whose thread the caller's run works.
fn current_task_key(db: &Db, caller: &Caller) -> Result<String> {
    if let Some(run) = &caller.run {
        let conversation: Conversation = db.get(run.conversation)?;
        if conversation.kind == ConversationKind::Task {
            return Ok(conversation.name);
        }
    }
    Err(Error::invalid_input(
        "You are not working on a task. Name one in `task`, by a key such as `T12`.",
    ))
}

pub fn issue(db: &Db, caller: &Caller, key: &str) -> Result<Issue> {
    match issues::by_key(db, caller.org(), key)? {
        Some(issue) if visibility::can_see_project(db, caller.id(), issue.project)? => Ok(issue),
        _ => Err(not_found("issue", key)),
    }
}

/// Resolves a conversation by its id, `#channel`, `@name`, a task or issue key, a channel's bare
/// name, or [`CURRENT`].
pub fn conversation(db: &Db, caller: &Caller, name: &str) -> Result<Conversation> {
    match find_conversation(db, caller, name)? {
        Some(found) if visibility::can_see_conversation(db, caller.id(), found.id)? => Ok(found),
        _ => Err(not_found("conversation", name)),
    }
}

/// Like [`conversation`], for sending a message or a file. A run may send to its agent's direct
/// conversations, even if it may not read them.
pub fn destination(db: &Db, caller: &Caller, name: &str) -> Result<Conversation> {
    if let Some(found) = find_conversation(db, caller, name)?
        && found.kind == ConversationKind::Dm
        && visibility::has_conversation_access(db, caller.id(), found.id)?
    {
        return Ok(found);
    }
    conversation(db, caller, name)
}

fn find_conversation(db: &Db, caller: &Caller, name: &str) -> Result<Option<Conversation>> {
    let by_name = |kind, name: &str| conversations::by_name(db, caller.org(), kind, name);
    let found = if name == CURRENT {
        let run = caller.run.as_ref().ok_or_else(|| {
            Error::invalid_input(
                "Set `conversation` to `#channel`, `@name`, or a key such as `T12`.",
            )
        })?;
        Some(db.get(run.conversation)?)
    } else if let Ok(id) = name.parse::<ConversationId>() {
        id_lookups::find_conversation(db, caller.org(), id)?
    } else if name.starts_with('@') {
        by_name(
            ConversationKind::Dm,
            &conversations::dm_name(caller.id(), actor(db, caller, name)?.id),
        )?
    } else {
        let name = name.trim_start_matches('#');
        let thread =
            by_name(ConversationKind::Task, name)?.or(by_name(ConversationKind::Issue, name)?);
        thread.or(by_name(ConversationKind::Channel, name)?)
    };
    Ok(found)
}

/// Whether the caller can see a conversation, which may be in another organization.
pub fn can_open(db: &Db, caller: &Caller, conversation: ConversationId) -> Result<bool> {
    Ok(db.get::<Conversation>(conversation)?.org == caller.org()
        && visibility::can_see_conversation(db, caller.id(), conversation)?)
}

pub fn message(db: &Db, caller: &Caller, id: MessageId) -> Result<Message> {
    match id_lookups::find_message(db, id)? {
        Some(message) if can_open(db, caller, message.conversation)? => Ok(message),
        _ => Err(not_found("message", &id.to_string())),
    }
}

pub fn file(db: &Db, caller: &Caller, id: FileId) -> Result<File> {
    id_lookups::find_visible_file(db, &caller.actor, id)?
        .ok_or_else(|| not_found("file", &id.to_string()))
}

/// Resolves files in the order given, without duplicates.
pub fn attachments(db: &Db, caller: &Caller, ids: &[FileId]) -> Result<Vec<File>> {
    validate::count("attachments", ids, MAX_ATTACHMENTS)?;
    let mut files = Vec::new();
    for (index, id) in ids.iter().enumerate() {
        if !ids[..index].contains(id) {
            files.push(file(db, caller, *id)?);
        }
    }
    Ok(files)
}

/// An account's actor in the named organization, or in its first organization if none is named.
pub fn member_in(db: &Db, account: &Account, organization: Option<&str>) -> Result<Actor> {
    let mut memberships = members::list_for_account(db, account.id)?.into_iter();
    let member = match organization {
        Some(name) => {
            orgs::by_name(db, name)?.and_then(|org| memberships.find(|member| member.org == org.id))
        }
        None => memberships.next(),
    };
    member.ok_or_else(|| {
        not_found(
            &format!("organization of {} named", account.name),
            organization.unwrap_or(""),
        )
    })
}

/// Resolves an assignee or a reviewer for a task in this project, and checks that the caller may
/// choose them. An empty name means nobody.
pub fn participant(
    db: &Db,
    caller: &Caller,
    project: ProjectId,
    name: Option<&str>,
) -> Result<Option<Actor>> {
    let Some(name) = name.filter(|name| !name.trim().is_empty()) else {
        return Ok(None);
    };
    let actor = active_actor(db, caller, name)?;
    access::require_can_direct_if_agent(db, &caller.actor, Some(actor.id))?;
    if !visibility::has_project_access(db, actor.id, project)? {
        let project = projects::name(db, project)?;
        return Err(Error::conflict(format!(
            "{} is not a member of the private project {project}.",
            actor.name
        )));
    }
    Ok(Some(actor))
}
