//! Renders a step in the format of Anthropic's Messages API, for Claude Code.

use serde_json::{Value, json};

use super::Request;
use super::script::{Action, Step};

pub fn complete_message(request: &Request, step: &Step, id: &str) -> Value {
    let tool = |name: &str, input: Value| json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input});
    let block = match &step.action {
        Action::Say(text) => json!({"type": "text", "text": text}),
        Action::Shell(command) => tool("Bash", json!({"command": command})),
        Action::Write { path, content } => {
            tool("Write", json!({"file_path": path, "content": content}))
        }
        Action::Mcp {
            server,
            tool: name,
            input,
        } => tool(&format!("mcp__{server}__{name}"), input.clone()),
        Action::Tool { name, input } => tool(name, input.clone()),
        Action::Fail { .. } => unreachable!("an error reply has no message"),
    };
    json!({
        "type": "message",
        "id": format!("msg_{id}"),
        "role": "assistant",
        "model": request.body["model"],
        "stop_reason": if block["type"] == "text" { "end_turn" } else { "tool_use" },
        "content": [block],
        "usage": {
            "input_tokens": step.tokens.input,
            "cache_read_input_tokens": step.tokens.cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": step.tokens.output,
        },
    })
}

pub fn events(request: &Request, step: &Step, id: &str) -> Vec<Value> {
    let mut message = complete_message(request, step, id);
    let stop_reason = message["stop_reason"].take();
    let mut block = std::mem::replace(&mut message["content"], json!([]))[0].take();
    message["usage"]["output_tokens"] = json!(1);
    let deltas: Vec<Value> = match &step.action {
        Action::Say(text) => {
            block["text"] = json!("");
            text.split_inclusive(' ')
                .map(|word| json!({"type": "text_delta", "text": word}))
                .collect()
        }
        _ => {
            let input = std::mem::replace(&mut block["input"], json!({}));
            vec![json!({"type": "input_json_delta", "partial_json": input.to_string()})]
        }
    };

    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
    ];
    events.extend(
        deltas
            .iter()
            .map(|delta| json!({"type": "content_block_delta", "index": 0, "delta": delta})),
    );
    events.extend([
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": step.tokens.output}}),
        json!({"type": "message_stop"}),
    ]);
    events
}
