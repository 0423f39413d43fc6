//! The names of the folders in which agents work.

use belay_protocol::ids::{ActorId, ProjectId};

use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::tasks::Task;
use crate::services::conversation_info;
use crate::store::Db;

/// The workspace folder of a task. The key makes the name readable. The id suffix separates it from
/// a task that has the same key on a restored server.
pub fn task_folder(task: &Task) -> String {
    format!("{}-{}", task.key(), random_suffix(task.id.0))
}

/// A folder in which a project's merges are checked, counted from 1. Sandboxed merges have their
/// own, because whatever a check leaves there may run in a later merge.
pub fn merge_folder(project: ProjectId, sandboxed: bool, number: u32) -> String {
    let kind = if sandboxed { "-sandboxed" } else { "" };
    match number {
        1 => format!("merging-{project}{kind}"),
        _ => format!("merging-{project}{kind}-{number}"),
    }
}

pub fn is_sandboxed_merge_folder(project: ProjectId, folder: &str) -> bool {
    folder.starts_with(&merge_folder(project, true, 1))
}

/// A name for a new warm folder. Workers know a warm folder by its prefix.
pub fn new_warm_folder() -> String {
    format!("warm-{}", random_suffix(uuid::Uuid::now_v7()))
}

/// The folder of the job that compares a project's warm folders with the base branch.
pub fn warm_inspection_folder(project: ProjectId) -> String {
    format!("inspecting-{project}")
}

/// The workspace folder for an agent's turns in a conversation. In a task's thread the assignee
/// uses the task's folder, because its session is there.
pub fn conversation_folder(db: &Db, agent: ActorId, conversation: &Conversation) -> Result<String> {
    Ok(match conversation_info::find_task(db, conversation)? {
        Some(task) if task.assignee == Some(agent) => task_folder(&task),
        _ => format!(
            "talk-{}-{}",
            random_suffix(conversation.id.0),
            random_suffix(agent.0)
        ),
    })
}

/// The last bytes of an id, which are random. The first bytes are a timestamp.
fn random_suffix(id: uuid::Uuid) -> String {
    hex::encode(&id.as_bytes()[10..])
}
