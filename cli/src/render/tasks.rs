//! Formats a task's state.

use belay_protocol::api::{MergeState, Task, TaskCard};

/// Returns the task's merge state if a merge is in progress or done, and otherwise its state.
pub fn state(task: &TaskCard) -> String {
    match task.landing {
        Some(MergeState::Queued) => "queued to merge".to_owned(),
        Some(MergeState::PullRequest) => "in a pull request".to_owned(),
        Some(merge_state @ (MergeState::Merging | MergeState::Merged)) => merge_state.to_string(),
        _ => task.state.to_string(),
    }
}

/// Formats the task's state, its assignee and what it is waiting for, on one line.
pub fn status_line(task: &Task) -> String {
    let card = &task.card;
    let mut line = format!("{} is {}", card.key, state(card));
    if let Some(assignee) = &card.assignee {
        line += &format!(" ({assignee})");
    }
    line.push('.');
    if let Some(waiting) = &card.waiting {
        line += &format!(" {}", waiting.detail);
    }
    line
}
