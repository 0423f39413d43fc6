//! Generates the OpenAPI 3.1 document from the operation declarations. A copy is checked in, so
//! that API changes show up in code review.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::api::{self, Callers, Declaration, Exchange, Method};
use crate::errors::Problem;

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut inputs = settings.clone().for_deserialize().into_generator();
    let mut outputs = settings.for_serialize().into_generator();

    let mut paths = Map::new();
    for (tag, declaration) in api::operations() {
        let path = paths
            .entry(format!("{}{}", api::PREFIX, declaration.path))
            .or_insert_with(|| json!({}));
        path[declaration.method.as_str().to_lowercase()] =
            operation_object(tag, declaration, &mut inputs, &mut outputs);
    }
    let problem = outputs.subschema_for::<Problem>();

    // A type that is both an input and an output uses its input schema, which is less strict.
    let mut schemas = outputs.take_definitions(true);
    schemas.extend(inputs.take_definitions(true));
    schemas.sort_keys();

    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Belay",
            "version": crate::VERSION,
            "license": { "name": "MIT OR Apache-2.0" },
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": {
                "Problem": {
                    "description": "The request failed.",
                    "content": { "application/problem+json": { "schema": problem } },
                },
            },
            "schemas": schemas,
        },
    })
}

fn operation_object(
    tag: &str,
    declaration: &Declaration,
    inputs: &mut SchemaGenerator,
    outputs: &mut SchemaGenerator,
) -> Value {
    let input = (declaration.input)(inputs).to_value();
    let mut fields = input["properties"].as_object().cloned().unwrap_or_default();
    let mut required = input["required"].as_array().cloned().unwrap_or_default();

    let mut parameters = Vec::new();
    for name in declaration.path_fields() {
        let schema = fields.shift_remove(name);
        required.retain(|field| field != name);
        parameters.push(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
    }
    if !declaration.has_json_body() {
        for (name, schema) in &fields {
            let is_required = required.contains(&json!(name));
            parameters.push(json!({
                "name": name,
                "in": "query",
                "required": is_required,
                "schema": schema,
            }));
        }
    }
    if declaration.method != Method::Get {
        parameters.push(json!({
            "name": "Idempotency-Key",
            "in": "header",
            "schema": { "type": "string" },
        }));
    }

    let bytes = json!({ "schema": { "type": "string", "format": "binary" } });
    let response_content = match declaration.exchange {
        Exchange::Json | Exchange::Upload => {
            json!({ "application/json": { "schema": (declaration.output)(outputs) } })
        }
        Exchange::Events => {
            json!({ "text/event-stream": { "schema": (declaration.output)(outputs) } })
        }
        Exchange::Download => {
            json!({ "application/octet-stream": bytes, "image/*": bytes, "text/plain": bytes })
        }
    };
    let mut operation = json!({
        "operationId": declaration.name,
        "tags": [tag],
        "description": declaration.description(),
        "x-callers": declaration.callers,
        "x-tool": declaration.tool,
        "parameters": parameters,
        "responses": {
            "200": { "description": "Success.", "content": response_content },
            "default": { "$ref": "#/components/responses/Problem" },
        },
    });
    if declaration.callers == Callers::Anyone {
        operation["security"] = json!([]);
    }
    if declaration.exchange == Exchange::Upload {
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/octet-stream": bytes } });
    } else if declaration.has_json_body() && !fields.is_empty() {
        let schema = json!({
            "type": "object",
            "properties": fields,
            "required": required,
            "additionalProperties": false,
        });
        operation["requestBody"] = json!({
            "required": !required.is_empty(),
            "content": { "application/json": { "schema": schema } },
        });
    }
    operation
}
