//! Shortens a tool's input schema. The server validates the input, so a schema only has to show a
//! model what to send.

use serde_json::{Map, Value, json};

/// The keywords that only restrict a value. An error names any rule that a call breaks.
const RESTRICTIONS: [&str; 9] = [
    "additionalProperties",
    "default",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Descriptions {
    Keep,
    Remove,
}

pub fn shorten(schema: &mut Map<String, Value>, descriptions: Descriptions) {
    for keyword in RESTRICTIONS {
        if !schema.get(keyword).is_some_and(Value::is_object) {
            schema.shift_remove(keyword);
        }
    }
    if descriptions == Descriptions::Remove {
        schema.shift_remove("description");
    }
    if let Some(values) = list_choices(schema) {
        schema.shift_remove("oneOf");
        schema.insert("type".into(), json!("string"));
        schema.insert("enum".into(), values.into());
    }
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        for field in fields.values_mut().filter_map(Value::as_object_mut) {
            crate::api::remove_null_type(field);
            shorten(field, descriptions);
        }
    }
    if let Some(Value::Object(item)) = schema.get_mut("items") {
        shorten(item, descriptions);
    }
}

/// The values of an enum that is written as a `oneOf`, because some of them have a description.
fn list_choices(schema: &Map<String, Value>) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    for choice in schema.get("oneOf")?.as_array()? {
        match choice.get("const") {
            Some(value) => values.push(value.clone()),
            None => values.extend(choice["enum"].as_array()?.iter().cloned()),
        }
    }
    values.iter().all(Value::is_string).then_some(values)
}
