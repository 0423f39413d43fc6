//! Codex's key, its warnings, its shell and its MCP settings.

use super::{Fixture, count_runs};
use crate::support::*;

fn edit_config(scratch: &Scratch, edit: impl FnOnce(&mut Value)) {
    const PATH: &str = "home/.codex/config.toml";
    let mut config: Value = toml::from_str(&scratch.read(PATH)).unwrap();
    edit(&mut config);
    std::fs::write(scratch.path(PATH), toml::to_string(&config).unwrap()).unwrap();
}

#[tokio::test]
async fn the_built_in_provider_uses_the_workers_key_which_stays_out_of_the_journal() {
    const KEY: &str = "dummy-key-of-the-worker";
    for (variable, permission) in [("OPENAI_API_KEY", "auto"), ("CODEX_API_KEY", "all")] {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let runtime = Cli::Codex.runtime(&belay.scratch, &model);
        edit_config(&belay.scratch, |config| {
            config.as_object_mut().unwrap().remove("model_provider");
            config["openai_base_url"] = json!(format!("{}/v1", model.url));
        });
        let builder = belay.worker("w").sandbox(json!({})).env(variable, KEY);
        let worker = builder.runtime("cli", runtime).start().await;
        let agent =
            json!({"name": "coder", "worker": "w", "runtime": "cli", "permission": permission});
        belay.post("/agents", agent).await;
        let resumed = ResponseGate::new();
        model.script(
            "",
            [
                Step::belay("block_task", json!({"reason": "No washer"})),
                Step::say("Only in the session"),
                Step::complete("Mended").delayed_until(&resumed),
            ],
        );

        let key = belay.create_task("Mend the kettle", "coder").await;
        belay.wait_for_task_state(&key, "blocked").await;
        let message = json!({"body": "There is one in the drawer."});
        belay.post(&format!("/tasks/{key}/messages"), message).await;
        resumed.reached().await;
        assert!(!any_file_contains(&worker.lane(), KEY));
        assert!(!belay.scratch.path("home/.codex/auth.json").exists());
        resumed.release();
        belay.wait_for_task_state(&key, "completed").await;

        assert_eq!(model.request(2).await.count("Only in the session"), 1);
        for request in model.requests() {
            assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
        }
    }
}

#[tokio::test]
async fn a_provider_in_the_users_settings_comes_before_the_workers_key() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let runtime = Cli::Codex.runtime(&belay.scratch, &model);
    let builder = belay.worker("w").env("OPENAI_API_KEY", "dummy-other");
    let _worker = builder.runtime("cli", runtime).start().await;
    belay.create_agent("coder", "w", "cli").await;
    belay.create_task("Mend the kettle", "coder").await;

    let request = model.request(0).await;
    assert_eq!(request.headers["authorization"], "Bearer dummy");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_warning_about_codexs_own_sandbox_shows_in_activity_and_in_doctor() {
    const WARNING: &str = "needs access to create user namespaces";
    let belay = Belay::start().await;
    let model = Model::start().await;
    let refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";
    install_script(&belay.scratch, "bin/bwrap", refusal);
    let worker = belay.cli_worker("w", Cli::Codex, &model).await;

    for (permission, warnings) in [("edits", 1), ("all", 0)] {
        let name = format!("with-{permission}");
        let agent =
            json!({"name": name, "worker": "w", "runtime": "codex", "permission": permission});
        belay.post("/agents", agent).await;
        model.script("", [Step::complete("Done")]);
        let key = belay.create_task("Mend the kettle", &name).await;
        belay.wait_for_task_state(&key, "completed").await;
        let mut activity = belay.activity(&key).await;
        activity.retain(|entry| entry["kind"] == "error" && text(&entry["text"]).contains(WARNING));
        assert_eq!(activity.len(), warnings, "{activity:?}");
    }

    let report = run(command_on_worker(&belay, &worker, &["doctor"]))
        .await
        .ok();
    assert!(report.contains(WARNING), "{report}");
}

#[tokio::test]
async fn belay_is_on_the_path_although_the_users_profile_replaces_it() {
    let fixture = Fixture::start(Cli::Codex).await;
    let profile = "PATH=/usr/bin:/bin:/from-profile\n";
    std::fs::write(fixture.belay.scratch.path("home/.profile"), profile).unwrap();
    let command = Step::shell("belay api get_my_work > /dev/null && echo REACHED=$PATH");
    let key = fixture.start_task([command, Step::complete("Done")]).await;
    fixture.belay.wait_for_task_state(&key, "completed").await;

    let request = fixture.model.request(1).await;
    assert_eq!(
        (request.count("REACHED=/"), request.count(":/from-profile")),
        (1, 1)
    );
}

#[tokio::test]
async fn a_setting_that_keeps_belays_server_from_starting_fails_the_task_once() {
    let fixture = Fixture::start(Cli::Codex).await;
    edit_config(&fixture.belay.scratch, |config| {
        config["mcp_servers"] = json!({"belay": {"url": fixture.model.url}});
    });
    let key = fixture.start_task([]).await;

    let task = fixture.belay.wait_for_task_state(&key, "blocked").await;
    let reason = text(&task["reason"]);
    assert!(
        reason.contains("Belay's MCP server did not start"),
        "{reason}"
    );
    assert_eq!(count_runs(&fixture.belay.activity(&key).await), 1);
    assert!(fixture.model.requests().is_empty());
}
