//! Operations on a project's repository: access tests, worktree cleanup, diffs, line comments and
//! merges.

mod changes;

pub use changes::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Conversation, Done, Page, Project, ProjectName, Task, TaskKey};
use crate::time::Time;

operations! {
    /// Downloads a task's changes against its base branch as a unified diff. The diff is empty
    /// until the changes are first checked.
    GetTaskDiff "get_task_diff": Get "/tasks/{task}/diff" (TaskKey) -> () as Download, for Members;

    /// Comments on lines of a task's diff. The comments are posted in the task's thread as one
    /// message, which its agent receives.
    CommentOnDiff "comment_on_diff": Post "/tasks/{task}/comments"
        (NewLineComments) -> Task, for People;

    /// Lists the comments on lines of a task's diff, oldest first.
    ListLineComments "list_line_comments": Get "/tasks/{task}/comments"
        (LineCommentFilter) -> Page<LineComment>, for Members;

    /// Queues a task's branch to be merged, or opened as a pull request. This also verifies a
    /// completed task.
    MergeTask "merge_task": Post "/tasks/{task}/merge" (TaskKey) -> Task, for People, tool;

    /// Tests whether workers can reach a project's repository. The results appear in the project's
    /// `access` field.
    TestRepository "test_repository": Post "/projects/{project}/test"
        (ProjectName) -> Project, for People;

    /// Deletes a project's finished worktrees now. Worktrees with unsaved work are kept.
    CleanProject "clean_project": Post "/projects/{project}/clean"
        (ProjectName) -> Done, for People;

    /// Gives the agents in a channel or a direct conversation a disposable checkout of a project's
    /// repository.
    SetConversationProject "set_conversation_project": Put "/conversations/{conversation}/project"
        (ConversationProject) -> Conversation, for People;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLineComments {
    pub task: String,
    pub comments: Vec<NewLineComment>,
    /// A comment on the diff as a whole.
    pub body: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConversationProject {
    pub conversation: String,
    /// An empty string clears the value.
    pub project: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LineCommentFilter {
    pub task: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LineComment {
    pub id: i64,
    pub author: String,
    pub path: String,
    pub line: u32,
    pub side: Side,
    pub body: String,
    /// Whether the diff has changed since the comment was written.
    pub outdated: bool,
    pub at: Time,
}
