//! Reading another program's JSON, in which any part may be missing or of another type.

use serde_json::Value;

/// A JSON string, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array's items, or none.
pub fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// Puts a note in the place of whatever is nested more than `levels` deep.
pub fn cut_below(value: &mut Value, levels: usize) {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => *value = "[nested too deeply to show]".into(),
        Value::Array(items) => items.iter_mut().for_each(|item| cut_below(item, levels - 1)),
        Value::Object(fields) => fields.values_mut().for_each(|field| cut_below(field, levels - 1)),
        _ => {}
    }
}
