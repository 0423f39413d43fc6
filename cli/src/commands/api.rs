//! `belay api`: any operation by its name, with its fields typed by its schema.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use belay_protocol::api::{self, Declaration, Exchange, Field};
use futures_util::TryStreamExt;
use serde_json::{Map, Value, json};
use tokio_util::io::ReaderStream;

use super::session::{Session, text_or_stdin};
use super::usage::Usage;
use crate::output::{harmless, table, to_json};

const EXAMPLES: &str = "\
Examples:
  belay api                                   list the operations
  belay api create_task --describe            show one's fields
  belay api create_task title='Fix it' labels=bug labels=ui max_attempts=2
  belay api update_task task=T3 labels:='[]'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Api {
    /// Its name; without one, they are listed
    operation: Option<String>,
    /// name=text, repeated for a list, or name:=JSON
    #[arg(value_name = "FIELD")]
    fields: Vec<String>,
    /// The fields as one JSON object; `-` reads standard input
    #[arg(long, value_name = "JSON", value_parser = text_or_stdin, requires = "operation")]
    input: Option<String>,
    /// Show the operation's fields, and call nothing
    #[arg(long, requires = "operation")]
    describe: bool,
}

fn operations() -> impl Iterator<Item = &'static Declaration> {
    api::operations().map(|(_, operation)| operation)
}

impl Api {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Some(name) = &self.operation else {
            let row = |it: &Declaration| vec![it.name.to_owned(), it.description().to_owned()];
            let items: Vec<_> = operations().map(as_json).collect();
            session.print(&json!({ "items": items }), |_| table(&["OPERATION", "DESCRIPTION"], operations().map(row)));
            return Ok(());
        };
        let operation = find(name)?;
        if self.describe {
            session.print(&as_json(operation), |_| describe(operation));
            return Ok(());
        }
        let input = self.input(operation)?;
        let client = session.client()?;
        match operation.exchange {
            Exchange::Json => say!("{}", to_json(&client.call_json(operation, input).await?, true)),
            Exchange::Upload => {
                let body = reqwest::Body::wrap_stream(ReaderStream::new(tokio::io::stdin()));
                say!("{}", to_json(&client.upload(operation, input, body).await?, true));
            }
            Exchange::Download => print_download(client.open(operation, input).await?).await?,
            Exchange::Events => {
                let mut events = client.events(input.get("cursor").and_then(Value::as_str).map(str::to_owned));
                while let Some(event) = events.try_next().await? {
                    say!("{}", to_json(&event, false));
                }
            }
        }
        Ok(())
    }

    fn input(&self, operation: &Declaration) -> Result<Map<String, Value>, Usage> {
        let mut input: Map<_, _> = serde_json::from_str(self.input.as_deref().unwrap_or("{}"))
            .map_err(|error| Usage(format!("--input is not a JSON object: {error}.")))?;
        let fields = operation.fields();
        let mistake = |what: String| Usage(format!("{what}\n\n{}", describe(operation)));
        for argument in &self.fields {
            let (name, text) =
                argument.split_once('=').ok_or_else(|| mistake(format!("`{argument}` is not name=value.")))?;
            let (name, is_json) = name.strip_suffix(':').map_or((name, false), |name| (name, true));
            let field = fields.iter().find(|field| field.name == name);
            let schema = &field.ok_or_else(|| mistake(format!("{} has no field `{name}`.", operation.name)))?.schema;
            let wrong = |_| mistake(format!("`{name}` cannot be `{text}`."));
            if is_json {
                input.insert(name.to_owned(), serde_json::from_str(text).map_err(wrong)?);
            } else if schema["type"] != "array" {
                input.insert(name.to_owned(), typed(schema, text).map_err(wrong)?);
            } else if let Value::Array(items) = input.entry(name).or_insert_with(|| json!([])) {
                items.push(typed(&schema["items"], text).map_err(wrong)?);
            }
        }
        match fields.iter().find(|field| field.required && !input.contains_key(&field.name)) {
            Some(field) => Err(mistake(format!("`{}` is missing.", field.name))),
            None => Ok(input),
        }
    }
}

fn find(name: &str) -> Result<&'static Declaration, Usage> {
    let name = name.replace('-', "_");
    operations().find(|operation| operation.name == name).ok_or_else(|| {
        let nearest = operations().map(|operation| operation.name).min_by_key(|it| strsim::osa_distance(it, &name));
        let nearest = nearest.unwrap_or_default();
        Usage(format!("There is no operation `{name}`. The nearest is `{nearest}`, and `belay api` lists them all."))
    })
}

/// Text stays text unless the schema asks for something else.
fn typed(schema: &Value, text: &str) -> serde_json::Result<Value> {
    match schema["type"].as_str() {
        Some("integer" | "number" | "boolean" | "object") => serde_json::from_str(text),
        _ => Ok(text.into()),
    }
}

fn as_json(operation: &Declaration) -> Value {
    json!({
        "name": operation.name,
        "description": operation.description(),
        "method": operation.method,
        "path": format!("{}{}", api::PREFIX, operation.path),
        "callers": operation.callers,
        "input": operation.input_schema(),
    })
}

fn describe(operation: &Declaration) -> String {
    let row = |field: Field| {
        let kind = type_name(&field.schema) + if field.required { ", required" } else { "" };
        vec![field.name, kind, field.schema["description"].as_str().unwrap_or_default().to_owned()]
    };
    let fields = match operation.fields() {
        fields if fields.is_empty() => "It has no fields.".to_owned(),
        fields => table(&["FIELD", "TYPE", "DESCRIPTION"], fields.into_iter().map(row)),
    };
    format!("{} {}{}\n{}\n\n{fields}", operation.method, api::PREFIX, operation.path, operation.description())
}

fn type_name(schema: &Value) -> String {
    let join = |names: Vec<String>| names.join("|");
    match (&schema["const"], &schema["enum"], &schema["oneOf"], schema["type"].as_str()) {
        (Value::String(word), ..) => word.clone(),
        (_, Value::Array(words), ..) => join(words.iter().filter_map(Value::as_str).map(str::to_owned).collect()),
        (_, _, Value::Array(choices), _) => join(choices.iter().map(type_name).collect()),
        (.., Some("array")) => format!("list of {}", type_name(&schema["items"])),
        (.., name) => name.unwrap_or("JSON").to_owned(),
    }
}

/// A file or a pipe gets the bytes as they are.
pub async fn print_download(mut response: reqwest::Response) -> Result<()> {
    let mut stdout = std::io::stdout();
    let on_terminal = stdout.is_terminal();
    while let Some(bytes) = response.chunk().await? {
        match on_terminal {
            true => stdout.write_all(harmless(&String::from_utf8_lossy(&bytes)).as_bytes())?,
            false => stdout.write_all(&bytes)?,
        }
    }
    Ok(stdout.flush()?)
}
