//! Formats a task's details and its row in a list.

use belay_protocol::api::{DiffSize, Task, TaskCard};

use super::implementation_plan;
use crate::output::{TableRow, details, or_empty, time_ago};
use crate::render;

pub fn render_details(task: &Task) -> String {
    let card = &task.card;
    let code = &task.code;
    let fields = [
        ("State", render::tasks::state(card)),
        ("Waiting", render::agents::wait_reason(&card.waiting)),
        ("Doing", render::agents::current_step(&card.step)),
        ("Assignee", or_empty(&card.assignee)),
        ("Team", or_empty(&card.team)),
        ("Model", or_empty(&task.model)),
        ("Effort", or_empty(&task.effort)),
        ("Depends on", card.links.depends_on.join(", ")),
        ("Parent", or_empty(&card.links.parent)),
        ("Fallback", or_empty(&card.links.on_failure)),
        ("Reviewer", or_empty(&card.reviewer)),
        ("Project", card.project.clone()),
        ("Worker", or_empty(&task.location.worker)),
        ("Folder", or_empty(&task.location.folder)),
        ("Plan first", implementation_plan::status(task)),
        ("Check", or_empty(&task.check)),
        ("Branch", or_empty(&code.branch)),
        ("Base branch", or_empty(&code.base)),
        ("Reverts", or_empty(&code.reverts)),
        ("Commit", or_empty(&code.commit)),
        ("Files", or_empty(&code.diff.as_ref().map(render_diff_size))),
        ("Protected files", code.protected_files.join(", ")),
        ("Pull request", or_empty(&code.pull_request)),
        ("Merge commit", or_empty(&code.merge_commit)),
        ("Priority", card.priority.to_string()),
        ("Labels", card.labels.join(", ")),
        ("Issue", or_empty(&card.issue)),
        (
            "Attempts",
            format!("{} of {}", card.attempts, card.max_attempts),
        ),
        ("Usage", render::spending::usage_summary(&task.usage)),
        (
            "Created",
            format!("{} by {}", time_ago(card.created_at), card.creator),
        ),
        ("Completed by", or_empty(&task.completed_by)),
        ("Verified by", or_empty(&task.verified_by)),
    ];
    let sections = [
        ("Description", task.description.as_str()),
        ("Implementation plan", implementation_plan::markdown(task)),
        ("Summary", task.summary.as_deref().unwrap_or_default()),
        ("Reason", task.reason.as_deref().unwrap_or_default()),
    ];
    details(format!("{}  {}", card.key, card.title), &fields, &sections)
}

pub fn render_diff_size(size: &DiffSize) -> String {
    format!(
        "{} changed, +{} -{}",
        size.files, size.additions, size.deletions
    )
}

impl TableRow for TaskCard {
    const HEADER: &[&str] = &["KEY", "STATE", "ASSIGNEE", "UPDATED", "TITLE", "WAITING"];
    const EMPTY_MESSAGE: &str = "No tasks. Create one with `belay task create TITLE`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.key.clone(),
            render::tasks::state(self),
            or_empty(&self.assignee.as_ref().or(self.team.as_ref())),
            time_ago(self.updated_at),
            self.title.clone(),
            render::agents::wait_reason(&self.waiting),
        ]
    }
}
