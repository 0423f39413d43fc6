//! Shortens a tool's reply for a run. The result is the same JSON with fewer fields.

use serde_json::{Map, Value};

/// The fields that only a user interface needs, at any depth.
const INTERFACE_FIELDS: [&str; 9] = [
    "actions",
    "can_cancel",
    "can_delete",
    "can_deliver_now",
    "can_open_tunnel",
    "editable",
    "references",
    "sha256",
    "updated_at",
];

/// The fields that remain of a reply, or of each item if the reply is a page.
#[derive(Clone, Copy)]
pub enum Fields {
    Only(&'static [&'static str]),
    Except(&'static [&'static str]),
}

impl Fields {
    pub const ALL: Self = Self::Except(&[]);

    fn select(self, record: &mut Map<String, Value>) {
        record.retain(|name, _| match self {
            Self::Only(names) => names.contains(&name.as_str()),
            Self::Except(names) => !names.contains(&name.as_str()),
        });
    }
}

pub fn shorten(reply: &mut Value, fields: Fields) {
    if let Some(Value::Array(items)) = reply.get_mut("items") {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            fields.select(item);
        }
    } else if let Some(record) = reply.as_object_mut() {
        fields.select(record);
    }
    remove_unneeded(reply);
}

/// An empty page keeps its `items`, which is the answer.
fn remove_unneeded(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_unneeded),
        Value::Object(record) => record.retain(|name, field| {
            remove_unneeded(field);
            let is_empty = field.is_null() || field.as_array().is_some_and(Vec::is_empty);
            name == "items" || !(is_empty || INTERFACE_FIELDS.contains(&name.as_str()))
        }),
        _ => {}
    }
}
