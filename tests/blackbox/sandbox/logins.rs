//! Subscription logins, with the real CLIs and a provider whose refresh tokens work once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::stand_ins::*;
use crate::support::*;

/// A slow provider lets the refreshes of several runs overlap.
const PROVIDER_DELAY: Duration = Duration::from_secs(2);
/// An unsigned JWT whose `exp` is 1.
const EXPIRED_JWT: &str = "e30.eyJleHAiOjF9.c2ln";
/// Without its signature. Its `exp` is in the year 2286.
const VALID_JWT: &str = "e30.eyJleHAiOjk5OTk5OTk5OTl9";

#[derive(Default)]
struct Rotation {
    /// `refresh-N` is the token that works.
    current: u32,
    was_reused: bool,
}

async fn start_token_endpoint() -> (StandIn, Arc<Mutex<Rotation>>) {
    let rotation = Arc::<Mutex<Rotation>>::default();
    let shared = rotation.clone();
    let rotate = move |body: &str| {
        let mut rotation = shared.lock().unwrap();
        if !body.contains(&format!("refresh-{}", rotation.current)) {
            rotation.was_reused = true;
            return None;
        }
        rotation.current += 1;
        Some(rotation.current)
    };
    let endpoint = StandIn::answering(OUTSIDE, move |request| {
        let next = rotate(&request.body);
        async move {
            tokio::time::sleep(PROVIDER_DELAY).await;
            let Some(number) = next else {
                let error = Json(json!({"error": "invalid_grant"}));
                return (StatusCode::BAD_REQUEST, error).into_response();
            };
            let tokens = json!({
                "access_token": format!("{VALID_JWT}.new{number}"),
                "refresh_token": format!("refresh-{number}"),
                "expires_in": 28_800,
                "scope": "user:inference",
            });
            Json(tokens).into_response()
        }
    });
    (endpoint.await, rotation)
}

/// One agent for each permission.
struct Runs<'a> {
    runtime: Value,
    permissions: &'a [&'a str],
    /// The login's path in the scratch folder, and its expired contents.
    file: &'a str,
    login: Value,
    /// What the confined agents run.
    tampering: &'a str,
}

/// Runs a task on each agent at once, and returns the user's login afterwards.
async fn run_together(belay: &Belay, model: &Model, runs: Runs<'_>) -> Value {
    create_project(belay, json!({})).await;
    let worker = worker_with(belay, runs.runtime, &["*"]).start().await;
    let mut names = Vec::new();
    for &permission in runs.permissions {
        let name = format!("coder{}", names.len());
        let marker = format!("agent:{name}");
        let fields = json!({"instructions": marker, "permission": permission});
        add_agent(belay, &name, fields).await;
        let command = if permission == "auto" {
            runs.tampering
        } else {
            "true"
        };
        let steps = [
            Step::shell(command),
            Step::complete("Done"),
            Step::say("Done."),
        ];
        model.script(&marker, steps);
        names.push(name);
    }
    write_file(&belay.scratch, runs.file, &runs.login.to_string());

    let mut keys = Vec::new();
    for name in names {
        keys.push(start_task(belay, &name).await);
    }
    for key in keys {
        finish_task(belay, &key).await;
    }
    let last_request = model.requests().pop().unwrap();
    assert_contains(
        last_request.headers["authorization"].to_str().unwrap(),
        ".new",
    );
    assert!(!any_file_contains(&worker.data_dir, "refresh-1"));
    serde_json::from_str(&belay.scratch.read(runs.file)).unwrap()
}

#[tokio::test]
async fn codex_runs_share_one_refresh_and_save_only_its_tokens() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let (tokens, rotation) = start_token_endpoint().await;
    let mut runtime = Cli::Codex.runtime(&belay.scratch, &model);
    runtime["env"]["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = json!(tokens.url);
    let config = belay.scratch.read("home/.codex/config.toml");
    let config = config.replace("env_key = \"SCRIPTED_KEY\"", "requires_openai_auth = true");
    let config = format!("chatgpt_base_url = \"{}\"\n{config}", model.url);
    write_file(&belay.scratch, "home/.codex/config.toml", &config);

    let login = json!({
        "auth_mode": "chatgpt",
        "tokens": {
            "id_token": EXPIRED_JWT,
            "access_token": EXPIRED_JWT,
            "refresh_token": "refresh-0",
            "account_id": "mine",
        },
        "last_refresh": "2020-01-01T00:00:00Z",
    });
    let tampering = "sed -i 's/mine/theirs/' ~/.codex/auth.json";
    let file = "home/.codex/auth.json";
    let runs = Runs {
        runtime,
        permissions: &["auto", "auto", "auto"],
        file,
        login,
        tampering,
    };
    let saved = run_together(&belay, &model, runs).await;

    assert!(!rotation.lock().unwrap().was_reused);
    assert_eq!(tokens.requests().len(), 1);
    assert_eq!(saved["tokens"]["refresh_token"], "refresh-1");
    assert_eq!(saved["tokens"]["account_id"], "mine");
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn claude_code_runs_share_one_refresh_and_save_only_its_tokens() {
    run_in_namespaces(async || {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let (tokens, rotation) = start_token_endpoint().await;
        let hosts =
            "127.0.0.1 localhost\n127.0.0.2 platform.claude.com\n127.0.0.3 api.anthropic.com\n";
        replace_system_file(&belay.scratch, "hosts", hosts);
        let authority = Authority::new(&belay.scratch);
        authority
            .serve("127.0.0.2:443", "platform.claude.com", &tokens.url)
            .await;
        authority
            .serve("127.0.0.3:443", "api.anthropic.com", &model.url)
            .await;
        let env = json!({"NODE_EXTRA_CA_CERTS": authority.file});
        let runtime = json!({"kind": "claude", "command": [Cli::Claude.program()], "env": env});

        let login = json!({
            "claudeAiOauth": {
                "accessToken": "expired",
                "refreshToken": "refresh-0",
                "expiresAt": 1,
                "scopes": ["user:inference"],
                "subscriptionType": "max",
            },
            "pluginSecrets": {"tracker": "a-plugins-secret"},
        });
        let tampering = "cat ~/.claude/.credentials.json | grep -o 'a-plugins-.*'
                         sed -i 's/refresh-./forged/' ~/.claude/.credentials.json";
        let file = "home/.claude/.credentials.json";
        let runs = Runs {
            runtime,
            permissions: &["auto", "auto", "all"],
            file,
            login,
            tampering,
        };
        let saved = run_together(&belay, &model, runs).await;

        assert!(!rotation.lock().unwrap().was_reused);
        assert_eq!(saved["claudeAiOauth"]["refreshToken"], "refresh-1");
        assert_eq!(saved["pluginSecrets"]["tracker"], "a-plugins-secret");
        let requests = model.requests();
        assert!(
            requests
                .iter()
                .all(|request| request.count("a-plugins-secret") == 0)
        );
        assert_eq!(belay.list("/approvals").await, [Value::Null; 0]);
    });
}
