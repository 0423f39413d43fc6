//! Formats the entries of an agent's activity log.

use belay_protocol::api::{Activity, ActivityKind};

use crate::output::{indent, or_empty};

/// How many lines of a tool's result are shown. `--json` shows all of them.
const MAX_RESULT_LINES: usize = 10;

pub fn entry(entry: &Activity) -> String {
    let text = &entry.text;
    let rendered = match entry.kind {
        ActivityKind::Output | ActivityKind::Text => text.clone(),
        ActivityKind::ToolCall => format!("> {} {text}", or_empty(&entry.tool)),
        ActivityKind::ToolResult => tool_result(entry),
        kind => format!("[{kind}] {text}"),
    };
    // `size` is set only if `text` is a preview of longer content.
    match entry.size {
        Some(size) => format!(
            "{rendered}… [{size} bytes: belay api get_activity_content entry={}]",
            entry.id
        ),
        None => rendered,
    }
}

fn tool_result(entry: &Activity) -> String {
    let mut lines = Vec::new();
    if entry.ok == Some(false) {
        lines.push("[failed]".to_owned());
    }
    lines.extend(entry.text.lines().take(MAX_RESULT_LINES).map(str::to_owned));
    let omitted = entry.text.lines().count().saturating_sub(MAX_RESULT_LINES);
    if omitted > 0 {
        lines.push(format!("… {omitted} more lines"));
    }
    indent(&lines.join("\n"))
}
