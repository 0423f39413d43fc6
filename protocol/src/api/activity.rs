//! Activity: the stored output and tool calls of agents' runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Order, Page};
use crate::ids::RunId;
use crate::time::Time;

operations! {
    /// Lists the agents' tool calls and output on a task, newest first.
    ListTaskActivity "list_task_activity": Get "/tasks/{task}/activity"
        (TaskActivityFilter) -> Page<Activity>, for Members, tool;

    /// Lists an agent's tool calls and output, newest first.
    ListAgentActivity "list_agent_activity": Get "/agents/{agent}/activity"
        (AgentActivityFilter) -> Page<Activity>, for Members;

    /// Downloads the full text of an activity entry.
    GetActivityContent "get_activity_content": Get "/activity/{entry}/content"
        (ActivityName) -> () as Download, for Members;
}

string_enum! {
    ActivityKind {
        /// A line that a program printed.
        Output = "output",
        /// Text written by the model.
        Text = "text",
        Thinking = "thinking",
        /// `text` is the tool's main argument, such as the command or the path.
        ToolCall = "tool_call",
        /// `text` is what the tool returned.
        ToolResult = "tool_result",
        /// A status message about the run.
        Status = "status",
        Error = "error",
        /// Output was lost here.
        Gap = "gap",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskActivityFilter {
    /// A key such as `T12`.
    pub task: String,
    /// `desc` by default.
    pub order: Option<Order>,
    /// Only entries with a higher `id`.
    pub after: Option<i64>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentActivityFilter {
    pub agent: String,
    /// `desc` by default.
    pub order: Option<Order>,
    /// Only entries with a higher `id`.
    pub after: Option<i64>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActivityName {
    pub entry: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    /// Increases in the order in which entries are stored.
    pub id: i64,
    pub kind: ActivityKind,
    /// At most 16 KiB.
    pub text: String,
    pub at: Time,
    pub agent: String,
    pub task: Option<String>,
    pub run: RunId,
    pub stderr: bool,
    /// Whether the entry comes from a subagent that the agent's CLI started.
    #[serde(default)]
    pub subagent: bool,
    pub tool: Option<String>,
    /// The id that links a tool call to its result, within a run.
    pub call: Option<String>,
    /// Whether the tool succeeded.
    pub ok: Option<bool>,
    /// The tool call's full input, formatted for display. For an edit, a unified diff.
    pub detail: Option<String>,
    pub detail_language: Option<String>,
    /// The size of the full text in bytes. Set when `text` is only a preview.
    pub size: Option<i64>,
    /// Whether the line exceeded the size limit and was truncated.
    pub cut: bool,
}
