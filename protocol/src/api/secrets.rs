//! A person's secrets, and the environment variables and MCP servers that pass them to agents.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page, Paging};
use crate::time::Time;

operations! {
    /// Creates or replaces one of the caller's secrets. No operation returns the value. Runs that
    /// have already started keep the old value.
    SetSecret "set_secret": Put "/secrets/{secret}" (SecretValue) -> Secret, for People;

    /// Lists the caller's secrets by name.
    ListSecrets "list_secrets": Get "/secrets" (Paging) -> Page<Secret>, for People;

    /// Deletes one of the caller's secrets, unless an agent refers to it.
    DeleteSecret "delete_secret": Delete "/secrets/{secret}" (SecretName) -> Done, for People;
}

/// The value of an environment variable or a header: a string, or a reference to a secret of the
/// agent's owner.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = r#"expected a string, or {"secret": NAME}"#)]
#[schemars(rename = "Setting")]
pub enum ConfigValue {
    Text(String),
    Secret(SecretName),
}

impl ConfigValue {
    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::Text(_) => None,
            Self::Secret(name) => Some(&name.secret),
        }
    }
}

/// Values by environment variable name or header name.
pub type ConfigValues = BTreeMap<String, ConfigValue>;

/// MCP servers by name.
pub type McpServers = BTreeMap<String, McpServer>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretName {
    pub secret: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretValue {
    pub secret: String,
    /// From 4 bytes to 16 KiB.
    pub value: String,
}

/// An additional MCP server: either a program (`command`, `env`) or an HTTP endpoint (`url`,
/// `headers`).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// The program and its arguments.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    pub env: ConfigValues,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: ConfigValues,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Secret {
    pub name: String,
    /// The agents that refer to the secret.
    pub agents: Vec<String>,
    pub updated_at: Time,
    /// When a run last received the secret.
    pub last_used_at: Option<Time>,
}
