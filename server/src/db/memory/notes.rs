//! Notes and their versions. [`save`] is the only writer. The queries that depend on who is
//! reading are in `db::reads::memory`.

use belay_protocol::api::{NoteChange, Order};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId};
use belay_protocol::time::Time;

use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};
use crate::{Error, Result};

/// The limit for one agent or project. Forgotten notes do not count.
const MAX_NOTES_PER_OWNER: u32 = 1000;

record! {
    Note in "notes" {
        id: i64,
        org: OrgId,
        number: i64,
        /// The owner is either an agent or a project.
        agent: Option<ActorId>,
        project: Option<ProjectId>,
        /// The conversation of the run that wrote the note. If that conversation is private, so is
        /// the note.
        learned_in: Option<ConversationId>,
        version: u32,
        author: ActorId,
        updated_at: Time,
        pinned: bool,
        forgotten: bool,
        text: String,
    }
}

record! {
    NoteVersion in "note_versions" {
        note: i64,
        version: u32,
        change: NoteChange,
        author: ActorId,
        at: Time,
        pinned: bool,
        forgotten: bool,
        text: String,
    }
}

impl Note {
    /// An empty note with no owner, not yet stored.
    pub fn new(tx: &Tx, org: OrgId, author: ActorId) -> Result<Self> {
        Ok(Self {
            id: tx.value("SELECT coalesce(max(id), 0) + 1 FROM notes", &[])?,
            org,
            number: tx.value(
                "SELECT coalesce(max(number), 0) + 1 FROM notes WHERE org = ?",
                &[&org],
            )?,
            agent: None,
            project: None,
            learned_in: None,
            version: 0,
            author,
            updated_at: tx.now,
            pinned: false,
            forgotten: false,
            text: String::new(),
        })
    }

    pub fn key(&self) -> String {
        format!("N{}", self.number)
    }
}

/// The number in a key such as `N12`.
pub fn parse_key(key: &str) -> Option<i64> {
    key.trim().strip_prefix(['N', 'n'])?.parse().ok()
}

/// Stores a note as its next version. `words` are the note's terms for the search index.
pub fn save(
    tx: &Tx,
    initiator: Initiator,
    note: Note,
    author: ActorId,
    change: NoteChange,
    words: &[String],
) -> Result<Note> {
    let count_others =
        "SELECT count(*) FROM notes WHERE (agent = ? OR project = ?) AND NOT forgotten AND id != ?";
    if !note.forgotten
        && tx.value::<u32>(count_others, &[&note.agent, &note.project, &note.id])?
            >= MAX_NOTES_PER_OWNER
    {
        let message = format!(
            "An agent or a project can have at most {MAX_NOTES_PER_OWNER} notes. Merge or forget \
             some first."
        );
        return Err(Error::new(Code::LimitExceeded, message));
    }
    let note = Note {
        version: note.version + 1,
        author,
        updated_at: tx.now,
        ..note
    };
    let Note {
        id,
        version,
        learned_in,
        pinned,
        forgotten,
        ..
    } = note;
    if version == 1 {
        tx.insert(&note)?;
    } else {
        tx.execute(
            "UPDATE notes SET version = ?, author = ?, updated_at = ?, learned_in = ?, pinned = ?,
             forgotten = ?, text = ? WHERE id = ?",
            &[
                &version,
                &author,
                &tx.now,
                &learned_in,
                &pinned,
                &forgotten,
                &note.text,
                &id,
            ],
        )?;
        tx.execute("DELETE FROM note_words WHERE rowid = ?", &[&id])?;
    }
    tx.execute(
        "INSERT INTO note_words (rowid, words) VALUES (?, ?)",
        &[&id, &words.join(" ")],
    )?;
    tx.insert(&NoteVersion {
        note: id,
        version,
        change,
        author,
        at: tx.now,
        pinned,
        forgotten,
        text: note.text.clone(),
    })?;

    let scope = match (learned_in, note.project) {
        (Some(conversation), _) => Scope::Conversation(conversation),
        (None, Some(project)) => Scope::Project(project),
        (None, None) => Scope::Org,
    };
    tx.publish(
        initiator,
        note.org,
        scope,
        Event::NoteChanged {
            note: note.key(),
            version,
            change,
        },
    );
    Ok(note)
}

pub fn find_version(db: &Db, note: &Note, version: u32) -> Result<Option<NoteVersion>> {
    db.find("WHERE note = ? AND version = ?", &[&note.id, &version])
}

/// Newest first.
pub fn list_versions(
    db: &Db,
    note: &Note,
    page: &PageRequest<u32>,
) -> Result<RecordPage<NoteVersion>> {
    let filter = Filter::with_first(note.id).and("note = ?1");
    page.list(
        db,
        filter,
        Sort::by("version", Order::Desc, |version: &NoteVersion| {
            version.version
        }),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_letter_n_and_a_number() {
        let cases = [
            ("N12", Some(12)),
            (" n3 ", Some(3)),
            ("12", None),
            ("N", None),
            ("T1", None),
        ];
        for (key, expected) in cases {
            assert_eq!(parse_key(key), expected, "{key:?}");
        }
    }
}
