//! Formats what an agent is doing or waiting for, and its environment variables and MCP servers.

use belay_protocol::api::{ConfigValue, ConfigValues, McpServer, Step, Waiting};

use crate::output::{join, or_empty, single_line};

pub fn wait_reason(waiting: &Option<Waiting>) -> String {
    or_empty(&waiting.as_ref().map(|waiting| &waiting.detail))
}

pub fn current_step(step: &Option<Step>) -> String {
    let Some(step) = step else {
        return String::new();
    };
    let subject = step.task.as_deref().unwrap_or("a conversation");
    let action = single_line(&format!(
        "{} {}",
        or_empty(&step.tool),
        or_empty(&step.text)
    ));
    if action.is_empty() {
        subject.to_owned()
    } else {
        format!("{subject}: {action:.80}")
    }
}

pub fn mcp_server(name: &str, server: &McpServer) -> String {
    let (target, values) = match &server.url {
        Some(url) => (url.clone(), &server.headers),
        None => (server.command.join(" "), &server.env),
    };
    if values.is_empty() {
        format!("{name}: {target}")
    } else {
        format!("{name}: {target}, with {}", variables(values))
    }
}

/// Formats environment variables or HTTP headers. A secret is shown by its name only.
pub fn variables(values: &ConfigValues) -> String {
    let entries = values.iter().map(|(name, value)| match value {
        ConfigValue::Text(text) => format!("{name}={text}"),
        ConfigValue::Secret(reference) => format!("{name} (secret {})", reference.secret),
    });
    join(entries, ", ")
}
