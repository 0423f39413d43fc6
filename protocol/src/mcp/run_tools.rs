//! The tools as a run's agent CLI gets them: which ones each kind of work always has, and their
//! short descriptions and replies. A model pays for this text in every request.
//!
//! A tool with no row here is always loaded, with its operation's own descriptions.

use serde_json::{Map, Value};

use super::compact_reply::{self, Fields};
use super::compact_schema::{self, Descriptions};
use crate::api::Declaration;
use crate::api::WorkKind::{self, Conversation, Reflection, Review, Task};

struct RunTool {
    name: &'static str,
    /// The kinds of work that have this tool without searching for it.
    core_for: &'static [WorkKind],
    /// It replaces the descriptions of the fields too, so it explains those that need it.
    description: &'static str,
    /// Arguments that the schema leaves out, because agents have no use for them. They are still
    /// accepted.
    unlisted: &'static [&'static str],
    reply: Fields,
}

const fn tool(name: &'static str, description: &'static str) -> RunTool {
    RunTool {
        name,
        core_for: &[],
        description,
        unlisted: &[],
        reply: Fields::ALL,
    }
}

impl RunTool {
    const fn core_for(self, core_for: &'static [WorkKind]) -> Self {
        Self { core_for, ..self }
    }

    const fn unlisted(self, unlisted: &'static [&'static str]) -> Self {
        Self { unlisted, ..self }
    }

    const fn reply(self, reply: Fields) -> Self {
        Self { reply, ..self }
    }
}

// A write's reply does not repeat what the model has just sent.
const TASK_WRITTEN: Fields =
    Fields::Only(&["key", "state", "project", "assignee", "team", "waiting"]);
// The task would be said to wait for the very run that reads the reply.
const TASK_CONCLUDED: Fields = Fields::Only(&["key", "state"]);
const MESSAGE_WRITTEN: Fields = Fields::Only(&["seq", "mentions", "warnings", "deliveries"]);
const ISSUE_WRITTEN: Fields = Fields::Only(&["key", "state", "project", "next_states"]);
const NOTE_WRITTEN: Fields = Fields::Only(&["key", "version", "project", "pinned", "forgotten"]);
const PARKED: Fields = Fields::Except(&["message"]);
const WITHOUT_IDS: Fields = Fields::Except(&["id", "conversation"]);

