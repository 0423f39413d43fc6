//! Memory: the notes of agents and projects, and reflection, in which an agent consolidates its
//! notes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{AgentName, Page, WorkState};
use crate::ids::ConversationId;
use crate::time::Time;

operations! {
    /// Saves a short note for later work: a fact, a convention or a lesson that is not in the code.
    /// Later prompts include the relevant notes. Use one note per subject; if one exists, call
    /// `revise_note` instead.
    Remember "remember": Post "/notes" (NewNote) -> Note, for Members, tool;

    /// Searches notes, most relevant first. Without `q`, lists pinned notes first and then the
    /// newest.
    Recall "recall": Get "/notes" (NoteFilter) -> Page<Note>, for Members, tool;

    /// Rewrites, pins or unpins a note. Its earlier versions are kept.
    ReviseNote "revise_note": Patch "/notes/{note}" (NoteChanges) -> Note, for Members, tool;

    /// Forgets a note that is wrong or no longer needed. A person can restore it.
    ForgetNote "forget_note": Delete "/notes/{note}" (NoteKey) -> Note, for Members, tool;

    /// Shows one note.
    GetNote "get_note": Get "/notes/{note}" (NoteKey) -> Note, for Members;

    /// Lists a note's versions, newest first.
    ListNoteVersions "list_note_versions": Get "/notes/{note}/versions"
        (NoteVersions) -> Page<NoteVersion>, for People;

    /// Restores an earlier version of a note, as a new version.
    RollBackNote "roll_back_note": Post "/notes/{note}/roll-back"
        (NoteRollback) -> Note, for People;

    /// Makes a note from a private conversation or project readable outside it, with all its
    /// versions.
    ShareNote "share_note": Post "/notes/{note}/share" (NoteKey) -> Note, for People;

    /// Returns an agent's reflection settings, its next reflection time and its latest reflections.
    GetReflection "get_reflection": Get "/agents/{agent}/reflection"
        (AgentName) -> Reflection, for People;

    /// Turns an agent's reflection on or off, and sets its delay and token budget.
    UpdateReflection "update_reflection": Patch "/agents/{agent}/reflection"
        (ReflectionChanges) -> Reflection, for People;

    /// Queues a reflection to run after the agent's other work, if there is anything new. Works
    /// even if automatic reflection is off.
    Reflect "reflect": Post "/agents/{agent}/reflect" (AgentName) -> QueuedReflections, for People;
}

string_enum! {
    NoteChange {
        Created = "created",
        Revised = "revised",
        Forgotten = "forgotten",
        RolledBack = "rolled_back",
        Shared = "shared",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNote {
    /// Markdown, up to 4 KiB. Search matches words, so name the subject.
    pub text: String,
    /// Shares the note with every agent in this project. By default the note is your own.
    pub project: Option<String>,
    /// For a person: the agent that owns the note.
    pub agent: Option<String>,
    /// Every prompt includes pinned notes, so pin few.
    pub pinned: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteKey {
    /// A key such as `N4`.
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteChanges {
    /// A key such as `N4`.
    pub note: String,
    /// The full new text.
    pub text: Option<String>,
    pub pinned: Option<bool>,
    /// The version that you read. The edit is rejected if the note has changed since.
    pub version: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteRollback {
    pub note: String,
    /// Defaults to the previous version. 0 means before the note existed, and forgets the note.
    pub version: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReflectionChanges {
    pub agent: String,
    pub enabled: Option<bool>,
    /// The delay from the first new activity to the reflection. Initially six hours.
    pub after_seconds: Option<u32>,
    /// The token limit for one reflection. Initially 500,000.
    pub token_budget: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteFilter {
    /// Search words. A note matches if it has any of them.
    pub q: Option<String>,
    /// Only this agent's own notes.
    pub agent: Option<String>,
    /// Only this project's notes.
    pub project: Option<String>,
    /// List forgotten notes instead.
    pub forgotten: Option<bool>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoteVersions {
    pub note: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub key: String,
    /// The agent that owns the note. Null for a project's note.
    pub agent: Option<String>,
    pub project: Option<String>,
    pub text: String,
    pub pinned: bool,
    pub forgotten: bool,
    /// The private conversation or project that the note came from. The note is hidden elsewhere.
    pub private_to: Option<String>,
    pub version: u32,
    /// The author of the latest version.
    pub author: String,
    pub updated_at: Time,
    /// Whether the caller may change the note.
    pub editable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NoteVersion {
    /// Starts at 1.
    pub version: u32,
    pub change: NoteChange,
    pub author: String,
    pub at: Time,
    pub text: String,
    pub pinned: bool,
    pub forgotten: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reflection {
    pub agent: String,
    pub enabled: bool,
    pub after_seconds: u32,
    pub token_budget: u32,
    /// The number of new items that the agent has not reflected on.
    pub news: u32,
    /// Null unless reflection is enabled and there are new items.
    pub next_at: Option<Time>,
    /// The latest ten reflections, newest first.
    pub recent: Vec<ReflectionRun>,
    /// Whether the caller may change these settings.
    pub editable: bool,
}

/// One reflection on the agent's work in one project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReflectionRun {
    pub project: String,
    pub state: WorkState,
    pub tokens: i64,
    /// The thread with the agent's report.
    pub conversation: ConversationId,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Reflected")]
pub struct QueuedReflections {
    /// One reflection is queued for each of these projects. Empty if nothing is new.
    pub projects: Vec<String>,
}
