//! Handlers that create, change and search notes.

use belay_protocol::api::{
    self, NewNote, NoteChange, NoteChanges, NoteFilter, NoteKey, NoteRollback, NoteVersions, Page,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::MAX_TITLE_CHARS;

use crate::api::core::registry::Registry;
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::memory::notes::{self, Note, NoteVersion};
use crate::db::paging::PageRequest;
use crate::db::reads::memory::{NoteQuery, NoteReader};
use crate::db::{projects, search};
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, untrusted};
use crate::services::{memory, resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_NOTE_BYTES: usize = 4 * 1024;

pub fn register(registry: &mut Registry) {
    registry.command::<api::Remember>(create);
    registry.query::<api::Recall>(search_notes);
    registry.command::<api::ReviseNote>(revise);
    registry.command::<api::ForgetNote>(forget);
    registry.query::<api::GetNote>(|db, caller, input| {
        note_view(db, caller, resolve_note(db, caller, &input.note)?)
    });
    registry.query::<api::ListNoteVersions>(list_versions);
    registry.command::<api::RollBackNote>(roll_back);
    registry.command::<api::ShareNote>(share);
}

fn readable_notes(db: &Db, caller: &Caller) -> Result<NoteQuery> {
    let reader = match &caller.run {
        Some(run) => NoteReader::Run {
            agent: run.agent,
            conversation: db.get(run.conversation)?,
        },
        None => NoteReader::Actor {
            actor: caller.id(),
            org: caller.org(),
        },
    };
    Ok(NoteQuery::readable_by(&reader))
}

fn resolve_note(db: &Db, caller: &Caller, key: &str) -> Result<Note> {
    readable_notes(db, caller)?
        .find_by_key(db, key)?
        .ok_or_else(|| resolve::not_found("note", key))
}

fn validate_text(text: String) -> Result<String> {
    if text.len() > MAX_NOTE_BYTES {
        let message = format!(
            "A note can be at most {} KiB. Split it into one note per subject.",
            MAX_NOTE_BYTES / 1024
        );
        return Err(Error::new(Code::LimitExceeded, message));
    }
    validate::required_text("text", text)
}

/// An agent's notes steer it, so only the agent and the people who may direct it can change them.
fn require_may_edit(db: &Db, caller: &Caller, note: &Note) -> Result<()> {
    untrusted::forbid_if_untrusted(db, caller, "change notes")?;
    match note.agent {
        Some(agent) if agent == caller.id() => Ok(()),
        Some(_) if caller.actor.is_agent() => {
            Err(Error::forbidden("You cannot write another agent's notes."))
        }
        agent => access::require_can_direct_if_agent(db, &caller.actor, agent),
    }
}

/// A run in a private conversation may write text only into a note that is private too, or that
/// belongs to the conversation's project.
fn require_no_leak(db: &Db, caller: &Caller, note: &Note) -> Result<()> {
    let Some(run) = &caller.run else {
        return Ok(());
    };
    let conversation: Conversation = db.get(run.conversation)?;
    let belongs_to_project = note.project.is_some() && note.project == conversation.project;
    if belongs_to_project || private_to(db, note)?.is_some() {
        return Ok(());
    }
    let Some(location) = memory::describe_if_private(db, &conversation)? else {
        return Ok(());
    };
    Err(Error::forbidden(format!(
        "You are in {location}, which is private, and {} can be read outside it. Create a new \
         note with `remember`.",
        note.key()
    )))
}

/// Authorizes a change, and stores the note as its next version.
fn save(tx: &Tx, caller: &Caller, note: Note, change: NoteChange) -> Result<api::Note> {
    require_may_edit(tx, caller, &note)?;
    let words = search::split_words(&note.text);
    let saved = notes::save(tx, caller.initiator(), note, caller.id(), change, &words)?;
    note_view(tx, caller, saved)
}

fn create(tx: &Tx, caller: &Caller, input: NewNote) -> Result<api::Note> {
    let (agent, project) = match (input.agent, input.project) {
        (Some(agent), None) => (Some(resolve::agent(tx, caller, &agent)?.id), None),
        (None, Some(project)) => (None, Some(resolve::project(tx, caller, &project)?.id)),
        (None, None) if caller.actor.is_agent() => (Some(caller.id()), None),
        _ => {
            return Err(Error::invalid_input(
                "Name the note's owner in either `agent` or `project`.",
            ));
        }
    };
    let note = Note {
        agent,
        project,
        learned_in: caller.run.as_ref().map(|run| run.conversation),
        pinned: input.pinned.unwrap_or(false),
        text: validate_text(input.text)?,
        ..Note::new(tx, caller.org(), caller.id())?
    };
    let saved = save(tx, caller, note, NoteChange::Created)?;
    // Refuse a note that the caller could neither read nor revise. The error undoes the write.
    if readable_notes(tx, caller)?
        .find_by_key(tx, &saved.key)?
        .is_none()
    {
        return Err(Error::forbidden(
            "A private project's notes can be written only from its own threads.",
        ));
    }
    Ok(saved)
}

fn revise(tx: &Tx, caller: &Caller, input: NoteChanges) -> Result<api::Note> {
    let note = resolve_note(tx, caller, &input.note)?;
    let key = note.key();
    if note.forgotten {
        return Err(Error::conflict(format!(
            "{key} was forgotten. A person can roll it back."
        )));
    }
    if input
        .version
        .is_some_and(|expected| expected != note.version)
    {
        let message = format!(
            "{key} has changed, and is at version {}. Read it again.",
            note.version
        );
        return Err(Error::conflict(message));
    }
    let text = match input.text {
        Some(text) => validate_text(text)?,
        None => note.text.clone(),
    };
    let pinned = input.pinned.unwrap_or(note.pinned);
    if text == note.text && pinned == note.pinned {
        return note_view(tx, caller, note);
    }
    if text != note.text {
        require_no_leak(tx, caller, &note)?;
    }
    save(
        tx,
        caller,
        Note {
            text,
            pinned,
            ..note
        },
        NoteChange::Revised,
    )
}

fn forget(tx: &Tx, caller: &Caller, input: NoteKey) -> Result<api::Note> {
    let note = resolve_note(tx, caller, &input.note)?;
    if note.forgotten {
        return note_view(tx, caller, note);
    }
    save(
        tx,
        caller,
        Note {
            forgotten: true,
            ..note
        },
        NoteChange::Forgotten,
    )
}

fn roll_back(tx: &Tx, caller: &Caller, input: NoteRollback) -> Result<api::Note> {
    let note = resolve_note(tx, caller, &input.note)?;
    let target_version = input.version.unwrap_or(note.version - 1);
    let restored = match notes::find_version(tx, &note, target_version)? {
        Some(NoteVersion {
            text,
            pinned,
            forgotten,
            ..
        }) => Note {
            text,
            pinned,
            forgotten,
            ..note
        },
        // Version 0 is the state before the note existed.
        None if target_version == 0 => Note {
            forgotten: true,
            ..note
        },
        None => {
            return Err(Error::invalid_input(format!(
                "{} has only {} versions.",
                note.key(),
                note.version
            )));
        }
    };
    save(tx, caller, restored, NoteChange::RolledBack)
}

fn share(tx: &Tx, caller: &Caller, input: NoteKey) -> Result<api::Note> {
    let note = resolve_note(tx, caller, &input.note)?;
    if private_to(tx, &note)?.is_none() {
        return note_view(tx, caller, note);
    }
    save(
        tx,
        caller,
        Note {
            learned_in: None,
            ..note
        },
        NoteChange::Shared,
    )
}

/// Neither relevance nor the time of change is a stable sort key, so the cursor is an offset.
fn search_notes(db: &Db, caller: &Caller, input: NoteFilter) -> Result<Page<api::Note>> {
    let agent = input
        .agent
        .map(|name| resolve::agent(db, caller, &name))
        .transpose()?;
    let project = input
        .project
        .map(|name| resolve::project(db, caller, &name))
        .transpose()?;
    let query = readable_notes(db, caller)?
        .with_forgotten(input.forgotten.unwrap_or(false))
        .owned_by(
            agent.map(|agent| agent.id),
            project.map(|project| project.id),
        );
    let page = PageRequest::<u32>::new(input.limit, input.cursor)?;
    let search_text = validate::line("q", &input.q.unwrap_or_default(), MAX_TITLE_CHARS)?;

    let offset = page.after.unwrap_or(0);
    let notes = if search_text.is_empty() {
        query.list(db, offset as usize, page.limit + 1)?
    } else {
        query.search(
            db,
            &memory::extract_keywords(&search_text),
            offset as usize,
            page.limit + 1,
        )?
    };
    let numbered = notes
        .into_iter()
        .zip(offset.saturating_add(1)..=u32::MAX)
        .collect();
    page.page(numbered, |(_, position): &(Note, u32)| *position)
        .into_page(|(note, _)| note_view(db, caller, note))
}

fn list_versions(db: &Db, caller: &Caller, input: NoteVersions) -> Result<Page<api::NoteVersion>> {
    let note = resolve_note(db, caller, &input.note)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    notes::list_versions(db, &note, &page)?.into_page(|version| version_view(db, version))
}

/// Describes the private conversation or project that the note was learned in, if any.
fn private_to(db: &Db, note: &Note) -> Result<Option<String>> {
    match note.learned_in {
        Some(conversation) => memory::describe_if_private(db, &db.get(conversation)?),
        None => Ok(None),
    }
}

fn note_view(db: &Db, caller: &Caller, note: Note) -> Result<api::Note> {
    Ok(api::Note {
        key: note.key(),
        agent: actors::maybe_name(db, note.agent)?,
        project: note
            .project
            .map(|project| projects::name(db, project))
            .transpose()?,
        pinned: note.pinned,
        forgotten: note.forgotten,
        private_to: private_to(db, &note)?,
        version: note.version,
        author: actors::name(db, note.author)?,
        updated_at: note.updated_at,
        editable: access::is_allowed(require_may_edit(db, caller, &note))?,
        text: note.text,
    })
}

fn version_view(db: &Db, record: NoteVersion) -> Result<api::NoteVersion> {
    let NoteVersion {
        version,
        change,
        author,
        at,
        pinned,
        forgotten,
        text,
        ..
    } = record;
    Ok(api::NoteVersion {
        version,
        change,
        author: actors::name(db, author)?,
        at,
        text,
        pinned,
        forgotten,
    })
}
