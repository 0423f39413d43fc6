//! Operations on a project's repository: access tests, cleanup, revisions, diffs, line comments and
//! merges.

mod changes;
mod folders;
mod merge_queue;
mod revisions;

pub use changes::*;
pub use folders::*;
pub use merge_queue::*;
pub use revisions::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{
    Conversation, Done, OptionalTaskReason, Page, Project, ProjectName, Task, TaskKey, current,
};
use crate::time::Time;

operations! {
    /// Downloads a task's own changes as a unified diff. The diff is empty
    /// until the changes are first checked.
    GetTaskDiff "get_task_diff": Get "/tasks/{task}/diff"
        (DiffQuery) -> () as Download, for Members;

    /// Reads a task's own changes as a unified diff. A long diff comes in parts: pass `next_offset`
    /// as `offset` for the next one.
    ReadTaskDiff "read_task_diff": Get "/tasks/{task}/diff/text"
        (DiffTextQuery) -> DiffText, for People, tool;

    /// Lists the submissions of a task's work, oldest first.
    ListRevisions "list_revisions": Get "/tasks/{task}/revisions"
        (RevisionFilter) -> Page<Revision>, for Members;

    /// Comments on lines of a task's diff. The comments are posted in the task's thread as one
    /// message, which its agent receives.
    CommentOnDiff "comment_on_diff": Post "/tasks/{task}/comments"
        (NewLineComments) -> Task, for People;

    /// Lists the comments on lines of a task's diff, oldest first.
    ListLineComments "list_line_comments": Get "/tasks/{task}/comments"
        (LineCommentFilter) -> Page<LineComment>, for Members;

    /// Queues a task's branch to be merged, or opened as a pull request. This also verifies a
    /// completed task.
    MergeTask "merge_task": Post "/tasks/{task}/merge" (MergeRequest) -> Task, for People, tool;

    /// Shows the tasks that wait to be merged, the candidates under test, and flaky checks.
    GetMergeQueue "get_merge_queue": Get "/projects/{project}/merge-queue"
        (ProjectName) -> MergeQueue, for Members;

    /// Creates a task that undoes a merged one, and returns it. An agent works on it only if the
    /// undoing conflicts or fails the check.
    RevertTask "revert_task": Post "/tasks/{task}/revert" (OptionalTaskReason) -> Task, for People;

    /// Lists the files in the folder of a task that has no repository, from its last archive.
    GetTaskFolder "get_task_folder": Get "/tasks/{task}/folder" (TaskKey) -> TaskFolder, for Members;

    /// Asks the worker for a new archive of the folder of a task that has no repository.
    SaveTaskFolder "save_task_folder": Post "/tasks/{task}/folder"
        (TaskKey) -> TaskFolder, for People;

    /// Tests whether workers can reach a project's repository. The results appear in the project's
    /// `access` field.
    TestRepository "test_repository": Post "/projects/{project}/test"
        (ProjectName) -> Project, for People;

    /// Deletes the folders of a project's finished tasks now. Those with unsaved work are kept.
    CleanProject "clean_project": Post "/projects/{project}/clean"
        (ProjectName) -> Done, for People;

    /// Gives the agents in a channel or a direct conversation a disposable checkout of a project's
    /// repository.
    SetConversationProject "set_conversation_project": Put "/conversations/{conversation}/project"
        (ConversationProject) -> Conversation, for People;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeRequest {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    /// The commit that you reviewed. The request fails if the task has another by now.
    pub commit: Option<String>,
    /// Replaces the task's `merge_message`. Belay adds its trailers.
    pub message: Option<String>,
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
    /// The number of the revision that the comment was written on.
    pub revision: Option<u32>,
    pub at: Time,
}
