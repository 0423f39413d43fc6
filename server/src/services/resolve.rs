//! From what a caller typed to the thing itself. What the caller may not see is not found, like what does not exist.

use belay_protocol::api::{ActorStatus, CURRENT, ConversationKind};
use belay_protocol::ids::{ActorId, ConversationId, FileId, MessageId, OrgId, ProjectId};
use belay_protocol::limits::{ATTACHMENTS, clip};

use crate::db::agents::Agent;
use crate::db::conversations::messages::Message;
use crate::db::conversations::{self, Conversation};
use crate::db::files::File;
use crate::db::identity::accounts::Account;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::{members, orgs};
use crate::db::issues::{self, Issue};
use crate::db::projects::{self, Project};
use crate::db::reads::visibility;
use crate::db::tasks::{self, Task};
use crate::db::workers::{self, Worker};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::validate;
use crate::store::{Db, Filter};
use crate::{Error, Result};

pub fn missing(what: &str, name: &str) -> Error {
    Error::not_found(format!("There is no {what} `{}`.", clip(name, 200)))
}

/// A sentence that offers the names most like `name`, or nothing if there are none.
pub fn nearest_names(db: &Db, org: OrgId, name: &str) -> Result<String> {
    let wanted = clip(name, 200).to_lowercase();
    let likeness = |name: String| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name);
    let mut names: Vec<_> = actors::active_names(db, org)?.into_iter().map(likeness).collect();
    names.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<_> = names.into_iter().take(3).map(|(_, name)| name).collect();
    Ok(if nearest.is_empty() { String::new() } else { format!(" The nearest names are: {}.", nearest.join(", ")) })
}

pub fn actor(db: &Db, caller: &Caller, name: &str) -> Result<Actor> {
    let name = name.trim().trim_start_matches('@');
    match actors::by_name(db, caller.org(), name)? {
        Some(actor) => Ok(actor),
        None => {
            let error = missing("person or agent", name);
            Err(error.with_hint(nearest_names(db, caller.org(), name)?.trim_start()))
        }
    }
}

pub fn active_actor(db: &Db, caller: &Caller, name: &str) -> Result<Actor> {
    let actor = actor(db, caller, name)?;
    if actor.status != ActorStatus::Active {
        return Err(Error::conflict(format!("{} is {}.", actor.name, actor.status)));
    }
    Ok(actor)
}

pub fn people(db: &Db, caller: &Caller, names: &[String]) -> Result<Vec<ActorId>> {
    let person = |name: &String| match actor(db, caller, name)? {
        actor if actor.is_agent() => Err(Error::invalid_input(format!(
            "{name} is an agent. Share with its owner, which also covers their agents."
        ))),
        actor => Ok(actor.id),
    };
    let mut people = names.iter().map(person).collect::<Result<Vec<_>>>()?;
    people.sort();
    people.dedup();
    Ok(people)
}

pub fn agent(db: &Db, caller: &Caller, name: &str) -> Result<Agent> {
    let actor = actors::by_name(db, caller.org(), name)?.filter(Actor::is_agent);
    db.get(actor.ok_or_else(|| missing("agent", name))?.id)
}

pub fn worker(db: &Db, caller: &Caller, name: &str) -> Result<Worker> {
    workers::by_name(db, caller.org(), name)?.ok_or_else(|| missing("worker", name))
}

pub fn project(db: &Db, caller: &Caller, name: &str) -> Result<Project> {
    match projects::by_name(db, caller.org(), name)? {
        Some(project) if visibility::can_see_project(db, caller.id(), project.id)? => Ok(project),
        _ => Err(missing("project", name)),
    }
}

/// The named project, else that of the thread which the caller's run works in, else the default one.
pub fn project_or_default(db: &Db, caller: &Caller, name: Option<&str>) -> Result<ProjectId> {
    if let Some(name) = name {
        return Ok(project(db, caller, name)?.id);
    }
    let own = caller.run.as_ref().map(|run| db.get::<Conversation>(run.conversation)).transpose()?;
    own.and_then(|conversation| conversation.project).map_or_else(|| projects::default_of(db, caller.org()), Ok)
}

pub fn task(db: &Db, caller: &Caller, key: &str) -> Result<Task> {
    let task = if key == CURRENT {
        let own = caller.run.as_ref().map(|run| db.get::<Conversation>(run.conversation)).transpose()?;
        let own = own.filter(|conversation| conversation.kind == ConversationKind::Task).ok_or_else(|| {
            Error::invalid_input("You are not working on a task. Name one in `task`, by a key such as `T12`.")
        })?;
        tasks::by_key(db, caller.org(), &own.name)?
    } else {
        tasks::by_key(db, caller.org(), key)?
    };
    match task {
        Some(task) if visibility::can_see_project(db, caller.id(), task.project)? => Ok(task),
        _ => Err(missing("task", key)),
    }
}

