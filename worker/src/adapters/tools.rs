//! Summarizes a tool call for users, in the same form for every CLI.

use std::path::Path;

use belay_protocol::limits::truncate;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mcp;

/// Diffing takes quadratic time at worst, and a row shows only the beginning anyway.
const MAX_DIFF_INPUT_BYTES: usize = 64 * 1024;

/// The input fields that best summarize a call, in order of preference.
const SUMMARY_FIELDS: [&str; 14] = [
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
pub struct ToolSummary {
    pub tool: String,
    pub argument: String,
    /// The whole input, and its language.
    pub detail: Option<(String, String)>,
    pub command: Option<String>,
}

impl ToolSummary {
    pub fn new(tool: &str, argument: &str) -> Self {
        ToolSummary {
            tool: tool.into(),
            argument: argument.into(),
            ..ToolSummary::default()
        }
    }

    pub fn shell(command: &str) -> Self {
        ToolSummary {
            command: Some(command.into()),
            ..ToolSummary::new("Bash", command)
        }
    }

    /// A call on one file. The path is shown relative to the run's folder.
    pub fn for_file(tool: &str, folder: &str, path: &str) -> Self {
        let path = Path::new(path)
            .strip_prefix(folder)
            .ok()
            .and_then(Path::to_str)
            .unwrap_or(path);
        ToolSummary::new(tool, path)
    }

    /// Adds the change from `old` to `new` in the call's file.
    pub fn with_change(self, old: &str, new: &str) -> Self {
        let diff = similar::TextDiff::from_lines(
            truncate(old, MAX_DIFF_INPUT_BYTES),
            truncate(new, MAX_DIFF_INPUT_BYTES),
        )
        .unified_diff()
        .missing_newline_hint(false)
        .header(&self.argument, &self.argument)
        .to_string();
        self.with_diff(diff)
    }

    pub fn with_diff(self, diff: String) -> Self {
        ToolSummary {
            detail: Some((diff, "diff".into())),
            ..self
        }
    }

    /// Only Belay's own tools are shown without their server's name, so no other server can imitate
    /// them.
    pub fn mcp(server: &str, tool: &str, input: &Value) -> Self {
        match server {
            mcp::BELAY_SERVER_NAME => ToolSummary::generic(tool, input),
            _ => ToolSummary::generic(&format!("{server}.{tool}"), input),
        }
    }

    pub fn generic(tool: &str, input: &Value) -> Self {
        let fields = input.as_object().filter(|fields| !fields.is_empty());
        let argument = SUMMARY_FIELDS.iter().find_map(|name| input[name].as_str());
        let argument = argument
            .or_else(|| fields?.values().find_map(Value::as_str))
            .unwrap_or_default();
        let detail = if fields.is_some() {
            Some((format!("{input:#}"), "json".into()))
        } else {
            None
        };
        ToolSummary {
            tool: tool.into(),
            argument: argument.into(),
            detail,
            command: None,
        }
    }
}

/// The text of a string, or of a list of content blocks as MCP and the model APIs write them.
pub fn content_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks
            .iter()
            .map(content_text)
            .collect::<Vec<_>>()
            .join("\n"),
        Value::Object(_) => match (content["text"].as_str(), content["type"].as_str()) {
            (Some(text), _) => text.to_owned(),
            (None, Some(kind)) => format!("[{kind}]"),
            (None, None) => content.to_string(),
        },
        _ => String::new(),
    }
}
