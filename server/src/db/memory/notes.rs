//! Notes and their versions. [`save`] is the only writer. It does not know who may read a note, or what a word is.

use belay_protocol::api::NoteChange;
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId};
use belay_protocol::time::Time;

use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Record, Scope, Tx, record};
use crate::{Error, Result};

/// That one agent or project remembers.
const MOST_NOTES: u32 = 1000;

record! {
    Note in "notes" {
        id: i64,
        org: OrgId,
        number: i64,
        agent: Option<ActorId>,
        project: Option<ProjectId>,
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
    Version in "note_versions" {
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
            number: tx.value("SELECT coalesce(max(number), 0) + 1 FROM notes WHERE org = ?", &[&org])?,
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

pub fn number_in(key: &str) -> Option<i64> {
    key.trim().strip_prefix(['N', 'n'])?.parse().ok()
}

/// Stores a note as its next version. `words` are those of its text.
pub fn save(
    tx: &Tx,
    initiator: Initiator,
    note: Note,
    author: ActorId,
    change: NoteChange,
    words: &[String],
) -> Result<Note> {
    let others = "SELECT count(*) FROM notes WHERE (agent = ? OR project = ?) AND NOT forgotten AND id != ?";
    if !note.forgotten && tx.value::<u32>(others, &[&note.agent, &note.project, &note.id])? >= MOST_NOTES {
        let detail = format!("An agent or a project keeps at most {MOST_NOTES} notes. Merge or forget some first.");
        return Err(Error::new(Code::LimitExceeded, detail));
    }
    let note = Note { version: note.version + 1, author, updated_at: tx.now, ..note };
    let Note { id, version, learned_in, pinned, forgotten, .. } = note;
    if version == 1 {
        tx.insert(&note)?;
    } else {
        tx.execute(
            "UPDATE notes SET version = ?, author = ?, updated_at = ?, learned_in = ?, pinned = ?, forgotten = ?,
             text = ? WHERE id = ?",
            &[&version, &author, &tx.now, &learned_in, &pinned, &forgotten, &note.text, &id],
        )?;
        tx.execute("DELETE FROM note_words WHERE rowid = ?", &[&id])?;
    }
    tx.execute("INSERT INTO note_words (rowid, words) VALUES (?, ?)", &[&id, &words.join(" ")])?;
    tx.insert(&Version { note: id, version, change, author, at: tx.now, pinned, forgotten, text: note.text.clone() })?;

    let place = learned_in.map(Scope::Conversation).or(note.project.map(Scope::Project));
    tx.publish(
        initiator,
        note.org,
        place.unwrap_or(Scope::Org),
        Event::NoteChanged { note: note.key(), version, change },
    );
    Ok(note)
}

pub fn version(db: &Db, note: &Note, version: u32) -> Result<Option<Version>> {
    db.find("WHERE note = ? AND version = ?", &[&note.id, &version])
}

/// Pinned ones first, and then the newest.
pub fn listed(db: &Db, filter: Filter, skip: usize, count: usize) -> Result<Vec<Note>> {
    let order = format!("ORDER BY pinned DESC, updated_at DESC, id DESC LIMIT {count} OFFSET {skip}");
    db.all(&format!("{} {order}", filter.clause()), &filter.params())
}

/// Those that hold any of the words, the most relevant first.
pub fn matching(db: &Db, filter: Filter, words: &[String], skip: usize, count: usize) -> Result<Vec<Note>> {
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let any = words.iter().map(|word| format!("\"{}\"", word.replace('"', ""))).collect::<Vec<_>>().join(" OR ");
    let filter = filter.and_with("note_words MATCH ?v", any);
    let sql = format!(
        "SELECT {} FROM note_words CROSS JOIN notes ON id = note_words.rowid {}
         ORDER BY bm25(note_words), id DESC LIMIT {count} OFFSET {skip}",
        Note::COLUMNS,
        filter.clause()
    );
    db.rows(&sql, &filter.params(), Note::from_row)
}