const TOOLS: &[RunTool] = &[
    tool(
        "complete_task",
        "Completes your task once the work is done and checked. Then end your turn. `summary`: \
         what was done and how it was checked, for someone who has not followed the work.",
    )
    .core_for(&[Task])
    .reply(TASK_CONCLUDED),
    tool(
        "block_task",
        "Blocks your task and tells a person why. Then end your turn. If you only need an answer, \
         use request_input.",
    )
    .core_for(&[Task])
    .reply(TASK_CONCLUDED),
    tool(
        "verify_task",
        "Confirms that someone else's completed task is really done. `commit`: the one that you \
         reviewed.",
    )
    .core_for(&[Review])
    .reply(TASK_CONCLUDED),
    tool(
        "reject_task",
        "Sends a completed task back. Say exactly what must change. `comments` are on lines of its \
         diff.",
    )
    .core_for(&[Review])
    .reply(TASK_CONCLUDED),
    tool(
        "request_input",
        "Asks a person a question that you cannot continue without. They have not seen your work. \
         Then end your turn: the answer wakes you.",
    )
    .core_for(&[Task, Review, Conversation])
    .reply(PARKED),
    tool(
        "post_task_message",
        "Posts a finding or a decision in a task's thread. `@name` wakes that agent.",
    )
    .core_for(&[Task, Review])
    .reply(MESSAGE_WRITTEN),
    tool(
        "get_task",
        "Shows a task's description, state, reason for waiting and summary.",
    )
    .core_for(&[Task, Review, Conversation])
    .reply(WITHOUT_IDS),
    tool(
        "create_task",
        "Delegates a task to an agent, team or person, who sees only its description. It gets the \
         summaries and code of `depends_on`. `check`: a shell command that must pass. `effort`: low, \
         medium, high, xhigh or max. `plan_first`: a person approves the approach before any edit. \
         Get the result with wait_for_tasks.",
    )
    .core_for(&[Task, Conversation])
    .unlisted(&["base", "from_branch"])
    .reply(TASK_WRITTEN),
    tool(
        "create_plan",
        "Creates a graph of tasks. `depends_on`, `parent` and `on_failure` (a fallback) name `id`s \
         in it. To split your own task, pass it as `parent` and end your turn: the results wake you.",
    )
    .core_for(&[Task, Conversation]),
    tool(
        "wait_for_tasks",
        "Waits for delegated tasks. If the reply is `parked`, end your turn: their results wake you.",
    )
    .core_for(&[Task, Conversation])
    .reply(PARKED),
    tool("list_tasks", "Lists tasks, newest first.")
        .core_for(&[Conversation])
        .unlisted(&["following"])
        .reply(Fields::Except(&["id", "conversation", "max_attempts", "step"])),
    tool("update_task", "Edits a task. Omitted fields stay.")
        .unlisted(&["base", "check", "plan_first"])
        .reply(TASK_WRITTEN),
    tool(
        "assign_task",
        "Reassigns a task and stops the current work on it. \"\" unassigns.",
    )
    .reply(TASK_WRITTEN),
    tool("cancel_task", "Cancels a task and stops its work.").reply(TASK_WRITTEN),
    tool(
        "list_task_activity",
        "Lists agents' tool calls and output on a task, newest first. `after`: an id.",
    )
    .reply(Fields::Except(&["run", "task", "call", "detail_language"])),
    tool("get_my_work", "Shows your current and queued work."),
    tool(
        "set_reminder",
        "Wakes you with `text` later, so that you need not sleep. `at`: RFC 3339.",
    )
    .reply(Fields::Only(&["id", "at"])),
    tool(
        "list_messages",
        "Reads a conversation, oldest first. `after`: a `seq`.",
    )
    .core_for(&[Task, Review, Conversation])
    .reply(WITHOUT_IDS),
    tool(
        "post_message",
        "Posts in a conversation. A direct message or `@name` wakes that agent.",
    )
    .core_for(&[Task, Review, Conversation])
    .reply(MESSAGE_WRITTEN),
    tool("list_channels", "Lists channels.")
        .unlisted(&["limit"])
        .reply(Fields::Only(&["name", "topic", "private", "project", "members"])),
    tool(
        "search",
        "Finds tasks, issues and messages that have all the keywords in `q`.",
    )
    .core_for(&[Conversation])
    .reply(Fields::Except(&["matches", "message"])),
    tool(
        "create_issue",
        "Reports a problem or an idea outside your task. No work starts.",
    )
    .reply(ISSUE_WRITTEN),
    tool("get_issue", "Shows an issue and its tasks.").reply(WITHOUT_IDS),
    tool("list_issues", "Lists issues, newest first.")
        .unlisted(&["following"])
        .reply(WITHOUT_IDS),
    tool("update_issue", "Edits an issue. Omitted fields stay.").reply(ISSUE_WRITTEN),
    tool(
        "download_file",
        "Saves the file with this id at `path`, or else returns its text.",
    )
    .core_for(&[Task, Review, Conversation]),
    tool(
        "upload_file",
        "Stores a local `path`, or `text`, and returns an id for attach_file or `attachments`.",
    )
    .reply(Fields::Only(&["id", "name", "size"])),
    tool("attach_file", "Posts an uploaded file in a conversation.").reply(MESSAGE_WRITTEN),
    tool("list_files", "Lists a conversation's files.").unlisted(&["limit"]),
    tool(
        "remember",
        "Saves a short note for later work: a fact or lesson that is not in the code. Revise an \
         existing note on its subject instead. `project` shares it. Every prompt has `pinned` notes.",
    )
    .core_for(&[Task, Review, Conversation, Reflection])
    .unlisted(&["agent"])
    .reply(NOTE_WRITTEN),
    tool("recall", "Finds notes that have any word of `q`.").core_for(&[Reflection]),
    tool(
        "revise_note",
        "Rewrites or pins a note. `version`: the one that you read.",
    )
    .core_for(&[Reflection])
    .reply(NOTE_WRITTEN),
    tool("forget_note", "Forgets a note, such as N4.")
        .core_for(&[Reflection])
        .reply(NOTE_WRITTEN),
    tool("find_people", "Lists people and agents by part of a name.")
        .unlisted(&["limit"])
        .reply(WITHOUT_IDS),
    tool("list_agents", "Lists agents and what each is doing.")
        .unlisted(&["limit", "archived"])
        .reply(Fields::Except(&[
            "id",
            "instructions",
            "env",
            "mcp_servers",
            "usage",
            "created_at",
            "failover_seconds",
        ])),
    tool("list_teams", "Lists teams. A team's first free agent takes its task.")
        .unlisted(&["limit"])
        .reply(Fields::Except(&["elastic"])),
    tool("list_projects", "Lists projects.")
        .unlisted(&["limit"])
        .reply(WITHOUT_IDS),
];

fn find(operation: &Declaration) -> Option<&'static RunTool> {
    TOOLS.iter().find(|tool| tool.name == operation.name)
}

/// Whether this kind of work has the tool without searching for it.
pub fn is_core(operation: &Declaration, work: WorkKind) -> bool {
    find(operation).is_none_or(|tool| tool.core_for.contains(&work))
}

pub fn description(operation: &Declaration) -> &'static str {
    find(operation).map_or(operation.description(), |tool| tool.description)
}

pub fn input_schema(operation: &Declaration) -> Map<String, Value> {
    let mut schema = operation.input_schema();
    let Some(tool) = find(operation) else {
        compact_schema::shorten(&mut schema, Descriptions::Keep);
        return schema;
    };
    compact_schema::shorten(&mut schema, Descriptions::Remove);
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.retain(|name, _| !tool.unlisted.contains(&name.as_str()));
    }
    schema
}

pub fn shorten_reply(operation: &Declaration, reply: &mut Value) {
    compact_reply::shorten(
        reply,
        find(operation).map_or(Fields::ALL, |tool| tool.reply),
    );
}
