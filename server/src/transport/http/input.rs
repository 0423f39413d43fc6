//! Gathers an operation's input from the path, the query string and the body into one JSON object.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use axum::RequestPartsExt;
use axum::body::{Body, BodyDataStream};
use axum::extract::RawPathParams;
use axum::http::request::Parts;
use belay_protocol::api::{self, Declaration, Operation};
use belay_protocol::errors::Code;
use belay_protocol::limits::{
    MAX_JSON_DEPTH, MAX_JSON_REQUEST_BYTES, MAX_SKILL_REQUEST_BYTES, MAX_SMALL_REQUEST_BYTES,
};
use futures_util::StreamExt;
use serde_json::{Map, Value};

use crate::app::body_limiter::BodyPermit;
use crate::{Error, Result};

/// How long a JSON body may take to arrive.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// This much of a rejected body is read and discarded, because a client that is still sending does
/// not read the reply.
const MAX_DRAIN_BYTES: usize = 16 * MAX_JSON_REQUEST_BYTES;

/// How to parse a field that arrives as text in a URL.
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
        fields
            .filter_map(|(name, field)| Some((name.clone(), shape(&field["type"])?)))
            .collect()
    };
    api::operations()
        .map(|(_, operation)| (operation.name, shapes(operation)))
        .collect()
});

fn shape(schema_type: &Value) -> Option<Shape> {
    match schema_type {
        Value::Array(types) => types.iter().find_map(shape),
        _ if schema_type == "array" => Some(Shape::List),
        _ if schema_type == "integer" || schema_type == "number" || schema_type == "boolean" => {
            Some(Shape::Literal)
        }
        _ => None,
    }
}

pub async fn parse_input(
    operation: &Declaration,
    parts: &mut Parts,
    body: Vec<u8>,
) -> Result<Value> {
    let mut fields = parse_object(&body)?;
    let path: RawPathParams = parts
        .extract()
        .await
        .map_err(|error| Error::invalid_input(format!("Invalid path: {error}.")))?;
    let query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    for (name, text) in query.chain(path.iter().map(|(name, text)| (name.into(), text.into()))) {
        match SHAPES[operation.name].get(&*name) {
            Some(Shape::List) => {
                if let Value::Array(values) = fields
                    .entry(name)
                    .or_insert_with(|| Value::Array(Vec::new()))
                {
                    values.extend(
                        text.split(',')
                            .filter(|value| !value.is_empty())
                            .map(Value::from),
                    );
                }
            }
            Some(Shape::Literal) => {
                fields.insert(name.into(), text.parse().unwrap_or_else(|_| text.into()));
            }
            None => {
                fields.insert(name.into(), text.into());
            }
        }
    }
    Ok(fields.into())
}

/// The largest JSON body that an operation accepts.
pub fn max_body_bytes(operation: &Declaration) -> usize {
    if operation.name == api::SetSkill::DECLARATION.name {
        MAX_SKILL_REQUEST_BYTES
    } else {
        MAX_JSON_REQUEST_BYTES
    }
}

/// Reads a JSON body of up to `max_bytes`. `permit` is awaited only if the body turns out to be large.
pub async fn read_body(
    body: Body,
    max_bytes: usize,
    permit: impl Future<Output = Result<BodyPermit>>,
) -> Result<(Vec<u8>, Option<BodyPermit>)> {
    match tokio::time::timeout(
        BODY_TIMEOUT,
        read_within_limits(body.into_data_stream(), max_bytes, permit),
    )
    .await
    {
        Ok(result) => result,
        Err(_) => Err(Error::invalid_input(format!(
            "The body did not arrive within {} seconds.",
            BODY_TIMEOUT.as_secs()
        ))),
    }
}

async fn read_within_limits(
    mut stream: BodyDataStream,
    max_bytes: usize,
    permit: impl Future<Output = Result<BodyPermit>>,
) -> Result<(Vec<u8>, Option<BodyPermit>)> {
    let mut bytes = Vec::new();
    if read_up_to(&mut stream, &mut bytes, MAX_SMALL_REQUEST_BYTES).await? {
        return Ok((bytes, None));
    }
    let error = match permit.await {
        Ok(permit) => {
            if read_up_to(&mut stream, &mut bytes, max_bytes).await? {
                return Ok((bytes, Some(permit)));
            }
            Error::new(
                Code::LimitExceeded,
                format!("The request is over the limit of {} MiB.", max_bytes >> 20),
            )
        }
        Err(error) => error,
    };
    drop(bytes);
    let mut drained = 0;
    while drained <= MAX_DRAIN_BYTES
        && let Some(Ok(chunk)) = stream.next().await
    {
        drained += chunk.len();
    }
    Err(error)
}

/// Returns whether the body ended within `limit` bytes.
async fn read_up_to(
    stream: &mut BodyDataStream,
    bytes: &mut Vec<u8>,
    limit: usize,
) -> Result<bool> {
    while bytes.len() <= limit {
        let Some(chunk) = stream.next().await else {
            return Ok(true);
        };
        bytes
            .extend_from_slice(&chunk.map_err(|error| {
                Error::invalid_input(format!("The body was cut off: {error}."))
            })?);
    }
    Ok(false)
}

fn parse_object(bytes: &[u8]) -> Result<Map<String, Value>> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    if max_nesting_depth(bytes) > MAX_JSON_DEPTH {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("The JSON is over the limit of {MAX_JSON_DEPTH} levels."),
        ));
    }
    match serde_json::from_slice(bytes) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(Error::invalid_input("The body must be a JSON object.")),
        Err(error) => Err(Error::invalid_input(format!(
            "The body is not JSON: {error}."
        ))),
    }
}

/// The deepest nesting of brackets outside strings.
fn max_nesting_depth(json: &[u8]) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut quoted = false;
    let mut escaped = false;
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
