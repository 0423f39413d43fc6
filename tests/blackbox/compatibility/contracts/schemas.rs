//! The contracts that are written in JSON Schema: the OpenAPI document and the MCP tools.

use super::contract::{Contract, Limit};
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// Clients send it, so it may accept more than it did.
    Input,
    /// Clients read it, so it may gain fields and enum values, but no types.
    Output,
}

pub fn openapi_contract(document: &Value) -> Contract {
    let mut reader = SchemaReader {
        document,
        contract: Contract::default(),
        open_references: Vec::new(),
    };
    for (name, _) in fields(&document["components"]["schemas"]) {
        reader.contract.add_subject(&format!("schema {name}"));
    }
    for (path, methods) in fields(&document["paths"]) {
        for (method, operation) in fields(methods) {
            reader.read_operation(&format!("{} {path}", method.to_uppercase()), operation);
        }
    }
    reader.contract
}

/// `tools` is the list that `tools/list` returns.
pub fn tools_contract(tools: &Value) -> Contract {
    let mut contract = Contract::default();
    for tool in items(tools) {
        let name = text(&tool["name"]);
        for (key, value) in fields(&tool["annotations"]).chain(fields(&tool["_meta"])) {
            contract.guarantee(&name, format!("has {key} {value}"));
        }
        let schema = &tool["inputSchema"];
        let mut reader = SchemaReader {
            document: schema,
            contract,
            open_references: Vec::new(),
        };
        reader.read_schema(&name, schema, Direction::Input);
        contract = reader.contract;
    }
    contract
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

struct SchemaReader<'a> {
    /// What references point into.
    document: &'a Value,
    contract: Contract,
    /// The references that are being read, so that a recursive schema ends.
    open_references: Vec<&'a str>,
}

impl<'a> SchemaReader<'a> {
    fn resolve(&self, value: &'a Value) -> &'a Value {
        match value["$ref"].as_str() {
            Some(reference) => self.document.pointer(&reference[1..]).expect(reference),
            None => value,
        }
    }

    fn read_operation(&mut self, route: &str, operation: &'a Value) {
        for key in ["operationId", "x-callers"] {
            self.contract
                .guarantee(route, format!("has {key} {}", operation[key]));
        }
        for tag in items(&operation["tags"]) {
            self.contract.guarantee(route, format!("has the tag {tag}"));
        }
        for parameter in items(&operation["parameters"]) {
            let name = format!("{} {}", text(&parameter["in"]), text(&parameter["name"]));
            if parameter["required"] == true {
                self.contract.restrict(route, format!("requires {name}"));
            }
            self.read_schema(
                &format!("{route} {name}"),
                &parameter["schema"],
                Direction::Input,
            );
        }
        let body = &operation["requestBody"];
        if body["required"] == true {
            self.contract.restrict(route, "requires a body");
        }
        for (media_type, content) in fields(&body["content"]) {
            self.read_schema(
                &format!("{route} body({media_type})"),
                &content["schema"],
                Direction::Input,
            );
        }
        for (status, response) in fields(&operation["responses"]) {
            self.contract.guarantee(route, format!("answers {status}"));
            for (media_type, content) in fields(&self.resolve(response)["content"]) {
                let subject = format!("{route} {status}({media_type})");
                self.read_schema(&subject, &content["schema"], Direction::Output);
            }
        }
    }

    /// The alternatives of a union are read as one schema, except that each variant of a union with
    /// a `type` tag is a subject of its own.
    fn read_schema(&mut self, subject: &str, schema: &'a Value, direction: Direction) {
        self.contract.add_subject(subject);
        if let Some(reference) = schema["$ref"].as_str()
            && !self.open_references.contains(&reference)
        {
            self.contract
                .guarantee(subject, format!("refers to {reference}"));
            self.open_references.push(reference);
            self.read_schema(subject, self.resolve(schema), direction);
            self.open_references.pop();
        }
        for variant in ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .flat_map(|key| items(&schema[key]))
        {
            match variant["properties"]["type"]["const"].as_str() {
                Some(tag) => self.read_schema(&format!("{subject}<{tag}>"), variant, direction),
                None => self.read_schema(subject, variant, direction),
            }
        }
        for (name, property) in fields(&schema["properties"]) {
            self.read_schema(&format!("{subject}.{name}"), property, direction);
        }
        for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[key].is_object() {
                self.read_schema(&format!("{subject}{suffix}"), &schema[key], direction);
            }
        }

        for value in items(&schema["enum"]).chain(schema.get("const")) {
            self.contract
                .guarantee(subject, format!("has the value {value}"));
        }
        for key in ["default", "format"] {
            if let Some(value) = schema.get(key) {
                self.contract
                    .guarantee(subject, format!("has the {key} {value}"));
            }
        }
        match direction {
            Direction::Input => self.read_input_rules(subject, schema),
            Direction::Output => self.read_output_rules(subject, schema),
        }
    }

    fn read_input_rules(&mut self, subject: &str, schema: &Value) {
        for name in type_names(schema) {
            self.contract.guarantee(subject, format!("accepts {name}"));
        }
        for name in items(&schema["required"]) {
            self.contract.restrict(subject, format!("requires {name}"));
        }
        if schema.get("enum").is_some() || schema.get("const").is_some() {
            self.contract
                .restrict(subject, "accepts only listed values");
        }
        if schema["additionalProperties"] == false {
            self.contract.restrict(subject, "refuses unknown fields");
        }
        if let Some(pattern) = schema.get("pattern") {
            self.contract
                .restrict(subject, format!("must match {pattern}"));
        }
        for (lower, upper) in [
            ("minimum", "maximum"),
            ("minLength", "maxLength"),
            ("minItems", "maxItems"),
        ] {
            if let Some(bound) = schema[lower].as_f64() {
                self.contract.limit(subject, lower, Limit::AtLeast(bound));
            }
            if let Some(bound) = schema[upper].as_f64() {
                self.contract.limit(subject, upper, Limit::AtMost(bound));
            }
        }
    }

    fn read_output_rules(&mut self, subject: &str, schema: &Value) {
        for name in type_names(schema) {
            self.contract.restrict(subject, format!("may be {name}"));
        }
        for name in items(&schema["required"]) {
            self.contract
                .guarantee(subject, format!("always has {name}"));
        }
    }
}

fn type_names(schema: &Value) -> Vec<String> {
    match &schema["type"] {
        Value::String(name) => vec![name.clone()],
        names => items(names).map(text).collect(),
    }
}
