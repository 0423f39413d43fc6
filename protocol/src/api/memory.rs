//! Memory: the notes of agents and projects, and the reflection in which an agent consolidates them.

use super::agents::AgentName;
use super::common::Page;
use super::work::WorkState;
use crate::ids::ConversationId;
use crate::time::Time;

operations! {
    /// Saves a short note for later work: a fact, a convention or a lesson that is not in the code. Later briefs
    /// carry the notes that bear on them. One subject to a note; if you have one on it, call `revise_note` instead.
    Remember "remember": Post "/notes" (NewNote) -> Note, for Members, tool;

    /// Finds notes, the most relevant first. Without `q` it lists them, pinned ones first and then the newest.
    Recall "recall": Get "/notes" (NoteFilter) -> Page<Note>, for Members, tool;

    /// Rewrites, pins or unpins a note. Its earlier versions are kept.
    ReviseNote "revise_note": Patch "/notes/{note}" (NoteChanges) -> Note, for Members, tool;

    /// Forgets a note that is wrong or no longer needed. A person can bring it back.
    ForgetNote "forget_note": Delete "/notes/{note}" (NoteKey) -> Note, for Members, tool;

    /// Shows one note.
    GetNote "get_note": Get "/notes/{note}" (NoteKey) -> Note, for Members;

    /// Lists a note's versions, newest first.
    ListNoteVersions "list_note_versions": Get "/notes/{note}/versions" (NoteVersions) -> Page<NoteVersion>, for People;

    /// Makes a note what it was at an earlier version, as a new version.
    RollBackNote "roll_back_note": Post "/notes/{note}/roll-back" (NoteRollback) -> Note, for People;

    /// Lets a note that was learned in a private place be read outside it, with all its versions.
    ShareNote "share_note": Post "/notes/{note}/share" (NoteKey) -> Note, for People;

    /// Shows whether and when an agent reflects, and its latest reflections.
    GetReflection "get_reflection": Get "/agents/{agent}/reflection" (AgentName) -> Reflection, for People;

    /// Turns an agent's reflection on or off, and sets its pace and its budget.
    UpdateReflection "update_reflection": Patch "/agents/{agent}/reflection" (ReflectionChanges) -> Reflection,
    for People;

    /// Has an agent reflect once its other work is done, if anything is new. Reflection need not be turned on.
    Reflect "reflect": Post "/agents/{agent}/reflect" (AgentName) -> Reflected, for People;
}

words! {
    NoteChange {
        Created = "created",
        Revised = "revised",
        Forgotten = "forgotten",
        RolledBack = "rolled_back",
        Shared = "shared",
    }
}

inputs! {
    #[derive(Default)]
    NewNote {
        /// Markdown, up to 4 KiB. It is found by its words, so name the subject.
        text: String,
        /// Makes it a note of this project, for every agent that works there. By default it is your own.
        project: Option<String>,
        /// For a person: the agent whose note it is.
        agent: Option<String>,
        /// Every brief carries a pinned note, so pin little.
        pinned: Option<bool>,
    }

    NoteKey {
        /// A key such as `N4`.
        note: String,
    }

    #[derive(Default)]
    NoteChanges {
        /// A key such as `N4`.
        note: String,
        /// The whole new text.
        text: Option<String>,
        pinned: Option<bool>,
        /// The version that you read. If the note has changed since, the edit is refused.
        version: Option<u32>,
    }

    NoteRollback {
        note: String,
        /// By default, the one before the latest. 0 is before the note existed, and forgets it.
        version: Option<u32>,
    }

    #[derive(Default)]
    ReflectionChanges {
        agent: String,
        enabled: Option<bool>,
        /// How long after the first new thing it reflects: six hours at first.
        after_seconds: Option<u32>,
        /// The tokens that one reflection may use: 500,000 at first.
        token_budget: Option<u32>,
    }
}

paged_inputs! {
    NoteFilter {
        /// Words, of which any may match.
        q: Option<String>,
        /// Only this agent's own notes.
        agent: Option<String>,
        /// Only this project's notes.
        project: Option<String>,
        /// List the forgotten ones instead.
        forgotten: Option<bool>,
    }

    NoteVersions {
        note: String,
    }
}

outputs! {
    Note {
        key: String,
        /// Whose it is: an agent's or a project's.
        agent: Option<String>,
        project: Option<String>,
        text: String,
        pinned: bool,
        forgotten: bool,
        /// The private place where it was learned, outside which it is not shown.
        private_to: Option<String>,
        version: u32,
        /// Of the latest version.
        author: String,
        updated_at: Time,
        /// Whether the caller may change it.
        editable: bool,
    }

    NoteVersion {
        /// Counts from 1.
        version: u32,
        change: NoteChange,
        author: String,
        at: Time,
        text: String,
        pinned: bool,
        forgotten: bool,
    }

    Reflection {
        agent: String,
        enabled: bool,
        after_seconds: u32,
        token_budget: u32,
        /// How many things it has not reflected on yet.
        news: u32,
        /// Null unless it is turned on and something is new.
        next_at: Option<Time>,
        /// The latest ten, newest first.
        recent: Vec<ReflectionRun>,
        /// Whether the caller may change these settings.
        editable: bool,
    }

    /// One reflection, on the agent's work in one project.
    ReflectionRun {
        project: String,
        state: WorkState,
        tokens: i64,
        /// Holds what the agent said of it.
        conversation: ConversationId,
        created_at: Time,
    }

    Reflected {
        /// One reflection is queued for each of these projects. Empty if nothing is new.
        projects: Vec<String>,
    }
}
