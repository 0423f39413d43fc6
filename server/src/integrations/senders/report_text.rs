//! The daily report as plain text, short enough for a chat message.

use belay_protocol::api::{Report, ReportedTask};
use belay_protocol::limits::truncate;

/// With [`MAX_LINE_BYTES`], this keeps the text under Slack's limit of 3,000 characters for a block.
const MAX_LINES_PER_LIST: usize = 4;
const MAX_LINE_BYTES: usize = 140;

pub(super) fn render(report: &Report) -> String {
    let counts = &report.counts;
    let needs_you = report.needs_you.iter().map(|item| item.summary.clone());
    let lists = [
        list("Needs you", counts.needs_you, needs_you),
        list("Failed", counts.failed, report.failed.iter().map(task_line)),
        list("Merged", counts.merged, report.merged.iter().map(task_line)),
        list(
            "Completed",
            counts.completed,
            report.completed.iter().map(task_line),
        ),
    ];
    let mut parts = vec![report.headline()];
    parts.extend(lists.into_iter().flatten());
    parts.join("\n\n")
}

/// `None` for an empty list.
fn list(heading: &str, total: u32, entries: impl Iterator<Item = String>) -> Option<String> {
    let mut lines: Vec<_> = entries
        .take(MAX_LINES_PER_LIST)
        .map(|entry| format!("• {}", shorten(&entry, MAX_LINE_BYTES)))
        .collect();
    if lines.is_empty() {
        return None;
    }
    let unlisted = (total as usize).saturating_sub(lines.len());
    if unlisted > 0 {
        lines.push(format!("And {unlisted} more."));
    }
    Some(format!("{heading}:\n{}", lines.join("\n")))
}

fn task_line(task: &ReportedTask) -> String {
    let title = shorten(&task.title, MAX_LINE_BYTES / 2);
    let mut line = format!("{} {title}", task.key);
    let size = task.diff.as_ref().map(|size| size.summary());
    let cost = task.usage.format_reported_cost();
    let facts: Vec<_> = size
        .into_iter()
        .chain(cost.map(|cost| format!("cost {cost}")))
        .collect();
    if !facts.is_empty() {
        line += &format!(" ({})", facts.join(", "));
    }
    if let Some(reason) = &task.reason {
        line += &format!(": {reason}");
    }
    line
}

/// Puts the text on one line, so that it cannot imitate another entry.
fn shorten(text: &str, max_bytes: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() <= max_bytes {
        return line;
    }
    format!("{}…", truncate(&line, max_bytes))
}
