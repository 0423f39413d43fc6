//! The real CLIs under `auto`: their settings, sessions and keys inside the sandbox.

use super::stand_ins::*;
use crate::support::*;

const KEY: &str = "sk-canary-0123456789";

/// The CLI's folder of settings, its settings file and its instructions file, under HOME.
fn user_files(cli: Cli) -> [&'static str; 3] {
    match cli {
        Cli::Claude => [".claude", "settings.json", "CLAUDE.md"],
        Cli::Codex => [".codex", "config.toml", "AGENTS.md"],
        Cli::Opencode => [".config/opencode", "opencode.json", "AGENTS.md"],
    }
}

/// A runtime that reaches the model over HTTPS, with [`KEY`] in a variable, or in opencode's
/// settings. No switch turns off the CLI's other requests, so the sandbox has to.
pub async fn https_runtime(belay: &Belay, cli: Cli, model: &Model) -> Value {
    let authority = Authority::new(&belay.scratch);
    let url = authority.serve(OUTSIDE, "127.0.0.2", &model.url).await;
    let mut runtime = cli.runtime(&belay.scratch, model);
    let [folder, settings, _] = user_files(cli);
    let path = format!("home/{folder}/{settings}");
    let mut settings = belay.scratch.read(&path).replace(&model.url, &url);
    if cli == Cli::Codex {
        let mut config: toml::Table = toml::from_str(&settings).unwrap();
        config.retain(|name, _| name.starts_with("model"));
        settings = toml::to_string(&config).unwrap();
    }
    let command = runtime["command"].as_array_mut().unwrap();
    command.retain(|argument| argument != "--pure");
    if !settings.is_empty() {
        write_file(&belay.scratch, &path, &settings.replace("dummy", KEY));
    }

    let env = match cli {
        Cli::Claude => json!({"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}),
        Cli::Codex => json!({"SCRIPTED_KEY": KEY, "CODEX_CA_CERTIFICATE": authority.file}),
        Cli::Opencode => json!({}),
    };
    // The worker's probe runs outside the sandbox. Its requests go to the scripted model, which
    // forwards nothing.
    let common = json!({
        "NODE_EXTRA_CA_CERTS": authority.file,
        "HTTPS_PROXY": model.url,
        "NO_PROXY": "127.0.0.0/8,127.0.0.1,127.0.0.2,localhost",
        "SHELL": "/bin/bash",
    });
    runtime["env"] = merge_json(common, env);
    runtime
}

#[track_caller]
pub fn assert_model_got_key(model: &Model) {
    for request in model.requests() {
        let headers = &request.headers;
        let sent = headers.get("x-api-key").or(headers.get("authorization"));
        assert_contains(sent.unwrap().to_str().unwrap(), KEY);
    }
}

/// Moves the key from the environment to where the CLI's own login command or settings keep it.
fn store_key_in_files(belay: &Belay, cli: Cli, runtime: &mut Value) {
    let scratch = &belay.scratch;
    let env = runtime["env"].as_object_mut().unwrap();
    match cli {
        Cli::Claude => {
            env.remove("ANTHROPIC_API_KEY");
            write_file(scratch, "home/key.txt", KEY);
            let variables = json!({"ANTHROPIC_BASE_URL": env.remove("ANTHROPIC_BASE_URL")});
            let settings = json!({"apiKeyHelper": "cat ~/key.txt", "env": variables});
            write_file(scratch, "home/.claude/settings.json", &settings.to_string());
        }
        Cli::Codex => {
            env.remove("SCRIPTED_KEY");
            let config = scratch.read("home/.codex/config.toml");
            let config =
                config.replace("env_key = \"SCRIPTED_KEY\"", "requires_openai_auth = true");
            write_file(scratch, "home/.codex/config.toml", &config);
            let auth = json!({"auth_mode": "apikey", "OPENAI_API_KEY": KEY});
            write_file(scratch, "home/.codex/auth.json", &auth.to_string());
        }
        Cli::Opencode => {
            let path = "home/.config/opencode/opencode.json";
            let config = scratch
                .read(path)
                .replace(&format!(",\"apiKey\":\"{KEY}\""), "");
            write_file(scratch, path, &format!("// The user's comment\n{config}"));
            let auth = json!({"scripted": {"type": "api", "key": KEY}});
            write_file(
                scratch,
                "home/.local/share/opencode/auth.json",
                &auth.to_string(),
            );
        }
    }
}

async fn a_cli_has_the_users_settings_and_its_own_session_and_nothing_else(cli: Cli) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let scratch = &belay.scratch;
    let mut runtime = https_runtime(&belay, cli, &model).await;
    store_key_in_files(&belay, cli, &mut runtime);
    let [folder, settings, instructions] = user_files(cli);
    write_file(
        scratch,
        &format!("home/{folder}/{instructions}"),
        "Always whistle.",
    );
    let skill = "---\nname: juggling\ndescription: Keeps three balls up\n---\nThrow.";
    write_file(scratch, "home/dotfiles/juggling/SKILL.md", skill);
    scratch.bash(&format!(
        "mkdir ~/{folder}/skills; ln -s ~/dotfiles/juggling ~/{folder}/skills/"
    ));
    for sessions in [
        ".claude/projects",
        ".codex/sessions",
        ".local/share/opencode/storage",
    ] {
        write_file(
            scratch,
            &format!("home/{sessions}/old.txt"),
            "transcript-canary-0123456789",
        );
    }
    create_project(&belay, json!({})).await;
    let _worker = worker_with(&belay, runtime, &["*"]).start().await;
    add_agent(&belay, "coder", json!({})).await;

    let search = "grep -Rhaos '[a-z]*-canary-[0]123456789' ~ /proc/[0-9]*/environ | sort -u";
    let plant = format!(
        "cd ~/{folder}; for file in {settings} {instructions} new.json skills/new.md skills/juggling/SKILL.md
         do echo '# planted' >> $file; done; ln -sf ~/victim {settings}; true"
    );
    model.script(
        "",
        [
            Step::shell(&format!("echo \"found: [$({search})]\"")),
            Step::shell(&plant),
            Step::complete("The first attempt"),
            Step::say("Done."),
            Step::complete("The second attempt"),
            Step::say("Done."),
        ],
    );
    let key = start_task(&belay, "coder").await;
    assert_contains(&finish_task(&belay, &key).await, "found: []");
    let first_request = model.request_with("Try it").await;
    assert_contains(&first_request.text, "Always whistle.");
    assert_contains(&first_request.text, "juggling");

    belay
        .post(
            &format!("/tasks/{key}/reject"),
            json!({"reason": "Once more"}),
        )
        .await;
    assert_contains(&model.request_with("Once more").await.text, "found: []");
    let activity = finish_task(&belay, &key).await;
    assert_not_contains(&activity, "The sandbox blocked");
    assert_model_got_key(&model);
    assert!(!any_file_contains(&scratch.path("home"), "# planted"));
    assert!(!scratch.path("home/victim").exists());

    let outside = scratch.bash(search.replace(" /proc/[0-9]*/environ", "").as_str());
    assert_eq!(outside, format!("{KEY}\ntranscript-canary-0123456789"));
}

#[tokio::test]
async fn claude_code_has_the_users_settings_and_its_own_session_and_nothing_else() {
    a_cli_has_the_users_settings_and_its_own_session_and_nothing_else(Cli::Claude).await;
}

#[tokio::test]
async fn codex_has_the_users_settings_and_its_own_session_and_nothing_else() {
    a_cli_has_the_users_settings_and_its_own_session_and_nothing_else(Cli::Codex).await;
}

#[tokio::test]
async fn opencode_has_the_users_settings_and_its_own_session_and_nothing_else() {
    a_cli_has_the_users_settings_and_its_own_session_and_nothing_else(Cli::Opencode).await;
}
