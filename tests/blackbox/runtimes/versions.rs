//! The minimum version of each agent CLI.

use crate::support::*;

#[tokio::test]
async fn a_cli_that_is_too_old_fails_its_agent_and_the_doctor_with_both_versions() {
    let belay = Belay::start().await;
    let clis = [
        (
            "claude",
            "2.1.99 (Claude Code)",
            "Claude Code 2.1.99, and Belay needs 2.1.270",
        ),
        (
            "codex",
            "codex-cli 0.98.0",
            "Codex 0.98.0, and Belay needs 0.177.0",
        ),
        (
            "opencode",
            "1.1.11",
            "opencode 1.1.11, and Belay needs 1.2.1",
        ),
        (
            "gemini",
            "0.9.0-preview.2",
            "Gemini CLI 0.9.0, and Belay needs 0.72.0",
        ),
        ("qwen", "0.24.3", "Qwen Code 0.24.3, and Belay needs 0.24.4"),
    ];
    for (name, version, _) in clis {
        let script = format!("[ \"$1\" = --version ] && echo '{version}'");
        install_script(&belay.scratch, &format!("bin/{name}"), &script);
    }
    let worker = belay.worker("w").start().await;
    let doctor = run(command_on_worker(&belay, &worker, &["doctor", "--json"])).await;

    for (name, _, reason) in clis {
        let agent = json!({"name": name, "worker": "w", "runtime": name});
        belay.post("/agents", agent).await;
        let agent = belay.wait_for_agent_state(name, "failed").await;
        assert!(agent.to_string().contains(reason), "{agent}");
        assert!(doctor.stdout.contains(reason), "{}", doctor.stdout);
    }
}
