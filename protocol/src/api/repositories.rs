//! What is done with a project's repository: testing and cleaning it, a task's diff, comments on that, the merge.

use super::changes::{NewLineComment, Side};
use super::common::{Done, Page};
use super::conversations::Conversation;
use super::projects::{Project, ProjectName};
use super::tasks::{Task, TaskKey};
use crate::time::Time;

operations! {
    /// Downloads a task's changes against its base branch as a unified diff. It is empty until they are first checked.
    GetTaskDiff "get_task_diff": Get "/tasks/{task}/diff" (TaskKey) -> () as Download, for Members;

    /// Comments on lines of a task's diff. They are posted in its thread as one message, which reaches its agent.
    CommentOnDiff "comment_on_diff": Post "/tasks/{task}/comments" (NewLineComments) -> Task, for People;

    /// Lists the comments on lines of a task's diff, oldest first.
    ListLineComments "list_line_comments": Get "/tasks/{task}/comments" (LineCommentFilter) -> Page<LineComment>,
    for Members;

    /// Queues a task's branch to be merged, or to become a pull request. A completed task is verified by this.
    MergeTask "merge_task": Post "/tasks/{task}/merge" (TaskKey) -> Task, for People, tool;

    /// Tests again whether workers can reach a project's repository. The results appear in its `access`.
    TestRepository "test_repository": Post "/projects/{project}/test" (ProjectName) -> Project, for People;

    /// Removes a project's finished worktrees now. One that holds unsaved work stays.
    CleanProject "clean_project": Post "/projects/{project}/clean" (ProjectName) -> Done, for People;

    /// Gives the agents in a channel or a direct conversation a disposable checkout of a project's repository.
    SetConversationProject "set_conversation_project": Put "/conversations/{conversation}/project" (ConversationProject)
    -> Conversation, for People;
}

inputs! {
    NewLineComments {
        task: String,
        comments: Vec<NewLineComment>,
        /// A remark on the whole.
        body: Option<String>,
    }

    ConversationProject {
        conversation: String,
        /// An empty text means none.
        project: String,
    }
}

paged_inputs! {
    LineCommentFilter {
        task: String,
    }
}

outputs! {
    LineComment {
        id: i64,
        author: String,
        path: String,
        line: u32,
        side: Side,
        body: String,
        /// The diff has changed since.
        outdated: bool,
        at: Time,
    }
}
