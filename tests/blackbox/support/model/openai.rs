//! Renders a step in the formats of OpenAI's APIs: Responses for Codex, and Chat Completions for
//! opencode and Qwen Code.

use std::path::Path;

use serde_json::{Value, json};

use super::Request;
use super::script::{Action, Step, Tokens};

pub fn response_events(request: &Request, step: &Step, id: &str) -> Vec<Value> {
    let call_id = format!("call_{id}");
    let function = |name: &str, input: &Value| json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": input.to_string()});
    let freeform = |name: &str, input: String| json!({"type": "custom_tool_call", "call_id": call_id, "name": name, "input": input});
    // Recent models reach Codex's own tools through JavaScript.
    let uses_javascript_tools = request.body["tools"].is_null();
    let built_in = |name: &str, input: Value| match input.as_str() {
        _ if uses_javascript_tools => {
            freeform("exec", format!("text(await tools.{name}({input}))"))
        }
        Some(text) => freeform(name, text.into()),
        None => function(name, &input),
    };

    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    let item = match &step.action {
        Action::Say(text) => {
            let mut item = json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": []});
            events.push(json!({"type": "response.output_item.added", "item": item}));
            let delta = |word| json!({"type": "response.output_text.delta", "item_id": item["id"], "delta": word});
            events.extend(text.split_inclusive(' ').map(delta));
            item["content"] = json!([{"type": "output_text", "text": text}]);
            item
        }
        Action::Shell(command) => built_in(
            "exec_command",
            json!({"cmd": command, "yield_time_ms": 30_000}),
        ),
        Action::Write { path, content } => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            built_in(
                "apply_patch",
                json!(format!(
                    "*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
                )),
            )
        }
        Action::Mcp {
            server,
            tool,
            input,
        } => {
            let mut item = function(tool, input);
            item["namespace"] = json!(format!("mcp__{server}"));
            item
        }
        Action::Tool { name, input } => match input.as_str() {
            Some(text) => freeform(name, text.into()),
            None => function(name, input),
        },
        Action::Fail { .. } => unreachable!("an error reply has no events"),
    };
    let Tokens {
        input,
        cached,
        output,
    } = step.tokens;
    let usage = json!({
        "input_tokens": input + cached,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output,
        "total_tokens": input + cached + output,
    });
    events.push(json!({"type": "response.output_item.done", "item": item}));
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    events
}

pub fn chat_chunks(request: &Request, step: &Step, id: &str) -> Vec<Value> {
    let is_qwen = request.tools().contains(&"run_shell_command".to_owned());
    let call = |name: &str, input: &Value| {
        let function = json!({"name": name, "arguments": input.to_string()});
        let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
        (vec![json!({"tool_calls": [call]})], "tool_calls")
    };
    let (deltas, finish) = match &step.action {
        Action::Say(text) => (
            text.split_inclusive(' ')
                .map(|word| json!({"content": word}))
                .collect(),
            "stop",
        ),
        Action::Shell(command) if is_qwen => call(
            "run_shell_command",
            &json!({"command": command, "is_background": false}),
        ),
        Action::Write { path, content } if is_qwen => {
            let path = qwen_folder(request).join(path);
            call(
                "write_file",
                &json!({"file_path": path, "content": content}),
            )
        }
        Action::Mcp {
            server,
            tool,
            input,
        } if is_qwen => call(&format!("mcp__{server}__{tool}"), input),
        Action::Shell(command) => call(
            "bash",
            &json!({"command": command, "description": "Run a command"}),
        ),
        Action::Write { path, content } => {
            call("write", &json!({"filePath": path, "content": content}))
        }
        Action::Mcp {
            server,
            tool,
            input,
        } => call(&format!("{server}_{tool}"), input),
        Action::Tool { name, input } => call(name, input),
        Action::Fail { .. } => unreachable!("an error reply has no chunks"),
    };
    let chunk = |delta: Value, finish: Option<&str>| json!({"id": id, "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let Tokens {
        input,
        cached,
        output,
    } = step.tokens;
    let mut last = chunk(json!({}), Some(finish));
    last["usage"] = json!({
        "prompt_tokens": input + cached,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": output,
    });
    deltas
        .into_iter()
        .map(|delta| chunk(delta, None))
        .chain([last])
        .collect()
}

/// Qwen Code takes only absolute paths, and tells the model its folder.
fn qwen_folder(request: &Request) -> &Path {
    let (_, rest) = request
        .text
        .split_once("working in the directory: ")
        .expect("Qwen Code names its folder");
    Path::new(rest.lines().next().unwrap_or_default())
}