pub fn issue(db: &Db, caller: &Caller, key: &str) -> Result<Issue> {
    match issues::by_key(db, caller.org(), key)? {
        Some(issue) if visibility::can_see_project(db, caller.id(), issue.project)? => Ok(issue),
        _ => Err(missing("issue", key)),
    }
}

/// By an id, `#channel`, `@name`, a key, a channel's bare name, or [`CURRENT`].
pub fn conversation(db: &Db, caller: &Caller, name: &str) -> Result<Conversation> {
    let by_name = |kind, name: &str| conversations::by_name(db, caller.org(), kind, name);
    let found = if name == CURRENT {
        let run = caller.run.as_ref().ok_or_else(|| {
            Error::invalid_input("Say where, in `conversation`: `#channel`, `@name`, or a key such as `T12`.")
        })?;
        Some(db.get(run.conversation)?)
    } else if let Ok(id) = name.parse::<ConversationId>() {
        db.find("WHERE id = ? AND org = ?", &[&id, &caller.org()])?
    } else if name.starts_with('@') {
        by_name(ConversationKind::Dm, &conversations::dm_name(caller.id(), actor(db, caller, name)?.id))?
    } else {
        let name = name.trim_start_matches('#');
        let thread = by_name(ConversationKind::Task, name)?.or(by_name(ConversationKind::Issue, name)?);
        thread.or(by_name(ConversationKind::Channel, name)?)
    };
    match found {
        Some(conversation) if visibility::can_see_conversation(db, caller.id(), conversation.id)? => Ok(conversation),
        _ => Err(missing("conversation", name)),
    }
}

/// Whether the conversation with this id, from any organization, is one that the caller can see.
pub fn can_open(db: &Db, caller: &Caller, conversation: ConversationId) -> Result<bool> {
    Ok(db.get::<Conversation>(conversation)?.org == caller.org()
        && visibility::can_see_conversation(db, caller.id(), conversation)?)
}

pub fn message(db: &Db, caller: &Caller, id: MessageId) -> Result<Message> {
    match db.find::<Message>("WHERE id = ?", &[&id])? {
        Some(message) if can_open(db, caller, message.conversation)? => Ok(message),
        _ => Err(missing("message", &id.to_string())),
    }
}

/// A file that is in a conversation which the caller can see, or is in none yet and is the caller's own.
pub fn file(db: &Db, caller: &Caller, id: FileId) -> Result<File> {
    let clause = format!(
        "WHERE id = ?2 AND org = ?3 AND iif(expires_at IS NOT NULL, uploader = ?1,
         EXISTS (SELECT 1 FROM conversation_files cf WHERE cf.file = files.id AND {}))",
        visibility::conversation_visible("cf.conversation")
    );
    db.find(&clause, &[&caller.id(), &id, &caller.org()])?.ok_or_else(|| missing("file", &id.to_string()))
}

/// Each of these files once, in the order given.
pub fn attachments(db: &Db, caller: &Caller, ids: &[FileId]) -> Result<Vec<File>> {
    validate::count("attachments", ids, ATTACHMENTS)?;
    let firsts = ids.iter().enumerate().filter(|(index, id)| !ids[..*index].contains(id));
    firsts.map(|(_, id)| file(db, caller, *id)).collect()
}

/// Who an account is in the named organization, or else in its first.
pub fn member_in(db: &Db, account: &Account, organization: Option<&str>) -> Result<Actor> {
    let wanted = organization.map(|name| orgs::by_name(db, name)).transpose()?.flatten().map(|org| org.id);
    let found = members::of(db, account.id)?.into_iter().find(|it| organization.is_none() || Some(it.org) == wanted);
    found.ok_or_else(|| missing(&format!("organization of {} named", account.name), organization.unwrap_or("")))
}

/// Someone whom the caller may give a part in a task of this project. An empty name is nobody.
pub fn participant(db: &Db, caller: &Caller, project: ProjectId, name: Option<&str>) -> Result<Option<Actor>> {
    let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(None) };
    let actor = active_actor(db, caller, name)?;
    access::must_direct_if_agent(db, &caller.actor, Some(actor.id))?;
    if !visibility::can_see_project(db, actor.id, project)? {
        let project = projects::name(db, project)?;
        return Err(Error::conflict(format!("{} is not a member of the private project {project}.", actor.name)));
    }
    Ok(Some(actor))
}

/// The attention items in the caller's inbox.
pub fn inbox(caller: &Caller) -> Filter {
    Filter::with_first(caller.id()).and_with("org = ?v", caller.org()).and(&visibility::inbox_item_visible())
}
