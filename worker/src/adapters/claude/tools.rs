//! Recognizes Claude Code's tools, and summarizes their calls.

use belay_protocol::worker::PLAN_TOOL;
use serde_json::Value;

use crate::adapters::mcp::BELAY_SERVER_NAME;
use crate::adapters::tools::ToolSummary;
use crate::json::{items, text};

/// Another server's name can start in the same way, as `belay_` and `belay__old` do.
pub fn is_belay_tool(tool: &str) -> bool {
    let name = tool.strip_prefix(&format!("mcp__{BELAY_SERVER_NAME}__"));
    name.is_some_and(|name| !name.starts_with('_') && !name.contains("__"))
}

/// Whether the CLI has listed its tools, and a deny rule has removed all of Belay's.
pub fn lacks_belay_tools(tools: &Value) -> bool {
    tools.is_array() && !items(tools).map(text).any(is_belay_tool)
}

pub fn summarize_call(folder: &str, tool: &str, input: &Value) -> ToolSummary {
    if let Some((server, tool)) = tool
        .strip_prefix("mcp__")
        .and_then(|name| name.split_once("__"))
    {
        return ToolSummary::mcp(server, tool, input);
    }
    let file_call = || ToolSummary::for_file(tool, folder, text(&input["file_path"]));
    match tool {
        "Bash" => ToolSummary::shell(text(&input["command"])),
        "AskUserQuestion" => ToolSummary {
            argument: text(&input["questions"][0]["question"]).into(),
            ..ToolSummary::generic(tool, input)
        },
        PLAN_TOOL => ToolSummary {
            detail: Some((text(&input["plan"]).into(), "markdown".into())),
            ..ToolSummary::new(tool, text(&input["plan"]))
        },
        "Read" => file_call(),
        "Edit" => file_call().with_change(text(&input["old_string"]), text(&input["new_string"])),
        "Write" => file_call().with_change("", text(&input["content"])),
        _ => ToolSummary::generic(tool, input),
    }
}
