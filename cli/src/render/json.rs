//! Turns the JSON that tools take and return into text for people.

use serde_json::Value;

use crate::output::{indent, single_line};

/// The object or the array that is the whole of `text`.
pub fn parse(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(text).ok()?;
    (value.is_object() || value.is_array()).then_some(value)
}

/// Whether text that cannot be parsed is the start of a JSON document.
pub fn is_cut_off(text: &str) -> bool {
    text.starts_with("{\"") || text.starts_with("[{\"")
}

/// One `name: value` line for each field that has a value, indented by depth.
pub fn outline(value: &Value) -> String {
    let lines: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(|item| list_item(&outline(item))).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !is_empty(field))
            .map(|(name, field)| field_outline(name, field))
            .collect(),
        other => return other.to_string(),
    };
    lines.join("\n")
}

/// Like [`outline`], but a task or an issue takes one line, also in a list.
pub fn summary(value: &Value) -> String {
    if let [Some(key), Some(state)] = ["key", "state"].map(|name| value[name].as_str()) {
        return match value["title"].as_str() {
            Some(title) => format!("{key} is {state}: {}", single_line(title)),
            None => format!("{key} is {state}"),
        };
    }
    match value["items"].as_array() {
        Some(items) if items.is_empty() => "No items".to_owned(),
        Some(items) => {
            let lines: Vec<_> = items.iter().map(|item| list_item(&summary(item))).collect();
            lines.join("\n")
        }
        None => outline(value),
    }
}

fn field_outline(name: &str, field: &Value) -> String {
    let text = outline(field);
    if field.is_object() || field.is_array() || text.contains('\n') {
        format!("{name}:\n{}", indent(&text))
    } else {
        format!("{name}: {text}")
    }
}

fn list_item(text: &str) -> String {
    format!("- {}", indent(text).trim_start())
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
