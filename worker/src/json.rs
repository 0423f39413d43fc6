//! Helpers for reading another program's JSON, in which any part may be missing or have an
//! unexpected type.

use serde_json::Value;

/// The string, or `""` for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The array's items, or no items for any other value.
pub fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// Replaces everything nested more than `levels` deep with a placeholder.
pub fn truncate_depth(value: &mut Value, levels: usize) {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => {
            *value = "[nested too deeply to show]".into()
        }
        Value::Array(items) => {
            for item in items {
                truncate_depth(item, levels - 1);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                truncate_depth(field, levels - 1);
            }
        }
        _ => {}
    }
}
