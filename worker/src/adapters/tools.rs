//! Makes a tool call readable, the same way for every CLI.

use std::path::Path;

use belay_protocol::limits::clip;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mcp;

/// Diffing takes quadratic time at worst, and a row shows only the beginning anyway.
const DIFFED_BYTES: usize = 64 * 1024;

/// The fields that best sum up a call, most telling first.
const TELLING: [&str; 14] = [
    "command",
    "summary",
    "question",
    "reason",
    "title",
    "body",
    "pattern",
    "query",
    "url",
    "file_path",
    "filePath",
    "path",
    "description",
    "task",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub tool: String,
    pub argument: String,
    /// The whole input, and its language.
    pub detail: Option<(String, String)>,
    pub command: Option<String>,
}

impl Call {
    pub fn named(tool: &str, argument: &str) -> Self {
        Call { tool: tool.into(), argument: argument.into(), ..Call::default() }
    }

    pub fn shell(command: &str) -> Self {
        Call { command: Some(command.into()), ..Call::named("Bash", command) }
    }

    /// A call that is about one file, named from the run's folder.
    pub fn on_file(tool: &str, folder: &str, path: &str) -> Self {
        let path = Path::new(path).strip_prefix(folder).ok().and_then(Path::to_str).unwrap_or(path);
        Call::named(tool, path)
    }

    /// Adds the change from `old` to `new` in the call's file.
    pub fn changing(self, old: &str, new: &str) -> Self {
        let diff = similar::TextDiff::from_lines(clip(old, DIFFED_BYTES), clip(new, DIFFED_BYTES))
            .unified_diff()
            .missing_newline_hint(false)
            .header(&self.argument, &self.argument)
            .to_string();
        self.with_diff(diff)
    }

    pub fn with_diff(self, diff: String) -> Self {
        Call { detail: Some((diff, "diff".into())), ..self }
    }

    /// Belay's own tools go by their bare names, and no other server can pass for it.
    pub fn mcp(server: &str, tool: &str, input: &Value) -> Self {
        match server {
            mcp::BELAY => Call::other(tool, input),
            _ => Call::other(&format!("{server}.{tool}"), input),
        }
    }

    pub fn other(tool: &str, input: &Value) -> Self {
        let fields = input.as_object().filter(|fields| !fields.is_empty());
        let argument = TELLING.iter().find_map(|name| input[name].as_str());
        let argument = argument.or_else(|| fields?.values().find_map(Value::as_str)).unwrap_or_default();
        let detail = fields.map(|_| (format!("{input:#}"), "json".into()));
        Call { tool: tool.into(), argument: argument.into(), detail, command: None }
    }
}

/// The text of a string, or of a list of content blocks as MCP and the model APIs write them.
pub fn content_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(content_text).collect::<Vec<_>>().join("\n"),
        Value::Object(_) => match (content["text"].as_str(), content["type"].as_str()) {
            (Some(text), _) => text.to_owned(),
            (None, Some(kind)) => format!("[{kind}]"),
            (None, None) => content.to_string(),
        },
        _ => String::new(),
    }
}
