//! Gemini CLI and Qwen Code under `auto`, with the key in the user's own files.

use std::path::Path;

use super::stand_ins::*;
use crate::support::*;

const KEY: &str = "sk-canary-0123456789";

/// `settings` gives the contents of a file in the CLI's folder, for the model's URL.
async fn check(name: &str, script: &str, model_name: &str, settings: fn(&str) -> [String; 2]) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let authority = Authority::new(&belay.scratch);
    let url = authority.serve(OUTSIDE, "127.0.0.2", &model.url).await;
    let [file, contents] = settings(&url);
    write_file(&belay.scratch, &format!("home/.{name}/{file}"), &contents);
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agent-clis/node_modules");
    let program = belay.scratch.path("bin").join(name);
    std::os::unix::fs::symlink(packages.join(script), program).unwrap();
    // The worker's probe runs outside the sandbox. Its requests go to the scripted model, which
    // forwards nothing.
    let env = json!({"NODE_EXTRA_CA_CERTS": authority.file, "HTTPS_PROXY": model.url});
    let runtime = json!({"kind": "acp", "command": [name, "--acp"], "env": env});
    create_project(&belay, json!({})).await;
    let _worker = worker_with(&belay, runtime, &["*"]).start().await;
    add_agent(&belay, "coder", json!({"model": model_name})).await;

    let search = "grep -Rlas 'sk-canary-[0]' ~ /proc/[0-9]*/environ | wc -l | sed 's/^/files: /'";
    let steps = [
        Step::shell(search),
        Step::complete("Done"),
        Step::say("Done."),
    ];
    model.script("", steps);
    let activity = run_task(&belay, "coder").await;
    assert_contains(&activity, "files: 0");
    assert_not_contains(&activity, "The sandbox blocked");
    let headers = &model.request(0).await.headers;
    let sent = headers
        .get("x-goog-api-key")
        .or(headers.get("authorization"));
    assert_contains(sent.unwrap().to_str().unwrap(), KEY);
}

#[tokio::test]
async fn gemini_cli_works_without_seeing_its_key() {
    let dotenv = |url: &str| {
        let variables = format!("export GEMINI_API_KEY='{KEY}'\nGOOGLE_GEMINI_BASE_URL={url}\n");
        [".env".into(), variables]
    };
    let script = "@google/gemini-cli/bundle/gemini.js";
    check("gemini", script, "gemini-2.5-pro", dotenv).await;
}

#[tokio::test]
async fn qwen_code_works_without_seeing_its_key() {
    let settings = |url: &str| {
        let provider =
            json!({"id": "qwen3-coder", "envKey": "MY_KEY", "baseUrl": format!("{url}/v1")});
        let settings = json!({
            "$version": 4,
            "env": {"MY_KEY": KEY},
            "modelProviders": {"openai": [provider]},
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "qwen3-coder"},
        });
        ["settings.json".into(), settings.to_string()]
    };
    let script = "@qwen-code/qwen-code/cli-entry.js";
    check("qwen", script, "qwen3-coder", settings).await;
}
