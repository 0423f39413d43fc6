//! Renders a step in the format of the Gemini API.

use serde_json::{Value, json};

use super::script::{Action, Step, Tokens};

pub fn response(step: &Step) -> Value {
    let call = |name: &str, input: &Value| json!({"functionCall": {"name": name, "args": input}});
    let part = match &step.action {
        Action::Say(text) => json!({"text": text}),
        Action::Shell(command) => call("run_shell_command", &json!({"command": command})),
        Action::Write { path, content } => call(
            "write_file",
            &json!({"file_path": path, "content": content}),
        ),
        Action::Mcp {
            server,
            tool,
            input,
        } => call(&format!("mcp_{server}_{tool}"), input),
        Action::Tool { name, input } => call(name, input),
        Action::Fail { .. } => unreachable!("an error reply has no candidates"),
    };
    let Tokens {
        input,
        cached,
        output,
    } = step.tokens;
    json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": input + cached,
            "cachedContentTokenCount": cached,
            "candidatesTokenCount": output,
        },
    })
}
