//! Formats the entries of an agent's activity log.

use belay_protocol::api::{Activity, ActivityKind};

use super::json;
use crate::output::{indent, join, or_empty, single_line};

/// How many lines of a tool's result are shown at [`Detail::Short`].
const MAX_RESULT_LINES: usize = 10;

/// These return a program's output or a file's content, which is shown as it is, JSON or not.
const VERBATIM_TOOLS: [&str; 4] = ["Bash", "Shell", "Read", "Grep"];

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Short,
    Full,
}

pub fn entry(entry: &Activity, detail: Detail) -> String {
    let mut rendered = match entry.kind {
        ActivityKind::Output | ActivityKind::Text => entry.text.clone(),
        ActivityKind::ToolCall => tool_call(entry, detail),
        ActivityKind::ToolResult => tool_result(entry, detail),
        ActivityKind::Error | ActivityKind::Status => {
            format!("[{}] {}", entry.kind, status_text(entry))
        }
        kind => format!("[{kind}] {}", entry.text),
    };
    // `size` is set only if `text` is a preview of longer content.
    if let Some(size) = entry.size {
        rendered += &format!("… [{size} bytes; --full prints all]");
    }
    if entry.subagent {
        return join(
            rendered.lines().map(|line| format!("  [subagent] {line}")),
            "\n",
        );
    }
    rendered
}

fn tool_call(entry: &Activity, detail: Detail) -> String {
    let line = format!("> {} {}", or_empty(&entry.tool), call_argument(entry));
    match call_input(entry) {
        Some(input) if detail == Detail::Full => format!("{line}\n{}", indent(&input)),
        _ => line,
    }
}

fn tool_result(entry: &Activity, detail: Detail) -> String {
    let text = result_text(entry, detail);
    let max_lines = match detail {
        Detail::Short => MAX_RESULT_LINES,
        Detail::Full => usize::MAX,
    };
    let mut lines = Vec::new();
    if entry.ok == Some(false) {
        lines.push("[failed]".to_owned());
    }
    lines.extend(text.lines().take(max_lines).map(str::to_owned));
    let omitted = text.lines().count().saturating_sub(max_lines);
    if omitted > 0 {
        lines.push(format!("… {omitted} more lines"));
    }
    indent(&lines.join("\n"))
}

fn is_verbatim(entry: &Activity) -> bool {
    let tool = entry.tool.as_deref();
    tool.is_some_and(|tool| VERBATIM_TOOLS.contains(&tool))
}

/// A tool call's main argument. Gemini CLI gives all of an MCP call's arguments in its place.
pub fn call_argument(entry: &Activity) -> String {
    match json::parse(&entry.text) {
        Some(arguments) if !is_verbatim(entry) => single_line(&json::outline(&arguments)),
        _ => entry.text.clone(),
    }
}

/// A tool call's whole input, if that says more than its main argument.
pub fn call_input(entry: &Activity) -> Option<String> {
    let input = entry
        .detail
        .as_ref()
        .filter(|input| **input != entry.text)?;
    if entry.detail_language.as_deref() != Some("json") {
        return Some(input.clone());
    }
    let Some(fields) = json::parse(input) else {
        return Some("(The input was too long to store.)".to_owned());
    };
    let is_only_argument = fields
        .as_object()
        .is_some_and(|fields| fields.values().all(|value| *value == entry.text));
    (!is_only_argument).then(|| json::outline(&fields))
}

/// What a tool returned, with structured data as text.
pub fn result_text(entry: &Activity, detail: Detail) -> String {
    if is_verbatim(entry) {
        return entry.text.clone();
    }
    let text = match (json::parse(&entry.text), detail) {
        (Some(value), Detail::Short) => json::summary(&value),
        (Some(value), Detail::Full) => json::outline(&value),
        (None, Detail::Short) if json::is_cut_off(&entry.text) => "A long reply".to_owned(),
        (None, _) => return entry.text.clone(),
    };
    if text.is_empty() {
        "Done".to_owned()
    } else {
        text
    }
}

/// A status or an error. CLIs end a provider's error with the body of its response.
pub fn status_text(entry: &Activity) -> String {
    let text = &entry.text;
    let Some((start, body)) = text
        .find('{')
        .and_then(|start| Some((start, json::parse(&text[start..])?)))
    else {
        return text.clone();
    };
    let message = match body["error"]["message"].as_str() {
        Some(message) => message.to_owned(),
        None => single_line(&json::outline(&body)),
    };
    format!("{}{message}", &text[..start])
}
