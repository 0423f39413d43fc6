//! Issues: discussions from which tasks can be created.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Page, Priority};
use crate::ids::{ConversationId, IssueId};
use crate::time::Time;

operations! {
    /// Opens an issue: a problem or an idea to discuss. No work starts until a task is created from
    /// it. Use it for things that you notice outside your own task.
    CreateIssue "create_issue": Post "/issues" (NewIssue) -> Issue, for Members, tool;

    /// Lists issues, newest first.
    ListIssues "list_issues": Get "/issues" (IssueFilter) -> Page<Issue>, for Members, tool;

    /// Shows an issue, with the keys of its tasks. Read its thread with `list_messages`.
    GetIssue "get_issue": Get "/issues/{issue}" (IssueKey) -> Issue, for Members, tool;

    /// Edits an issue or changes its state. Omitted fields are unchanged.
    UpdateIssue "update_issue": Patch "/issues/{issue}" (IssueChanges) -> Issue, for Members, tool;
}

string_enum! {
    IssueState {
        Open = "open",
        InProgress = "in_progress",
        Resolved = "resolved",
        Closed = "closed",
        Withdrawn = "withdrawn",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewIssue {
    #[schemars(length(min = 1, max = 500))]
    pub title: String,
    /// Markdown.
    pub description: Option<String>,
    /// Defaults to the project of the caller's own task, else the default project.
    pub project: Option<String>,
    pub priority: Option<Priority>,
    #[serde(default)]
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IssueKey {
    /// A key such as `I3`.
    pub issue: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IssueChanges {
    /// A key such as `I3`.
    pub issue: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub priority: Option<Priority>,
    pub labels: Option<Vec<String>>,
    /// One of the issue's `next_states`.
    pub state: Option<IssueState>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IssueFilter {
    /// Any of these states.
    #[serde(default)]
    pub state: Vec<IssueState>,
    pub project: Option<String>,
    pub creator: Option<String>,
    pub priority: Option<Priority>,
    pub label: Option<String>,
    /// Only issues whose thread you follow.
    pub following: Option<bool>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub id: IssueId,
    pub key: String,
    pub title: String,
    pub description: String,
    pub project: String,
    pub state: IssueState,
    /// The states that the issue can change to.
    pub next_states: Vec<IssueState>,
    pub creator: String,
    pub priority: Priority,
    pub labels: Vec<String>,
    /// The keys of the tasks created from the issue.
    pub tasks: Vec<String>,
    /// The issue's thread.
    pub conversation: ConversationId,
    pub created_at: Time,
    pub updated_at: Time,
}
