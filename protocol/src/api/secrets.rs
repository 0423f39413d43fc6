//! A person's secrets, and the variables and MCP servers through which their agents get them.

use std::collections::BTreeMap;

use super::common::{Done, Page, Paging};
use crate::time::Time;

operations! {
    /// Stores or replaces one of the caller's secrets. No operation ever returns its value. A run that has started
    /// keeps the value that it was given.
    SetSecret "set_secret": Put "/secrets/{secret}" (SecretValue) -> Secret, for People;

    /// Lists the caller's secrets by name.
    ListSecrets "list_secrets": Get "/secrets" (Paging) -> Page<Secret>, for People;

    /// Deletes one of the caller's secrets, unless an agent refers to it.
    DeleteSecret "delete_secret": Delete "/secrets/{secret}" (SecretName) -> Done, for People;
}

/// The value of a variable or a header: a text, or one of the secrets of the agent's owner.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = r#"expected a text, or {"secret": NAME}"#)]
pub enum Setting {
    Text(String),
    Secret(SecretName),
}

impl Setting {
    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::Text(_) => None,
            Self::Secret(name) => Some(&name.secret),
        }
    }
}

/// By the name of the variable or the header.
pub type Settings = BTreeMap<String, Setting>;

/// By name.
pub type McpServers = BTreeMap<String, McpServer>;

inputs! {
    SecretName {
        secret: String,
    }

    SecretValue {
        secret: String,
        /// From 4 bytes to 16 KiB.
        value: String,
    }

    /// An MCP server beside Belay's own: a program (`command`, `env`) or an address (`url`, `headers`).
    McpServer {
        /// The program and its arguments.
        #[serde(default)]
        command: Vec<String>,
        #[serde(default)]
        env: Settings,
        url: Option<String>,
        #[serde(default)]
        headers: Settings,
    }
}

outputs! {
    Secret {
        name: String,
        /// The agents that refer to it.
        agents: Vec<String>,
        updated_at: Time,
        /// When a run was last given it.
        last_used_at: Option<Time>,
    }
}
