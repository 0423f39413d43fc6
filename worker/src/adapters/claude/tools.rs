//! Summarizes calls of Claude Code's tools.

use belay_protocol::worker::PLAN_TOOL;
use serde_json::Value;

use crate::adapters::tools::ToolSummary;
use crate::json::text;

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
