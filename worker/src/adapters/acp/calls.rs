//! The state of one ACP tool call, whose fields arrive over several updates.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapters::mcp;
use crate::adapters::tools::{ToolSummary, content_text};
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCallState {
    /// The first title, which for opencode is the tool's name.
    name: String,
    kind: String,
    input: Value,
    /// The paths that the call touches.
    paths: Vec<String>,
    /// The first `diff` content.
    diff: Value,
    /// The call has been reported as activity.
    #[serde(rename = "shown")]
    pub reported: bool,
    /// A permission request that came before the call's arguments did.
    pub early_request: Option<Value>,
}

impl ToolCallState {
    pub fn apply_update(&mut self, update: &Value) {
        if self.name.is_empty() {
            self.name = text(&update["title"]).into();
        }
        if let Some(kind) = update["kind"].as_str() {
            self.kind = kind.into();
        }
        if update["rawInput"]
            .as_object()
            .is_some_and(|input| !input.is_empty())
        {
            self.input = update["rawInput"].clone();
        }
        if update["locations"].is_array() {
            self.paths = items(&update["locations"])
                .map(|location| text(&location["path"]).into())
                .collect();
        }
        if let Some(diff) = items(&update["content"]).find(|content| content["type"] == "diff") {
            self.diff = diff.clone();
        }
    }

    /// The tool's name, if this is a call to Belay's MCP server. Agents join the server's name and
    /// the tool's name with different separators.
    pub fn belay_tool(&self) -> Option<&str> {
        let rest = self
            .name
            .strip_prefix("mcp__")
            .unwrap_or(&self.name)
            .strip_prefix(mcp::BELAY_SERVER_NAME)?;
        let tool = ["__", "_", "/", "."]
            .iter()
            .find_map(|separator| rest.strip_prefix(separator))?;
        let is_valid_name = tool
            .chars()
            .all(|letter| letter.is_ascii_lowercase() || letter == '_');
        (is_valid_name && matches!(self.kind.as_str(), "other" | "")).then_some(tool)
    }

    /// Whether the call only edits files that are inside `folder` and outside any `.git`.
    pub fn only_edits_within(&self, folder: &str) -> bool {
        let is_inside = |path: &String| {
            let Ok(relative) = Path::new(path).strip_prefix(folder) else {
                return false;
            };
            relative
                .components()
                .all(|part| matches!(part, Component::Normal(name) if name != ".git"))
        };
        self.kind == "edit" && !self.paths.is_empty() && self.paths.iter().all(is_inside)
    }

    pub fn summarize(&self, folder: &str) -> ToolSummary {
        let input = &self.input;
        let path = [&self.diff["path"], &input["filePath"], &input["filepath"]]
            .into_iter()
            .find_map(Value::as_str);
        match (
            self.kind.as_str(),
            path.or(self.paths.first().map(String::as_str)),
        ) {
            ("execute", _) if input["command"].is_string() => {
                ToolSummary::shell(text(&input["command"]))
            }
            ("read", Some(path)) => ToolSummary::for_file("Read", folder, path),
            ("edit", Some(path)) => {
                let file = ToolSummary::for_file("Edit", folder, path);
                if !self.diff.is_null() {
                    file.with_change(text(&self.diff["oldText"]), text(&self.diff["newText"]))
                } else if let Some(diff) = input["diff"].as_str() {
                    file.with_diff(diff.into())
                } else {
                    let new_text = input["content"]
                        .as_str()
                        .unwrap_or(text(&input["newString"]));
                    file.with_change(text(&input["oldString"]), new_text)
                }
            }
            _ => ToolSummary::generic(self.belay_tool().unwrap_or(&self.name), input),
        }
    }
}

/// Whether a finished call succeeded, and its output. opencode reports a failed command as
/// `completed`, so the exit code is checked too.
pub fn parse_result(update: &Value) -> (bool, String) {
    let exit = update["rawOutput"]["metadata"]["exit"]
        .as_i64()
        .unwrap_or(0);
    let output: Vec<_> = items(&update["content"])
        .filter(|block| block["type"] == "content")
        .map(|block| content_text(&block["content"]))
        .collect();
    (
        update["status"] == "completed" && exit == 0,
        output.join("\n"),
    )
}
