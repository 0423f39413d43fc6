//! The notes and reflections that a reader can see.
//!
//! An agent may repeat in a conversation whatever it has read. So a run gets only the notes that
//! everyone who can see its conversation may know, even if its agent can see more elsewhere.

use belay_protocol::ids::{ActorId, OrgId, ProjectId};

use super::visibility;
use crate::Result;
use crate::db::conversations::{Conversation, checkouts};
use crate::db::memory::notes::{self, Note};
use crate::db::memory::reflections::Reflection;
use crate::store::{Db, Filter, Record};

pub enum NoteReader {
    /// A caller outside a run, who reads the notes of every project and conversation that it sees.
    Actor { actor: ActorId, org: OrgId },
    /// An agent's run in a conversation.
    Run {
        agent: ActorId,
        conversation: Conversation,
    },
}

/// A set of notes, to be read with [`Self::list`] or [`Self::search`].
pub struct NoteQuery(Filter);

impl NoteQuery {
    pub fn readable_by(reader: &NoteReader) -> Self {
        Self(match reader {
            NoteReader::Actor { actor, org } => readable_by_actor(*actor, *org),
            NoteReader::Run {
                agent,
                conversation,
            } => readable_by_run(*agent, conversation),
        })
    }

    /// The notes that apply to an agent's work in a conversation: the agent's own, and those of the
    /// conversation's project.
    pub fn for_work(db: &Db, agent: ActorId, conversation: &Conversation) -> Result<Self> {
        let project = checkouts::find_project(db, conversation)?;
        let readable = readable_by_run(agent, conversation);
        Ok(Self(
            readable
                .and("NOT forgotten")
                .and_with("agent = ?1 OR project = ?v", project),
        ))
    }

    pub fn pinned(self) -> Self {
        Self(self.0.and("pinned"))
    }

    pub fn unpinned(self) -> Self {
        Self(self.0.and("NOT pinned"))
    }

    pub fn with_forgotten(self, forgotten: bool) -> Self {
        Self(self.0.and_with("forgotten = ?v", forgotten))
    }

    /// Keeps the notes of these owners. `None` matches any owner.
    pub fn owned_by(self, agent: Option<ActorId>, project: Option<ProjectId>) -> Self {
        Self(
            self.0
                .and_if("agent = ?v", agent)
                .and_if("project = ?v", project),
        )
    }

    pub fn find_by_key(self, db: &Db, key: &str) -> Result<Option<Note>> {
        let filter = self.0.and_with("number = ?v", notes::parse_key(key));
        db.find(filter.clause(), &filter.params())
    }

    /// Pinned notes first, and then the most recently changed.
    pub fn list(self, db: &Db, offset: usize, limit: usize) -> Result<Vec<Note>> {
        let clause = format!(
            "{} ORDER BY pinned DESC, updated_at DESC, id DESC LIMIT {limit} OFFSET {offset}",
            self.0.clause()
        );
        db.all(&clause, &self.0.params())
    }

    /// The notes that contain any of the words, the most relevant first.
    pub fn search(
        self,
        db: &Db,
        words: &[String],
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Note>> {
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let quoted: Vec<_> = words
            .iter()
            .map(|word| format!("\"{}\"", word.replace('"', "")))
            .collect();
        let filter = self.0.and_with("note_words MATCH ?v", quoted.join(" OR "));
        let sql = format!(
            "SELECT {} FROM note_words CROSS JOIN notes ON id = note_words.rowid {}
             ORDER BY bm25(note_words), id DESC LIMIT {limit} OFFSET {offset}",
            Note::COLUMNS,
            filter.clause()
        );
        db.rows(&sql, &filter.params(), Note::from_row)
    }
}

fn readable_by_actor(actor: ActorId, org: OrgId) -> Filter {
    Filter::with_first(actor)
        .and_with("org = ?v", org)
        .and(&format!(
            "project IS NULL OR {}",
            visibility::project_visible("notes.project")
        ))
        .and(&format!(
            "learned_in IS NULL OR {}",
            visibility::conversation_visible("notes.learned_in")
        ))
}

/// The agent's own notes and those of projects, if they are public or belong to this conversation
/// or its project.
fn readable_by_run(agent: ActorId, conversation: &Conversation) -> Filter {
    let public_or_current = |project: &str| {
        format!("{project} IN (SELECT id FROM projects WHERE NOT private OR id = ?2)")
    };
    let source_is_readable = format!(
        "learned_in IS NULL OR learned_in = ?v OR EXISTS (SELECT 1 FROM conversations c
         WHERE c.id = notes.learned_in AND iif(c.project IS NULL, NOT c.private, {}))",
        public_or_current("c.project")
    );
    Filter::with_first(agent)
        // Always true. It binds the conversation's project as `?2`.
        .and_with("?v IS ?v", conversation.project)
        .and_with("org = ?v", conversation.org)
        .and(&format!(
            "agent = ?1 OR {}",
            public_or_current("notes.project")
        ))
        .and_with(&source_is_readable, conversation.id)
}

/// An agent's ten latest reflections in the projects that `viewer` can see, newest first.
pub fn list_recent_reflections(
    db: &Db,
    viewer: ActorId,
    agent: ActorId,
) -> Result<Vec<Reflection>> {
    let visible = visibility::project_visible("reflections.project");
    db.all(
        &format!("WHERE agent = ?2 AND {visible} ORDER BY item DESC LIMIT 10"),
        &[&viewer, &agent],
    )
}
