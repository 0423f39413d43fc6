//! What is said of every operation.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// What every route starts with.
pub const PREFIX: &str = "/api/v1";

pub trait Operation: 'static {
    type Input: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    type Output: Serialize + DeserializeOwned + JsonSchema + Send + 'static;

    const DECLARATION: Declaration;
}

pub struct Declaration {
    /// Also the name of its tool.
    pub name: &'static str,
    pub method: Method,
    /// Under [`PREFIX`]. `{field}` stands for that field of the input.
    pub path: &'static str,
    pub doc: &'static str,
    pub callers: Callers,
    /// Whether MCP offers it, to the callers who may call it.
    pub tool: bool,
    pub exchange: Exchange,
    pub input: fn(&mut SchemaGenerator) -> Schema,
    pub output: fn(&mut SchemaGenerator) -> Schema,
}

words! {
    Method {
        Get = "GET",
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

words! {
    /// Who may call an operation at all. A worker's token may call none.
    Callers {
        /// No token is needed: the input itself proves who is calling.
        Anyone = "anyone",
        /// People, and agents by their run's token.
        Members = "members",
        People = "people",
        /// People who are admins or owners.
        Admins = "admins",
        /// Agents, by their run's token.
        Agents = "agents",
    }
}

/// What travels in the bodies of a request and its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    Json,
    /// Bytes in, JSON out.
    Upload,
    /// Bytes out.
    Download,
    /// Server-sent events out, each holding the output type.
    Events,
}

impl Declaration {
    pub fn description(&self) -> &'static str {
        self.doc.trim()
    }

    /// The fields of the input that travel in the path.
    pub fn path_fields(&self) -> impl Iterator<Item = &'static str> {
        self.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
    }

    /// Whether the other fields travel in a JSON body, as opposed to the query string.
    pub fn has_json_body(&self) -> bool {
        self.exchange == Exchange::Json && !matches!(self.method, Method::Get | Method::Delete)
    }

    /// The input's JSON Schema, standing alone with no references.
    pub fn input_schema(&self) -> Map<String, Value> {
        let mut generator = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into();
        let mut schema = (self.input)(&mut generator).as_object().cloned().unwrap_or_default();
        schema.entry("properties").or_insert_with(|| Map::new().into());
        schema
    }
}
