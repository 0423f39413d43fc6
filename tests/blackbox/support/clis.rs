//! The real agent CLIs from `tests/agent-clis`, set up to reach nothing but a scripted [`Model`].

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Belay, Model, Scratch, Worker, merge_json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Opencode,
}

impl Cli {
    pub fn name(self) -> &'static str {
        match self {
            Cli::Claude => "claude",
            Cli::Codex => "codex",
            Cli::Opencode => "opencode",
        }
    }

    /// The pinned native program, without npm's launcher.
    pub fn program(self) -> PathBuf {
        let (os, target) = if cfg!(target_os = "macos") {
            ("darwin", "apple-darwin")
        } else {
            ("linux", "unknown-linux-musl")
        };
        let (cpu, arch) = if cfg!(target_arch = "aarch64") {
            ("arm64", "aarch64")
        } else {
            ("x64", "x86_64")
        };
        let program = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/agent-clis/node_modules")
            .join(match self {
                Cli::Claude => format!("@anthropic-ai/claude-code-{os}-{cpu}/claude"),
                Cli::Codex => format!("@openai/codex-{os}-{cpu}/vendor/{arch}-{target}/bin/codex"),
                Cli::Opencode => format!("opencode-{os}-{cpu}/bin/opencode"),
            });
        assert!(
            program.is_file(),
            "{} is missing: run `npm ci` in tests/agent-clis",
            program.display()
        );
        program
    }

    /// What the model calls the tool `tool` of the MCP server `server`.
    pub fn tool_name(self, server: &str, tool: &str) -> String {
        match self {
            Cli::Claude | Cli::Codex => format!("mcp__{server}__{tool}"),
            Cli::Opencode => format!("{server}_{tool}"),
        }
    }

    /// A `[runtimes.…]` table for [`super::WorkerBuilder::runtime`]. It also writes the CLI's own
    /// configuration into the scratch HOME, as its user would have.
    pub fn runtime(self, scratch: &Scratch, model: &Model) -> Value {
        let program = self.program();
        let url = &model.url;
        let write = |path: &str, text: String| {
            fs::create_dir_all(scratch.path(path).parent().unwrap()).unwrap();
            fs::write(scratch.path(path), text).unwrap();
        };
        let mut table = match self {
            Cli::Claude => json!({"kind": "claude", "command": [program], "env": {
                "ANTHROPIC_API_KEY": "dummy",
                "ANTHROPIC_BASE_URL": url,
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "CLAUDE_CODE_MAX_RETRIES": "1",
                "DISABLE_AUTOUPDATER": "1",
            }}),
            Cli::Codex => {
                write(
                    "home/.codex/config.toml",
                    toml::to_string(&codex_config(url)).unwrap(),
                );
                json!({"kind": "codex", "command": [program], "env": {"SCRIPTED_KEY": "dummy"}})
            }
            Cli::Opencode => {
                write(
                    "home/.config/opencode/opencode.json",
                    opencode_config(url).to_string(),
                );
                json!({"kind": "acp", "command": [program, "acp", "--pure"], "env": {
                    "OPENCODE_DISABLE_AUTOUPDATE": "1",
                    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
                    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
                    "OPENCODE_DISABLE_MODELS_FETCH": "1",
                    "npm_config_registry": format!("{url}/npm/"),
                }})
            }
        };
        fs::create_dir_all(scratch.path("tmp")).unwrap();
        table["env"]["TMPDIR"] = json!(scratch.path("tmp"));
        // Any other request from a CLI goes to the scripted model, which forwards nothing.
        table["env"]["HTTPS_PROXY"] = json!(url);
        table["env"]["NO_PROXY"] = json!("127.0.0.1,localhost");
        table["env"]["SHELL"] = json!("/bin/bash");
        table
    }
}

fn codex_config(url: &str) -> Value {
    json!({
        "model": "gpt-6.1-sol",
        "model_provider": "scripted",
        "check_for_update_on_startup": false,
        "web_search": "disabled",
        "analytics": {"enabled": false},
        "feedback": {"enabled": false},
        "features": {"plugins": false, "apps": false, "api_key_model_discovery": false},
        "model_providers": {"scripted": {
            "name": "scripted",
            "base_url": format!("{url}/v1"),
            "env_key": "SCRIPTED_KEY",
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 1,
        }},
    })
}

/// A token costs 1 micro-dollar in, 0.5 from the cache, and 10 out.
fn opencode_config(url: &str) -> Value {
    let model = json!({
        "limit": {"context": 200_000, "output": 4000},
        "cost": {"input": 1, "cache_read": 0.5, "output": 10},
        "modalities": {"input": ["text", "image"], "output": ["text"]},
    });
    let reasoning = merge_json(model.clone(), json!({"reasoning": true}));
    json!({
        "$schema": "https://opencode.ai/config.json",
        "model": "scripted/qwen3-coder",
        "enabled_providers": ["scripted"],
        "share": "disabled",
        "provider": {"scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
            "models": {"qwen3-coder": model, "glm-4.6": model, "gpt-oss": reasoning},
        }},
    })
}

impl Belay {
    /// A worker with one runtime, which is named after `cli`.
    pub async fn cli_worker(&self, name: &str, cli: Cli, model: &Model) -> Worker {
        self.worker(name)
            .runtime(cli.name(), cli.runtime(&self.scratch, model))
            .start()
            .await
    }

    /// A running agent on `cli` with the permission `all`, on a worker of its own named
    /// `<name>-worker`. The agent's instructions contain `agent:<name>`, a marker for
    /// [`Model::script`].
    pub async fn cli_agent(&self, name: &str, cli: Cli, model: &Model) -> Worker {
        self.cli_agent_with(name, cli, model, json!({})).await
    }

    /// Like [`Self::cli_agent`], with more `fields` for `POST /agents`.
    pub async fn cli_agent_with(
        &self,
        name: &str,
        cli: Cli,
        model: &Model,
        fields: Value,
    ) -> Worker {
        let worker = self.cli_worker(&format!("{name}-worker"), cli, model).await;
        let agent = json!({
            "name": name,
            "worker": worker.name,
            "runtime": cli.name(),
            "permission": "all",
            "instructions": format!("agent:{name}"),
        });
        self.post("/agents", merge_json(agent, fields)).await;
        self.wait_for_agent_state(name, "running").await;
        worker
    }
}
