//! An operation's input seen as a flat list of fields, for callers that know it only at run time.

use serde_json::{Map, Value};

use super::declaration::Declaration;

pub struct Field {
    pub name: String,
    pub required: bool,
    /// As in [`Declaration::plain_input_schema`].
    pub schema: Value,
}

impl Declaration {
    /// The input's schema with no mention of null: an optional field is simply left out. Some model APIs refuse
    /// a list of types.
    pub fn plain_input_schema(&self) -> Map<String, Value> {
        let mut schema = self.input_schema();
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
        fields.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut).for_each(drop_null);
        schema
    }

    pub fn fields(&self) -> Vec<Field> {
        let schema = self.plain_input_schema();
        let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let field = |(name, schema): (&String, &Value)| Field {
            name: name.clone(),
            required: required.iter().any(|it| it == name),
            schema: schema.clone(),
        };
        schema["properties"].as_object().into_iter().flatten().map(field).collect()
    }
}

fn drop_null(field: &mut Map<String, Value>) {
    if let Some(Value::Array(mut choices)) = field.remove("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        match &choices[..] {
            [Value::Object(only)] => {
                only.iter().for_each(|(key, value)| _ = field.entry(key).or_insert_with(|| value.clone()));
            }
            _ => _ = field.insert("anyOf".into(), choices.into()),
        }
    }
    if let Some(Value::Array(words)) = field.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::Array(types)) = field.get("type")
        && let [only] = types.iter().filter(|it| *it != "null").collect::<Vec<_>>()[..]
    {
        field.insert("type".into(), only.clone());
    }
}
