//! What the MCP server tells a model about itself and its tools.

use std::collections::BTreeMap;

use super::{assert_snapshot, section};
use crate::support::*;

#[tokio::test]
async fn descriptions_of_the_tools() {
    let mut snapshot = String::new();
    let mut descriptions = BTreeMap::new();
    for caller in ["agent", "person"] {
        let server = describe_mcp_server(caller).await;
        snapshot += &section(
            &format!("instructions for the {caller}"),
            &text(&server["instructions"]),
        );
        for tool in server["tools"].as_array().unwrap() {
            let mut description = format!("{}\n", text(&tool["description"]));
            describe_fields("", &tool["inputSchema"], &mut description);
            descriptions.insert(text(&tool["name"]), description);
        }
    }
    for (name, description) in descriptions {
        snapshot += &section(&name, &description);
    }
    assert_snapshot("tools", &snapshot);
}

/// Appends a line for each description in a schema.
fn describe_fields(path: &str, schema: &Value, lines: &mut String) {
    if let Some(description) = schema["description"].as_str() {
        *lines += &format!("- {path}: {description}\n");
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        describe_fields(
            format!("{path}.{name}").trim_start_matches('.'),
            field,
            lines,
        );
    }
    if let Some(item) = schema.get("items") {
        describe_fields(&format!("{path}[]"), item, lines);
    }
    for key in ["anyOf", "oneOf"] {
        for variant in schema[key].as_array().into_iter().flatten() {
            match variant["const"].as_str() {
                Some(value) => describe_fields(&format!("{path}={value}"), variant, lines),
                None => describe_fields(path, variant, lines),
            }
        }
    }
}
