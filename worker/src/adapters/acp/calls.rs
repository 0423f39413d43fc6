//! An ACP tool call, whose fields arrive bit by bit.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapters::mcp;
use crate::adapters::tools::{Call, content_text};
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// The first title, which for opencode is the tool's name.
    name: String,
    kind: String,
    input: Value,
    /// The paths that it touches.
    paths: Vec<String>,
    /// The first `diff` content.
    diff: Value,
    pub shown: bool,
    /// A permission request that came before the call's arguments did.
    pub early_request: Option<Value>,
}

impl ToolCall {
    pub fn absorb(&mut self, update: &Value) {
        if self.name.is_empty() {
            self.name = text(&update["title"]).into();
        }
        if let Some(kind) = update["kind"].as_str() {
            self.kind = kind.into();
        }
        if update["rawInput"].as_object().is_some_and(|input| !input.is_empty()) {
            self.input = update["rawInput"].clone();
        }
        if update["locations"].is_array() {
            self.paths = items(&update["locations"]).map(|location| text(&location["path"]).into()).collect();
        }
        if let Some(diff) = items(&update["content"]).find(|content| content["type"] == "diff") {
            self.diff = diff.clone();
        }
    }

    /// The name of Belay's tool, if this is one. Agents join it to the server's name in several ways.
    pub fn belay_tool(&self) -> Option<&str> {
        let rest = self.name.strip_prefix("mcp__").unwrap_or(&self.name).strip_prefix(mcp::BELAY)?;
        let tool = ["__", "_", "/", "."].iter().find_map(|joint| rest.strip_prefix(joint))?;
        let plain = tool.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
        (plain && matches!(self.kind.as_str(), "other" | "")).then_some(tool)
    }

    pub fn only_edits(&self, folder: &str) -> bool {
        let inside = |path: &String| {
            let within = Path::new(path).strip_prefix(folder);
            within.is_ok_and(|within| {
                within.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
            })
        };
        self.kind == "edit" && !self.paths.is_empty() && self.paths.iter().all(inside)
    }

    pub fn readable(&self, folder: &str) -> Call {
        let input = &self.input;
        let path = [&self.diff["path"], &input["filePath"], &input["filepath"]].into_iter().find_map(Value::as_str);
        match (self.kind.as_str(), path.or(self.paths.first().map(String::as_str))) {
            ("execute", _) if input["command"].is_string() => Call::shell(text(&input["command"])),
            ("read", Some(path)) => Call::on_file("Read", folder, path),
            ("edit", Some(path)) => {
                let file = Call::on_file("Edit", folder, path);
                match (input["diff"].as_str(), self.diff.is_null()) {
                    (_, false) => file.changing(text(&self.diff["oldText"]), text(&self.diff["newText"])),
                    (Some(diff), _) => file.with_diff(diff.into()),
                    _ => file.changing(
                        text(&input["oldString"]),
                        input["content"].as_str().unwrap_or(text(&input["newString"])),
                    ),
                }
            }
            _ => Call::other(self.belay_tool().unwrap_or(&self.name), input),
        }
    }
}

/// Whether a finished call went well, and what it returned. To opencode a failed command is `completed`.
pub fn result(update: &Value) -> (bool, String) {
    let exit = update["rawOutput"]["metadata"]["exit"].as_i64().unwrap_or(0);
    let returned: Vec<_> =
        items(&update["content"]).filter(|it| it["type"] == "content").map(|it| content_text(&it["content"])).collect();
    (update["status"] == "completed" && exit == 0, returned.join("\n"))
}
