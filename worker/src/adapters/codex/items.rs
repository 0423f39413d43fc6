//! Reads Codex's items and errors.

use std::path::Path;

use belay_protocol::worker::failure::Class;
use serde_json::Value;

use super::launch::OTHER_TOOLS_SERVER_NAME;
use crate::adapters::mcp::BELAY_SERVER_NAME;
use crate::adapters::outcome::{classify_http_status, classify_message};
use crate::adapters::tools::{ToolSummary, content_text};
use crate::json::{items, text};

/// The summary of a tool call item. `None` for other items.
pub fn summarize_call(item: &Value, folder: &str) -> Option<ToolSummary> {
    match text(&item["type"]) {
        "commandExecution" => Some(summarize_command(text(&item["command"]))),
        "fileChange" => Some(summarize_patch(&item["changes"], folder)),
        "mcpToolCall" => Some(ToolSummary::mcp(
            match text(&item["server"]) {
                OTHER_TOOLS_SERVER_NAME => BELAY_SERVER_NAME,
                server => server,
            },
            text(&item["tool"]),
            &item["arguments"],
        )),
        "webSearch" => Some(ToolSummary::new("WebSearch", text(&item["query"]))),
        "imageView" => Some(ToolSummary::for_file("Read", folder, text(&item["path"]))),
        "collabAgentToolCall" => Some(ToolSummary::new(
            "Agent",
            item["prompt"].as_str().unwrap_or(text(&item["tool"])),
        )),
        _ => None,
    }
}

/// Whether a tool call item succeeded, and its output.
pub fn parse_result(item: &Value) -> (bool, String) {
    let ok = item["status"]
        .as_str()
        .is_none_or(|status| status == "completed");
    let output = [
        &item["aggregatedOutput"],
        &item["result"]["content"],
        &item["error"]["message"],
    ];
    let output = output
        .into_iter()
        .map(content_text)
        .find(|text| !text.is_empty());
    (
        ok,
        output.unwrap_or_else(|| {
            if ok {
                String::new()
            } else {
                text(&item["status"]).into()
            }
        }),
    )
}

/// Extracts the model's command from Codex's `bash -lc '…'` wrapper. The model may name any program
/// as its shell, so only the system's own shells are hidden.
pub fn summarize_command(command: &str) -> ToolSummary {
    let is_system_shell = |program: &str| {
        let (folder, name) = program.rsplit_once('/').unwrap_or_default();
        ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"].contains(&folder)
            && ["bash", "zsh", "sh"].contains(&name)
    };
    match shlex::split(command).as_deref() {
        Some([program, flag, script])
            if is_system_shell(program) && (flag == "-lc" || flag == "-c") =>
        {
            ToolSummary::shell(script)
        }
        _ => ToolSummary::shell(command),
    }
}

fn summarize_patch(changes: &Value, folder: &str) -> ToolSummary {
    let mut paths = Vec::new();
    let mut diff = String::new();
    for change in items(changes) {
        let file = ToolSummary::for_file("Edit", folder, text(&change["path"]));
        let path = file.argument.clone();
        let body = text(&change["diff"]);
        // For a new or deleted file, `diff` is its plain content.
        diff += &match text(&change["kind"]["type"]) {
            "add" => file.with_change("", body).detail.unwrap_or_default().0,
            "delete" => file.with_change(body, "").detail.unwrap_or_default().0,
            _ => {
                let moved = change["kind"]["move_path"].as_str().map(Path::new);
                let new_path = moved.map_or(Path::new(&path), |moved| {
                    moved.strip_prefix(folder).unwrap_or(moved)
                });
                format!("--- {path}\n+++ {}\n{body}", new_path.display())
            }
        };
        paths.push(path);
    }
    ToolSummary::new("Edit", &paths.join(", ")).with_diff(diff)
}

/// `codexErrorInfo` is a string, or an object with one key whose value holds the HTTP status.
pub fn classify_error(error: &Value) -> Class {
    let info = &error["codexErrorInfo"];
    if let Some(inner) = info.as_object().and_then(|info| info.values().next()) {
        return match inner["httpStatusCode"].as_i64() {
            Some(status) => classify_http_status(status).unwrap_or(Class::Work),
            None => Class::Provider,
        };
    }
    match text(info) {
        "unauthorized" => Class::Login,
        code if code.ends_with("LimitExceeded") => Class::Limit,
        "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "policyCapacityUnavailable" => Class::Provider,
        "other" | "" => classify_message(text(&error["message"])).unwrap_or(Class::Provider),
        _ => Class::Work,
    }
}
