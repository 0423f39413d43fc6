//! The declaration of an operation: its name, route, allowed callers, input and output.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The path prefix of every API route.
pub const PREFIX: &str = "/api/v1";

/// An API operation, with its input and output types. Implemented by the `operations!` macro.
pub trait Operation: 'static {
    type Input: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    type Output: Serialize + DeserializeOwned + JsonSchema + Send + 'static;

    const DECLARATION: Declaration;
}

/// The run-time description of an [`Operation`].
pub struct Declaration {
    /// The OpenAPI operation id, which is also the MCP tool name.
    pub name: &'static str,
    pub method: Method,
    /// The route, relative to [`PREFIX`]. `{field}` is replaced with that field of the input.
    pub path: &'static str,
    pub doc: &'static str,
    pub callers: Callers,
    /// Whether the operation is offered as an MCP tool to its allowed callers.
    pub tool: bool,
    pub exchange: Exchange,
    pub input: fn(&mut SchemaGenerator) -> Schema,
    pub output: fn(&mut SchemaGenerator) -> Schema,
}

string_enum! {
    Method {
        Get = "GET",
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

string_enum! {
    /// The kinds of caller that an operation accepts. No operation accepts a worker's token.
    Callers {
        /// No token is required. The input itself authenticates the caller.
        Anyone = "anyone",
        /// People, and agents with a run token.
        Members = "members",
        People = "people",
        /// People who are admins or owners.
        Admins = "admins",
        /// Agents with a run token.
        Agents = "agents",
    }
}

/// The format of an operation's request and response bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    Json,
    /// The request body is raw bytes, and the response is JSON.
    Upload,
    /// The response body is raw bytes.
    Download,
    /// The response is a stream of server-sent events. Each event contains the output type.
    Events,
}

impl Declaration {
    pub fn description(&self) -> &'static str {
        self.doc.trim()
    }

    /// The input fields that are path parameters.
    pub fn path_fields(&self) -> impl Iterator<Item = &'static str> {
        self.path
            .split('/')
            .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
    }

    /// Whether the other input fields are in a JSON body. If not, they are in the query string.
    pub fn has_json_body(&self) -> bool {
        self.exchange == Exchange::Json && !matches!(self.method, Method::Get | Method::Delete)
    }
}
