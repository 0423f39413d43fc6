//! An operation's input as a JSON Schema or a list of fields, for code that selects the operation
//! at run time: the HTTP router, MCP and `belay api`.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::declaration::Declaration;

/// One top-level field of an operation's input.
pub struct Field {
    pub name: String,
    pub required: bool,
    /// The field's schema from [`Declaration::non_nullable_input_schema`].
    pub schema: Value,
}

impl Declaration {
    /// The input's JSON Schema, with all references inlined.
    pub fn input_schema(&self) -> Map<String, Value> {
        let mut generator = SchemaSettings::draft2020_12()
            .with(|settings| settings.inline_subschemas = true)
            .into();
        let mut schema = (self.input)(&mut generator)
            .as_object()
            .cloned()
            .unwrap_or_default();
        schema
            .entry("properties")
            .or_insert_with(|| Map::new().into());
        schema
    }

    /// The input's schema with `null` removed from each field's type, because some model APIs
    /// reject a list of types. Callers omit an optional field instead.
    pub fn non_nullable_input_schema(&self) -> Map<String, Value> {
        let mut schema = self.input_schema();
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            for field in fields.values_mut().filter_map(Value::as_object_mut) {
                remove_null_type(field);
            }
        }
        schema
    }

    pub fn fields(&self) -> Vec<Field> {
        let schema = self.non_nullable_input_schema();
        let required = schema
            .get("required")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        let Some(properties) = schema["properties"].as_object() else {
            return Vec::new();
        };
        properties
            .iter()
            .map(|(name, schema)| Field {
                name: name.clone(),
                required: required.iter().any(|required_name| required_name == name),
                schema: schema.clone(),
            })
            .collect()
    }
}

/// Makes the schema of an optional field describe only its value.
pub fn remove_null_type(field: &mut Map<String, Value>) {
    if let Some(Value::Array(mut choices)) = field.remove("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only_choice)] = &choices[..] {
            for (key, value) in only_choice {
                field.entry(key).or_insert_with(|| value.clone());
            }
        } else {
            field.insert("anyOf".into(), choices.into());
        }
    }
    if let Some(Value::Array(values)) = field.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = field.get("type")
        && let [only_type] = types
            .iter()
            .filter(|name| *name != "null")
            .collect::<Vec<_>>()[..]
    {
        field.insert("type".into(), only_type.clone());
    }
}
