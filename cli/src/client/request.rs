//! Builds the HTTP request for an operation from its declaration and its input.

use belay_protocol::api::{Declaration, Method, PREFIX};
use belay_protocol::errors::{Code, Problem};
use reqwest::{RequestBuilder, Url};
use serde_json::{Map, Value};

use super::Client;

impl Client {
    /// Fields that the route names go in the path. The others go in the JSON body or the query.
    pub(super) fn build_request(
        &self,
        operation: &Declaration,
        mut input: Map<String, Value>,
    ) -> Result<RequestBuilder, Problem> {
        input.retain(|_, value| !value.is_null());
        let url = self.build_url(operation, &mut input)?;
        let method = operation
            .method
            .as_str()
            .parse()
            .expect("a declared method is valid");
        let mut request = self.http.request(method, url);
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        if operation.method != Method::Get {
            request = request.header("Idempotency-Key", uuid::Uuid::new_v4().to_string());
        }
        if operation.has_json_body() {
            Ok(request.json(&input))
        } else {
            Ok(request.query(&query_pairs(&input)))
        }
    }

    /// Fills in the route's `{field}` segments, and removes those fields from `input`.
    fn build_url(
        &self,
        operation: &Declaration,
        input: &mut Map<String, Value>,
    ) -> Result<Url, Problem> {
        let mut url = self.url.clone();
        let segments = PREFIX.split('/').chain(operation.path.split('/'));
        for segment in segments.filter(|segment| !segment.is_empty()) {
            let segment = match segment
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'))
            {
                Some(field) => path_segment(operation, field, input.shift_remove(field))?,
                None => segment.to_owned(),
            };
            url.path_segments_mut()
                .expect("an HTTP URL has a path")
                .pop_if_empty()
                .push(&segment);
        }
        Ok(url)
    }
}

fn path_segment(
    operation: &Declaration,
    field: &str,
    value: Option<Value>,
) -> Result<String, Problem> {
    let default = || {
        operation.input_schema()["properties"][field]
            .get("default")
            .cloned()
    };
    let Some(value) = value.or_else(default) else {
        return Err(Code::InvalidInput.with_detail(format!("`{field}` is missing.")));
    };
    let text = to_plain_text(&value);
    // In a URL, these values would select a different route.
    if matches!(text.as_str(), "" | "." | "..") {
        return Err(Code::InvalidInput.with_detail(format!("`{field}` cannot be \"{text}\".")));
    }
    Ok(text)
}

/// An array becomes one pair for each element.
fn query_pairs(input: &Map<String, Value>) -> Vec<(&str, String)> {
    let mut pairs = Vec::new();
    for (name, value) in input {
        match value {
            Value::Array(items) => pairs.extend(
                items
                    .iter()
                    .map(|item| (name.as_str(), to_plain_text(item))),
            ),
            _ => pairs.push((name.as_str(), to_plain_text(value))),
        }
    }
    pairs
}

/// Formats a JSON value, without quotes if it is a string.
fn to_plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}
