//! Issues: discussions that may yield tasks.

use super::common::Page;
use super::tasks::Priority;
use crate::ids::{ConversationId, IssueId};
use crate::time::Time;

operations! {
    /// Opens an issue: a problem or an idea to discuss. Nobody starts work on it until a task is made of it, so use
    /// it for things that you notice outside your own task.
    CreateIssue "create_issue": Post "/issues" (NewIssue) -> Issue, for Members, tool;

    /// Lists issues, newest first.
    ListIssues "list_issues": Get "/issues" (IssueFilter) -> Page<Issue>, for Members, tool;

    /// Shows an issue, with the keys of its tasks. Read its thread with `list_messages`.
    GetIssue "get_issue": Get "/issues/{issue}" (IssueKey) -> Issue, for Members, tool;

    /// Edits an issue or moves it to another state. What you leave out stays as it is.
    UpdateIssue "update_issue": Patch "/issues/{issue}" (IssueChanges) -> Issue, for Members, tool;
}

words! {
    IssueState {
        Open = "open",
        InProgress = "in_progress",
        Resolved = "resolved",
        Closed = "closed",
        Withdrawn = "withdrawn",
    }
}

inputs! {
    #[derive(Default)]
    NewIssue {
        #[schemars(length(min = 1, max = 500))]
        title: String,
        /// Markdown.
        description: Option<String>,
        /// By default the project of the caller's own task, else the default project.
        project: Option<String>,
        priority: Option<Priority>,
        #[serde(default)]
        labels: Vec<String>,
    }

    IssueKey {
        /// A key such as `I3`.
        issue: String,
    }

    #[derive(Default)]
    IssueChanges {
        /// A key such as `I3`.
        issue: String,
        title: Option<String>,
        description: Option<String>,
        priority: Option<Priority>,
        labels: Option<Vec<String>>,
        /// One of the issue's `next_states`.
        state: Option<IssueState>,
    }
}

paged_inputs! {
    IssueFilter {
        /// Any of these states.
        #[serde(default)]
        state: Vec<IssueState>,
        project: Option<String>,
        creator: Option<String>,
        priority: Option<Priority>,
        label: Option<String>,
        /// Only those whose thread you follow.
        following: Option<bool>,
    }
}

outputs! {
    Issue {
        id: IssueId,
        key: String,
        title: String,
        description: String,
        project: String,
        state: IssueState,
        /// Where it can move from here.
        next_states: Vec<IssueState>,
        creator: String,
        priority: Priority,
        labels: Vec<String>,
        /// The keys of the tasks that came of it.
        tasks: Vec<String>,
        /// Its thread.
        conversation: ConversationId,
        created_at: Time,
        updated_at: Time,
    }
}
