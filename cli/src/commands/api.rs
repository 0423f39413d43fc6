//! `belay api`: calls any operation by name. The operation's schema gives its fields their types.

use anyhow::Result;
use belay_protocol::api::{self, Declaration, Exchange, Field};
use serde_json::{Map, Value, json};
use tokio_util::io::ReaderStream;

use crate::args::parsers::text_or_stdin;
use crate::client::Client;
use crate::context::Context;
use crate::error::UsageError;
use crate::output::{join, print_response_body, table, to_json_line, to_json_pretty};

const EXAMPLES: &str = "\
Examples:
  belay api                                   List the operations
  belay api create_task --describe            Show an operation's fields
  belay api create_task title='Fix it' labels=bug labels=ui max_attempts=2
  belay api update_task task=T3 labels:='[]'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ApiArgs {
    /// Name of the operation; omit it to list all operations
    operation: Option<String>,
    /// Input field as name=text (repeat it for a list) or as name:=JSON
    #[arg(value_name = "FIELD")]
    fields: Vec<String>,
    /// All input fields as one JSON object; `-` reads standard input
    #[arg(long, value_name = "JSON", value_parser = text_or_stdin, requires = "operation")]
    input: Option<String>,
    /// Show the operation's fields instead of calling it
    #[arg(long, requires = "operation")]
    describe: bool,
}

impl ApiArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let Some(name) = &self.operation else {
            print_operations(ctx);
            return Ok(());
        };
        let operation = find_operation(name)?;
        if self.describe {
            ctx.print(&operation_json(operation), |_| render_operation(operation));
            return Ok(());
        }
        let input = self.build_input(operation)?;
        call(ctx.client()?, operation, input).await
    }

    fn build_input(&self, operation: &Declaration) -> Result<Map<String, Value>, UsageError> {
        let mut input: Map<_, _> = serde_json::from_str(self.input.as_deref().unwrap_or("{}"))
            .map_err(|error| UsageError::new(format!("--input is not a JSON object: {error}.")))?;
        let fields = operation.fields();
        let usage_error = |message: String| {
            UsageError::new(format!("{message}\n\n{}", render_operation(operation)))
        };
        for argument in &self.fields {
            let Some((name, text)) = argument.split_once('=') else {
                return Err(usage_error(format!("`{argument}` is not name=value.")));
            };
            let is_raw_json = name.ends_with(':');
            let name = name.strip_suffix(':').unwrap_or(name);
            let Some(Field { schema, .. }) = fields.iter().find(|field| field.name == name) else {
                return Err(usage_error(format!(
                    "{} has no field `{name}`.",
                    operation.name
                )));
            };
            let invalid_value = |_| usage_error(format!("`{name}` cannot be `{text}`."));
            if is_raw_json {
                input.insert(
                    name.to_owned(),
                    serde_json::from_str(text).map_err(invalid_value)?,
                );
            } else if schema["type"] != "array" {
                input.insert(
                    name.to_owned(),
                    parse_value(schema, text).map_err(invalid_value)?,
                );
            } else if let Value::Array(items) = input.entry(name).or_insert_with(|| json!([])) {
                items.push(parse_value(&schema["items"], text).map_err(invalid_value)?);
            }
        }
        for field in &fields {
            if field.required && !input.contains_key(&field.name) {
                return Err(usage_error(format!("`{}` is missing.", field.name)));
            }
        }
        Ok(input)
    }
}

async fn call(client: &Client, operation: &Declaration, input: Map<String, Value>) -> Result<()> {
    match operation.exchange {
        Exchange::Json => {
            let response = client.call_json(operation, input).await?;
            outln!("{}", to_json_pretty(&response));
        }
        Exchange::Upload => {
            let body = reqwest::Body::wrap_stream(ReaderStream::new(tokio::io::stdin()));
            let response = client.call_with_body(operation, input, body).await?;
            outln!("{}", to_json_pretty(&response));
        }
        Exchange::Download => {
            let response = client.call_streaming(operation, input).await?;
            print_response_body(response).await?;
        }
        Exchange::Events => {
            let cursor = input
                .get("cursor")
                .and_then(Value::as_str)
                .map(str::to_owned);
            let mut events = client.events(cursor);
            loop {
                let event = events.next().await?;
                outln!("{}", to_json_line(&event));
            }
        }
    }
    Ok(())
}

fn operations() -> impl Iterator<Item = &'static Declaration> {
    api::operations().map(|(_, operation)| operation)
}

fn print_operations(ctx: &Context) {
    let items: Vec<_> = operations().map(operation_json).collect();
    let rows = operations().map(|operation| {
        vec![
            operation.name.to_owned(),
            operation.description().to_owned(),
        ]
    });
    ctx.print(&json!({ "items": items }), |_| {
        table(&["OPERATION", "DESCRIPTION"], rows)
    });
}

fn find_operation(name: &str) -> Result<&'static Declaration, UsageError> {
    let name = name.replace('-', "_");
    if let Some(operation) = operations().find(|operation| operation.name == name) {
        return Ok(operation);
    }
    let closest = operations()
        .map(|operation| operation.name)
        .min_by_key(|candidate| strsim::osa_distance(candidate, &name))
        .unwrap_or_default();
    Err(UsageError::new(format!(
        "There is no operation `{name}`. Did you mean `{closest}`? `belay api` lists them all."
    )))
}

/// Parses `text` as the type that the schema requires. By default, it stays a string.
fn parse_value(schema: &Value, text: &str) -> serde_json::Result<Value> {
    match schema["type"].as_str() {
        Some("integer" | "number" | "boolean" | "object") => serde_json::from_str(text),
        _ => Ok(text.into()),
    }
}

fn operation_json(operation: &Declaration) -> Value {
    json!({
        "name": operation.name,
        "description": operation.description(),
        "method": operation.method,
        "path": format!("{}{}", api::PREFIX, operation.path),
        "callers": operation.callers,
        "input": operation.input_schema(),
    })
}

fn render_operation(operation: &Declaration) -> String {
    let fields = operation.fields();
    let field_table = if fields.is_empty() {
        "This operation has no fields.".to_owned()
    } else {
        table(
            &["FIELD", "TYPE", "DESCRIPTION"],
            fields.into_iter().map(field_row),
        )
    };
    format!(
        "{} {}{}\n{}\n\n{field_table}",
        operation.method,
        api::PREFIX,
        operation.path,
        operation.description()
    )
}

fn field_row(field: Field) -> Vec<String> {
    let mut field_type = type_name(&field.schema);
    if field.required {
        field_type.push_str(", required");
    }
    let description = field.schema["description"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    vec![field.name, field_type, description]
}

fn type_name(schema: &Value) -> String {
    if let Some(value) = schema["const"].as_str() {
        return value.to_owned();
    }
    if let Some(values) = schema["enum"].as_array() {
        return join(values.iter().filter_map(Value::as_str), "|");
    }
    if let Some(alternatives) = schema["oneOf"].as_array() {
        return join(alternatives.iter().map(type_name), "|");
    }
    match schema["type"].as_str() {
        Some("array") => format!("list of {}", type_name(&schema["items"])),
        Some(name) => name.to_owned(),
        None => "JSON".to_owned(),
    }
}
