//! A task by itself, and in a list.

use belay_protocol::api::*;

use crate::commands::phrases::{self, standing};
use crate::output::{Row, ago, details, or_blank};

pub fn describe(task: &Task) -> String {
    let (card, code) = (&task.card, &task.code);
    let size = |it: &DiffSize| format!("{} changed, +{} -{}", it.files, it.additions, it.deletions);
    let facts = [
        ("State", standing(card)),
        ("Waiting", phrases::waiting(&card.waiting)),
        ("Doing", phrases::step(&card.step)),
        ("Assignee", or_blank(&card.assignee)),
        ("Team", or_blank(&card.team)),
        ("Depends on", card.links.depends_on.join(", ")),
        ("Parent", or_blank(&card.links.parent)),
        ("Fallback", or_blank(&card.links.on_failure)),
        ("Reviewer", or_blank(&card.reviewer)),
        ("Project", card.project.clone()),
        ("Check", or_blank(&task.check)),
        ("Branch", or_blank(&code.branch)),
        ("Commit", or_blank(&code.commit)),
        ("Files", or_blank(&code.diff.as_ref().map(size))),
        ("Pull request", or_blank(&code.pull_request)),
        ("Merge commit", or_blank(&code.merge_commit)),
        ("Priority", card.priority.to_string()),
        ("Labels", card.labels.join(", ")),
        ("Issue", or_blank(&card.issue)),
        ("Attempts", format!("{} of {}", card.attempts, card.max_attempts)),
        ("Usage", phrases::usage(&task.usage)),
        ("Created", format!("{} by {}", ago(card.created_at), card.creator)),
        ("Completed by", or_blank(&task.completed_by)),
        ("Verified by", or_blank(&task.verified_by)),
    ];
    let (summary, reason) = (or_blank(&task.summary), or_blank(&task.reason));
    let texts = [("Description", &*task.description), ("Summary", &summary), ("Reason", &reason)];
    details(format!("{}  {}", card.key, card.title), &facts, &texts)
}

impl Row for TaskCard {
    const HEADER: &[&str] = &["KEY", "STATE", "ASSIGNEE", "UPDATED", "TITLE", "WAITING"];
    const NONE: &str = "No tasks. `belay task create TITLE` makes one.";

    fn cells(&self) -> Vec<String> {
        let Self { key, assignee, updated_at, title, waiting, .. } = self;
        vec![
            key.clone(),
            standing(self),
            or_blank(&assignee.as_ref().or(self.team.as_ref())),
            ago(*updated_at),
            title.clone(),
            phrases::waiting(waiting),
        ]
    }
}
