//! The model providers whose variables are the same for most CLIs, and helpers for finding keys in
//! a CLI's settings.

use serde_json::{Value, json};

use crate::sandbox::cli_state::CliSetup;

pub const GEMINI_URL: &str = "https://generativelanguage.googleapis.com";
pub const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com";
pub const OPENAI_TOKEN_URL: &str = "https://auth.openai.com";

pub struct Provider {
    /// Its name in opencode's settings.
    pub id: &'static str,
    pub key_variables: &'static [&'static str],
    pub url_variable: &'static str,
    pub url: &'static str,
}

pub const PROVIDERS: [Provider; 10] = [
    Provider {
        id: "anthropic",
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
    },
    Provider {
        id: "alibaba-cn",
        key_variables: &["DASHSCOPE_API_KEY"],
        url_variable: "DASHSCOPE_BASE_URL",
        url: "https://dashscope.aliyuncs.com",
    },
    Provider {
        id: "deepseek",
        key_variables: &["DEEPSEEK_API_KEY"],
        url_variable: "DEEPSEEK_BASE_URL",
        url: "https://api.deepseek.com",
    },
    Provider {
        id: "google",
        key_variables: &[
            "GEMINI_API_KEY",
            "GOOGLE_API_KEY",
            "GOOGLE_GENERATIVE_AI_API_KEY",
        ],
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        url: GEMINI_URL,
    },
    Provider {
        id: "groq",
        key_variables: &["GROQ_API_KEY"],
        url_variable: "GROQ_BASE_URL",
        url: "https://api.groq.com",
    },
    Provider {
        id: "mistral",
        key_variables: &["MISTRAL_API_KEY"],
        url_variable: "MISTRAL_BASE_URL",
        url: "https://api.mistral.ai",
    },
    Provider {
        id: "openai",
        key_variables: &["OPENAI_API_KEY"],
        url_variable: "OPENAI_BASE_URL",
        url: "https://api.openai.com",
    },
    Provider {
        id: "opencode",
        key_variables: &["OPENCODE_API_KEY"],
        url_variable: "OPENCODE_BASE_URL",
        url: "https://opencode.ai",
    },
    Provider {
        id: "openrouter",
        key_variables: &["OPENROUTER_API_KEY"],
        url_variable: "OPENROUTER_BASE_URL",
        url: "https://openrouter.ai",
    },
    Provider {
        id: "xai",
        key_variables: &["XAI_API_KEY"],
        url_variable: "XAI_BASE_URL",
        url: "https://api.x.ai",
    },
];

/// Hides the key of each provider that has one in the environment, and adds its endpoint.
pub fn add_from_environment(setup: &mut CliSetup) {
    for provider in &PROVIDERS {
        let keys = setup.hide_variables(provider.key_variables);
        setup.add_optional_endpoint(provider.url_variable, provider.url, keys);
    }
}

pub fn vertex_url(region: &str) -> String {
    match region {
        "global" => "https://aiplatform.googleapis.com".into(),
        _ => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

pub fn is_credential_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "key", "secret", "token"]
        .iter()
        .any(|word| name.contains(word))
}

/// The field at `path`. Whatever is in its way becomes an object.
pub fn field_at<'a>(settings: &mut Value, path: impl IntoIterator<Item = &'a str>) -> &mut Value {
    let mut field = settings;
    for name in path {
        if !field.is_object() {
            *field = json!({});
        }
        field = &mut field[name];
    }
    field
}
