//! Gathers an operation's input from the path, the query string and the body into one JSON object.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use axum::RequestPartsExt;
use axum::body::{Body, BodyDataStream};
use axum::extract::RawPathParams;
use axum::http::request::Parts;
use belay_protocol::api::{self, Declaration};
use belay_protocol::errors::Code;
use belay_protocol::limits::{JSON_DEPTH, JSON_REQUEST_BYTES, SMALL_REQUEST_BYTES};
use futures_util::StreamExt;
use serde_json::{Map, Value};

use crate::app::body_limiter::Room;
use crate::{Error, Result};

/// How long a JSON body may take to arrive.
const PATIENCE: Duration = Duration::from_secs(60);
/// So much of a refused body is read and thrown away, since a client that is still sending hears no reply.
const DRAINED_BYTES: usize = 16 * JSON_REQUEST_BYTES;

/// What a field's text in a URL stands for.
#[derive(Clone, Copy)]
enum Shape {
    /// A number or a boolean, written as in JSON.
    Literal,
    /// The field may be repeated, or hold several values with commas between them.
    List,
}

/// The fields that are not plain text, by operation.
static SHAPES: LazyLock<HashMap<&str, HashMap<String, Shape>>> = LazyLock::new(|| {
    let shapes = |operation: &Declaration| {
        let schema = operation.input_schema();
        let fields = schema["properties"].as_object().into_iter().flatten();
        fields.filter_map(|(name, field)| Some((name.clone(), shape(&field["type"])?))).collect()
    };
    api::operations().map(|(_, operation)| (operation.name, shapes(operation))).collect()
});

fn shape(schema_type: &Value) -> Option<Shape> {
    match schema_type {
        Value::Array(types) => types.iter().find_map(shape),
        _ if schema_type == "array" => Some(Shape::List),
        _ if schema_type == "integer" || schema_type == "number" || schema_type == "boolean" => Some(Shape::Literal),
        _ => None,
    }
}

fn invalid(detail: String) -> Error {
    Error::invalid_input(detail)
}

pub async fn gather(operation: &Declaration, parts: &mut Parts, body: Vec<u8>) -> Result<Value> {
    let mut fields = object(&body)?;
    let path: RawPathParams = parts.extract().await.map_err(|error| invalid(format!("The path is wrong: {error}.")))?;
    let query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    for (name, text) in query.chain(path.iter().map(|(name, text)| (name.into(), text.into()))) {
        match SHAPES[operation.name].get(&*name) {
            Some(Shape::List) => {
                if let Value::Array(values) = fields.entry(name).or_insert_with(|| Value::Array(Vec::new())) {
                    values.extend(text.split(',').filter(|value| !value.is_empty()).map(Value::from));
                }
            }
            Some(Shape::Literal) => drop(fields.insert(name.into(), text.parse().unwrap_or_else(|_| text.into()))),
            None => drop(fields.insert(name.into(), text.into())),
        }
    }
    Ok(fields.into())
}

/// Reads a JSON body. `room` is awaited only if it turns out to be large.
pub async fn read(body: Body, room: impl Future<Output = Result<Room>>) -> Result<(Vec<u8>, Option<Room>)> {
    let (mut stream, mut bytes) = (body.into_data_stream(), Vec::new());
    let reading = async move {
        if fill(&mut stream, &mut bytes, SMALL_REQUEST_BYTES).await? {
            return Ok((bytes, None));
        }
        let refusal = match room.await {
            Ok(room) => match fill(&mut stream, &mut bytes, JSON_REQUEST_BYTES).await? {
                true => return Ok((bytes, Some(room))),
                false => Error::new(Code::LimitExceeded, "The request is over the limit of 1 MiB."),
            },
            Err(refusal) => refusal,
        };
        drop(bytes);
        let mut drained = 0;
        while drained <= DRAINED_BYTES
            && let Some(Ok(chunk)) = stream.next().await
        {
            drained += chunk.len();
        }
        Err(refusal)
    };
    let late = |_| Err(invalid(format!("The body did not arrive within {} seconds.", PATIENCE.as_secs())));
    tokio::time::timeout(PATIENCE, reading).await.unwrap_or_else(late)
}

/// Whether the body ended within `most` bytes.
async fn fill(stream: &mut BodyDataStream, bytes: &mut Vec<u8>, most: usize) -> Result<bool> {
    while bytes.len() <= most {
        let Some(chunk) = stream.next().await else { return Ok(true) };
        bytes.extend_from_slice(&chunk.map_err(|error| invalid(format!("The body was cut off: {error}.")))?);
    }
    Ok(false)
}

fn object(bytes: &[u8]) -> Result<Map<String, Value>> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    if nesting(bytes) > JSON_DEPTH {
        return Err(Error::new(Code::LimitExceeded, format!("The JSON is over the limit of {JSON_DEPTH} levels.")));
    }
    match serde_json::from_slice(bytes) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(invalid("The body must be a JSON object.".into())),
        Err(error) => Err(invalid(format!("The body is not JSON: {error}."))),
    }
}

/// The deepest nesting of brackets outside strings.
fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut quoted, mut escaped) = (0usize, 0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
