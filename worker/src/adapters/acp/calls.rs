//! The state of one ACP tool call, whose fields arrive over several updates.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::vendor::Vendor;
use crate::adapters::mcp;
use crate::adapters::session::CliQuestion;
use crate::adapters::tools::{ToolSummary, content_text};
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCallState {
    /// The first title, which for opencode is the tool's name.
    name: String,
    kind: String,
    /// The tool's own name, from an agent that gives one beside the title.
    tool: String,
    /// For an MCP tool of such an agent: its server, and its name there.
    mcp_tool: Option<(String, String)>,
    /// The text that a pending call shows: a plan, or Gemini CLI's explanation of the call.
    note: String,
    vendor: Option<Vendor>,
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
    pub fn apply_update(&mut self, update: &Value, vendor: Option<Vendor>) {
        self.vendor = vendor;
        match vendor {
            Some(Vendor::Gemini) => self.read_gemini_names(update),
            Some(Vendor::Qwen) => self.read_qwen_names(update),
            None => {}
        }
        if self.note.is_empty() && !matches!(text(&update["status"]), "completed" | "failed") {
            self.note = text_content(update);
        }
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

    fn read_gemini_names(&mut self, update: &Value) {
        if let Some((tool, _)) = text(&update["toolCallId"]).split_once("__") {
            self.tool = tool.into();
        }
        let mcp = &update["_meta"]["gemini-cli"]["mcp"];
        if let Some(server) = mcp["server_name"].as_str() {
            self.mcp_tool = Some((server.into(), text(&mcp["tool_name"]).into()));
        }
    }

    fn read_qwen_names(&mut self, update: &Value) {
        let Some(name) = update["_meta"]["toolName"].as_str() else {
            return;
        };
        self.tool = name.into();
        // A server's name can contain the separator. Belay's tools' names cannot.
        let names = name.strip_prefix("mcp__");
        if let Some((server, tool)) = names.and_then(|names| names.rsplit_once("__")) {
            self.mcp_tool = Some((server.into(), tool.into()));
        }
    }

    pub fn starts_planning(&self) -> bool {
        self.tool == "enter_plan_mode"
            && self.mcp_tool.is_none()
            && matches!(self.kind.as_str(), "other" | "switch_mode")
    }

    /// Whether allowing the call tells the model that a person has approved its plan.
    pub fn ends_planning(&self) -> bool {
        self.tool == "exit_plan_mode" || (self.kind == "switch_mode" && !self.starts_planning())
    }

    /// The plan, if the call that ends planning contains it.
    pub fn plan(&self) -> Option<&str> {
        let plan = self.input["plan"].as_str().unwrap_or(&self.note);
        (!plan.is_empty()).then_some(plan)
    }

    /// The new text, if this call writes one of the plans that Gemini CLI keeps outside `folder`.
    pub fn written_plan(&self, folder: &str) -> Option<&str> {
        let path = Path::new(self.diff["path"].as_str()?);
        let is_plan = !path.starts_with(folder) && path.iter().any(|part| part == "plans");
        self.diff["newText"].as_str().filter(|_| is_plan)
    }

    pub fn questions(&self) -> Vec<CliQuestion> {
        if self.tool == "ask_user_question" {
            CliQuestion::parse_list(&self.input["questions"])
        } else {
            Vec::new()
        }
    }

    /// The tool's name, if this is a call to Belay's MCP server. Agents join the server's name and
    /// the tool's name with different separators.
    pub fn belay_tool(&self) -> Option<&str> {
        // The model can choose the title of these agents' calls.
        if self.vendor.is_some() {
            let (server, tool) = self.mcp_tool.as_ref()?;
            return (server == mcp::BELAY_SERVER_NAME).then_some(tool);
        }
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
            // Gemini CLI sends no input, and its title is the exact command.
            ("execute", _) if self.vendor == Some(Vendor::Gemini) && !self.name.is_empty() => {
                self.with_note(ToolSummary::shell(&self.name))
            }
            // Another agent's title may be anything, so no rule may match it as a command.
            ("execute", _) if self.vendor.is_none() && input.is_null() => {
                ToolSummary::new("Shell", &self.name)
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
            _ if self.tool.is_empty() => {
                ToolSummary::generic(self.belay_tool().unwrap_or(&self.name), input)
            }
            _ => self.summarize_named_tool(),
        }
    }

    fn summarize_named_tool(&self) -> ToolSummary {
        let mut summary = match &self.mcp_tool {
            Some((server, tool)) => ToolSummary::mcp(server, tool, &self.input),
            None => ToolSummary::generic(&self.tool, &self.input),
        };
        if self.vendor != Some(Vendor::Gemini) {
            return summary;
        }
        // The title of an MCP call is `TOOL(ARGUMENTS)`.
        let arguments = self.mcp_tool.as_ref().and_then(|(_, tool)| {
            let rest = self.name.strip_prefix(tool)?;
            rest.strip_prefix('(')?.strip_suffix(')')
        });
        summary.argument = arguments.unwrap_or(&self.name).into();
        self.with_note(summary)
    }

    fn with_note(&self, mut summary: ToolSummary) -> ToolSummary {
        if !self.note.is_empty() {
            summary.detail = Some((self.note.clone(), "text".into()));
        }
        summary
    }
}

/// Whether a finished call succeeded, and its output. opencode reports a failed command as
/// `completed`, so the exit code is checked too.
pub fn parse_result(update: &Value) -> (bool, String) {
    let exit = update["rawOutput"]["metadata"]["exit"]
        .as_i64()
        .unwrap_or(0);
    (
        update["status"] == "completed" && exit == 0,
        text_content(update),
    )
}

fn text_content(update: &Value) -> String {
    let blocks: Vec<_> = items(&update["content"])
        .filter(|block| block["type"] == "content")
        .map(|block| content_text(&block["content"]))
        .collect();
    blocks.join("\n")
}
