//! Makes Codex use an OpenAI key from its environment, which its built-in provider ignores.
//!
//! Logging in with the key would put it in the journal. So the thread gets a provider of its own
//! that names the variable. A saved login, or another provider in the user's settings, comes first.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::items;

pub const PROVIDER_ID: &str = "belay-openai-key";
const BUILT_IN_PROVIDER_ID: &str = "openai";
const DEFAULT_BASE_URL: &str = "https://api.openai.com/v1";
/// In order of preference.
const KEY_VARIABLES: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeySource {
    /// The name of the variable that holds the key.
    variable: String,
    /// From `OPENAI_BASE_URL`, which Codex ignores too. The key may be for that address alone.
    base_url: Option<String>,
}

impl KeySource {
    pub fn find(env: &BTreeMap<String, String>) -> Option<Self> {
        let value = |name: &str| env.get(name).filter(|value| !value.is_empty());
        let variable = KEY_VARIABLES.iter().find(|name| value(name).is_some())?;
        Some(Self {
            variable: (*variable).to_owned(),
            base_url: value("OPENAI_BASE_URL").cloned(),
        })
    }

    /// Adds the provider to a thread's parameters. `providers` is the reply to `modelProvider/list`.
    pub fn apply(self, providers: &Value, thread: &mut Value) {
        if providers["defaultProviderId"] != BUILT_IN_PROVIDER_ID {
            return;
        }
        let configured_url = items(&providers["data"])
            .find(|provider| provider["id"] == BUILT_IN_PROVIDER_ID)
            .and_then(|provider| provider["baseUrl"].as_str())
            .filter(|url| *url != DEFAULT_BASE_URL);
        let base_url = configured_url.or(self.base_url.as_deref());
        thread["modelProvider"] = json!(PROVIDER_ID);
        thread["config"][format!("model_providers.{PROVIDER_ID}")] = json!({
            "name": "OpenAI",
            "base_url": base_url.unwrap_or(DEFAULT_BASE_URL),
            "env_key": self.variable,
            "env_http_headers": {
                "OpenAI-Organization": "OPENAI_ORGANIZATION",
                "OpenAI-Project": "OPENAI_PROJECT",
            },
        });
    }
}

/// Whether the reply to `account/read` says that Codex needs an OpenAI login and has none.
pub fn lacks_login(account: &Value) -> bool {
    account["requiresOpenaiAuth"] == true && account["account"].is_null()
}
