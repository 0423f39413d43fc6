//! Writing and finding notes.

use belay_protocol::api::{
    self, NewNote, NoteChange, NoteChanges, NoteFilter, NoteKey, NoteRollback, NoteVersion, NoteVersions, Order, Page,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::TITLE_CHARS;

use crate::api::core::registry::Registry;
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::memory::notes::{self, Note, Version};
use crate::db::paging::{PageRequest, Sort};
use crate::db::{projects, search};
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, untrusted};
use crate::services::{memory, resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

const NOTE_BYTES: usize = 4 * 1024;

pub fn register(registry: &mut Registry) {
    registry.command::<api::Remember>(remember);
    registry.query::<api::Recall>(recall);
    registry.command::<api::ReviseNote>(revise);
    registry.command::<api::ForgetNote>(forget);
    registry.query::<api::GetNote>(|db, caller, input| view(db, caller, find(db, caller, &input.note)?));
    registry.query::<api::ListNoteVersions>(versions);
    registry.command::<api::RollBackNote>(roll_back);
    registry.command::<api::ShareNote>(share);
}

fn find(db: &Db, caller: &Caller, key: &str) -> Result<Note> {
    let filter = memory::readable_by(db, caller)?.and_with("number = ?v", notes::number_in(key));
    db.find(filter.clause(), &filter.params())?.ok_or_else(|| resolve::missing("note", key))
}

fn text(text: String) -> Result<String> {
    if text.len() > NOTE_BYTES {
        let detail = format!("A note is at most {} KiB. Keep to one subject, and make several.", NOTE_BYTES / 1024);
        return Err(Error::new(Code::LimitExceeded, detail));
    }
    validate::filled("text", text)
}

/// An agent's notes steer it, so they are for those who may direct it.
fn may_change(db: &Db, caller: &Caller, note: &Note) -> Result<()> {
    untrusted::may_not(db, caller, "change notes")?;
    match note.agent {
        Some(agent) if agent == caller.id() => Ok(()),
        Some(_) if caller.actor.is_agent() => Err(Error::forbidden("You cannot write another agent's notes.")),
        agent => access::must_direct_if_agent(db, &caller.actor, agent),
    }
}

fn save(tx: &Tx, caller: &Caller, note: Note, change: NoteChange) -> Result<api::Note> {
    may_change(tx, caller, &note)?;
    let words = search::words_of(&note.text);
    view(tx, caller, notes::save(tx, caller.initiator(), note, caller.id(), change, &words)?)
}

fn remember(tx: &Tx, caller: &Caller, input: NewNote) -> Result<api::Note> {
    let (agent, project) = match (input.agent, input.project) {
        (Some(agent), None) => (Some(resolve::agent(tx, caller, &agent)?.id), None),
        (None, Some(project)) => (None, Some(resolve::project(tx, caller, &project)?.id)),
        (None, None) if caller.actor.is_agent() => (Some(caller.id()), None),
        _ => return Err(Error::invalid_input("Say whose note it is, in either `agent` or `project`.")),
    };
    let note = Note {
        agent,
        project,
        learned_in: caller.run.as_ref().map(|run| run.conversation),
        pinned: input.pinned.unwrap_or(false),
        text: text(input.text)?,
        ..Note::new(tx, caller.org(), caller.id())?
    };
    let saved = save(tx, caller, note, NoteChange::Created)?;
    // From here it could be neither read nor revised.
    find(tx, caller, &saved.key).map(|_| saved).map_err(|error| match error.code() {
        Code::NotFound => Error::forbidden("A private project's notes are written from its own threads."),
        _ => error,
    })
}

fn revise(tx: &Tx, caller: &Caller, input: NoteChanges) -> Result<api::Note> {
    let note = find(tx, caller, &input.note)?;
    let (key, version) = (note.key(), note.version);
    if note.forgotten {
        return Err(Error::conflict(format!("{key} is forgotten. A person can roll it back.")));
    }
    if input.version.is_some_and(|read| read != version) {
        return Err(Error::conflict(format!("{key} has changed, and is at version {version}. Read it again.")));
    }
    let (text, pinned) = (input.text.map_or(Ok(note.text.clone()), text)?, input.pinned.unwrap_or(note.pinned));
    if (&text, pinned) == (&note.text, note.pinned) {
        return view(tx, caller, note);
    }
    if text != note.text {
        must_not_leak(tx, caller, &note)?;
    }
    save(tx, caller, Note { text, pinned, ..note }, NoteChange::Revised)
}

/// A run in a private place may put words only into a note that is confined to that place.
fn must_not_leak(db: &Db, caller: &Caller, note: &Note) -> Result<()> {
    let Some(run) = &caller.run else { return Ok(()) };
    let here: Conversation = db.get(run.conversation)?;
    let confined = private_to(db, note)?.is_some() || (note.project.is_some() && note.project == here.project);
    match memory::private_name(db, &here)? {
        Some(place) if !confined => Err(Error::forbidden(format!(
            "You are in {place}, which is private, and {} is read outside it. Make a new note with `remember`.",
            note.key()
        ))),
        _ => Ok(()),
    }
}

fn forget(tx: &Tx, caller: &Caller, input: NoteKey) -> Result<api::Note> {
    match find(tx, caller, &input.note)? {
        note if note.forgotten => view(tx, caller, note),
        note => save(tx, caller, Note { forgotten: true, ..note }, NoteChange::Forgotten),
    }
}

fn roll_back(tx: &Tx, caller: &Caller, input: NoteRollback) -> Result<api::Note> {
    let note = find(tx, caller, &input.note)?;
    let wanted = input.version.unwrap_or(note.version - 1);
    let note = match notes::version(tx, &note, wanted)? {
        Some(Version { text, pinned, forgotten, .. }) => Note { text, pinned, forgotten, ..note },
        None if wanted == 0 => Note { forgotten: true, ..note },
        None => return Err(Error::invalid_input(format!("{} has only {} versions.", note.key(), note.version))),
    };
    save(tx, caller, note, NoteChange::RolledBack)
}

fn share(tx: &Tx, caller: &Caller, input: NoteKey) -> Result<api::Note> {
    let note = find(tx, caller, &input.note)?;
    match private_to(tx, &note)? {
        Some(_) => save(tx, caller, Note { learned_in: None, ..note }, NoteChange::Shared),
        None => view(tx, caller, note),
    }
}

/// The order is by relevance or by change, so the cursor is simply a place in it.
fn recall(db: &Db, caller: &Caller, input: NoteFilter) -> Result<Page<api::Note>> {
    let agent = input.agent.map(|name| resolve::agent(db, caller, &name)).transpose()?;
    let project = input.project.map(|name| resolve::project(db, caller, &name)).transpose()?;
    let filter = memory::readable_by(db, caller)?
        .and_with("forgotten = ?v", input.forgotten.unwrap_or(false))
        .and_if("agent = ?v", agent.map(|agent| agent.id))
        .and_if("project = ?v", project.map(|project| project.id));
    let window = PageRequest::<u32>::new(input.limit, input.cursor)?;
    let (skip, count) = (window.after.unwrap_or(0), window.limit + 1);
    let found = match validate::line("q", &input.q.unwrap_or_default(), TITLE_CHARS)? {
        q if q.is_empty() => notes::listed(db, filter, skip as usize, count)?,
        q => notes::matching(db, filter, &memory::keywords(&q), skip as usize, count)?,
    };
    let placed = found.into_iter().zip(skip.saturating_add(1)..=u32::MAX).collect();
    window.page(placed, |(_, place): &(Note, u32)| *place).into_page(|(note, _)| view(db, caller, note))
}

fn versions(db: &Db, caller: &Caller, input: NoteVersions) -> Result<Page<NoteVersion>> {
    let filter = Filter::with_first(find(db, caller, &input.note)?.id).and("note = ?1");
    let newest_first = Sort::by("version", Order::Desc, |it: &Version| it.version);
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, newest_first)?.into_page(|it| {
        let Version { version, change, author, at, pinned, forgotten, text, .. } = it;
        Ok(NoteVersion { version, change, author: actors::name(db, author)?, at, text, pinned, forgotten })
    })
}

fn private_to(db: &Db, note: &Note) -> Result<Option<String>> {
    note.learned_in.map_or(Ok(None), |place| memory::private_name(db, &db.get(place)?))
}

fn view(db: &Db, caller: &Caller, note: Note) -> Result<api::Note> {
    Ok(api::Note {
        key: note.key(),
        agent: actors::maybe_name(db, note.agent)?,
        project: note.project.map(|project| projects::name(db, project)).transpose()?,
        pinned: note.pinned,
        forgotten: note.forgotten,
        private_to: private_to(db, &note)?,
        version: note.version,
        author: actors::name(db, note.author)?,
        updated_at: note.updated_at,
        editable: access::allowed(may_change(db, caller, &note))?,
        text: note.text,
    })
}
