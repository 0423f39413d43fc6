//! `belay service`. No test may change the machine's own services, so scripts replace `systemctl`
//! and `launchctl`. The fake `systemctl` starts the unit's command with only the unit's
//! environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::assert_diagnosis;
use crate::support::*;

const SYSTEMCTL: &str = r#"
cd "$SCRATCH"
setting() { sed -n "s/^$1=//p" home/.config/systemd/user/belay-worker.service; }
active() { [ -f pid ] && ps -o stat= -p "$(cat pid)" | grep -q '^[^Z]'; }
stop() { if active; then kill "$(cat pid)"; while active; do sleep 0.05; done; fi; }
case $2 in
is-active) active ;;
disable) stop ;;
restart)
    stop
    env -i /bin/sh -c 'set -a; . "$0"; eval exec "$1"' "$(setting EnvironmentFile)" "$(setting ExecStart)" \
        </dev/null >>logs/service.log 2>&1 &
    echo $! >pid ;;
esac"#;

#[tokio::test]
async fn a_service_finds_a_cli_from_a_version_manager_and_reports_when_it_moves() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let scratch = &belay.scratch;
    install_script(scratch, "bin/systemctl", SYSTEMCTL);
    let in_shell = |version: &str, arguments: &[&str]| {
        let mut command = scratch.belay(arguments);
        let path = format!(
            "{}:{}",
            scratch.path(version).display(),
            scratch.path("bin").display()
        );
        command
            .env("PATH", path)
            .env("BELAY_DATA_DIR", scratch.path("my data"))
            .env("BELAY_TOKEN", "a-clients");
        command.env("OPENAI_ORGANIZATION", "a \"$b\" `c`");
        run(command)
    };
    // The CLI is a script, and its interpreter is in the same folder.
    let codex = Cli::Codex.runtime(scratch, &model);
    let variables = codex["env"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| format!("{name}={value} "));
    let interpreter = format!(
        "shift; echo \"$OPENAI_ORGANIZATION\" >$SCRATCH/seen; {} exec {} \"$@\"",
        variables.collect::<String>(),
        codex["command"][0]
    );
    install_script(scratch, "home/v1/interpreter", &interpreter);
    install_script(scratch, "home/v1/codex", "");
    fs::write(
        scratch.path("home/v1/codex"),
        "#!/usr/bin/env interpreter\n",
    )
    .unwrap();

    assert_contains(
        &in_shell("home/v1", &["service", "install", "worker"])
            .await
            .failed(),
        "has not joined",
    );
    let token = text(&belay.post("/join-tokens", json!({})).await["token"]);
    in_shell(
        "home/v1",
        &["worker", "join", &belay.url, &token, "--name", "w"],
    )
    .await
    .ok();
    assert_contains(
        &in_shell("home/v1", &["service", "install"]).await.ok(),
        "belay-worker is running",
    );
    let env_file = scratch.path("my data/belay-worker.env");
    assert_eq!(
        env_file.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(!any_file_contains(&env_file, "a-clients"));

    belay.wait_for_worker_status("w", "online").await;
    let response_gate = ResponseGate::new();
    model.script("", [Step::say("Hello").delayed_until(&response_gate)]);
    belay.create_agent("coder", "w", "codex").await;
    assert_eq!(scratch.read("seen"), "a \"$b\" `c`\n");
    let task = belay.create_task("Greet", "coder").await;
    response_gate.reached().await;
    let supervisor = scratch.supervisors()[0].pid;

    let problem = |part: &'static str| {
        move |worker: &Value| {
            worker["runtimes"][0]["problem"]
                .as_str()
                .is_some_and(|problem| problem.contains(part))
        }
    };
    fs::rename(
        scratch.path("home/v1/interpreter"),
        scratch.path("home/v1/gone"),
    )
    .unwrap();
    belay
        .wait_until(
            "/workers/w",
            problem("needs its interpreter: `interpreter` is not on"),
        )
        .await;
    fs::rename(
        scratch.path("home/v1/gone"),
        scratch.path("home/v1/interpreter"),
    )
    .unwrap();
    fs::rename(scratch.path("home/v1"), scratch.path("home/v2")).unwrap();
    belay
        .wait_until("/workers/w", problem("home/v1/codex, and is no longer"))
        .await;
    // The shell finds the CLI in its new folder, but the service does not.
    let doctor = in_shell("home/v2", &["doctor", "--json"]).await;
    assert_diagnosis(
        &doctor,
        "runtime codex",
        "no longer on the worker's PATH",
        "belay service install",
    );

    in_shell("home/v2", &["service", "install"]).await.ok();
    belay
        .wait_until("/workers/w", |worker| {
            worker["status"] == "online" && worker["runtimes"][0]["problem"].is_null()
        })
        .await;
    assert_eq!(
        in_shell("home/v2", &["service", "status", "--json"])
            .await
            .json()["running"],
        true
    );
    in_shell("home/v2", &["service", "uninstall"]).await.ok();
    belay.wait_for_worker_status("w", "offline").await;
    assert!(
        is_alive(supervisor)
            && !env_file.exists()
            && !any_file_contains(&scratch.path("home/.config/systemd"), "ExecStart")
    );
    assert_eq!(belay.get(&format!("/tasks/{task}")).await["attempts"], 1);
    assert_contains(
        &in_shell("home/v2", &["service", "status"]).await.failed(),
        "No service",
    );
}

#[tokio::test]
async fn every_unit_passes_systemd_analyze_and_does_not_kill_supervisors() {
    let scratch = Scratch::new();
    for (scope, flags) in [("--user", &[][..]), ("--system", &["--system"])] {
        let mut verify = scratch.program(find_system_tool("systemd-analyze"));
        verify
            .args(["verify", scope, "--man=no"])
            .env("XDG_RUNTIME_DIR", scratch.path("home"));
        for role in ["up", "server", "worker"] {
            let mut print = scratch.belay(&[
                "service",
                "install",
                role,
                "--print",
                "--data-dir",
                "100% \"$odd\" & <one>",
            ]);
            print.args(flags);
            let unit = run(print).await.ok();
            assert_contains(&unit, "\nKillMode=process\n");
            assert_contains(&unit, r#"/100%% \"$$odd\" & <one>""#);
            assert_eq!(unit.contains("\nUser="), scope == "--system");
            fs::write(scratch.path(format!("belay-{role}.service")), unit).unwrap();
            verify.arg(format!("./belay-{role}.service"));
        }
        let verdict = run(verify).await.expect_exit_code(0);
        assert!(!verdict.stderr.contains("belay-"), "{}", verdict.stderr);
    }
}

#[tokio::test]
async fn the_launchd_property_list_starts_the_server_with_the_saved_variables() {
    let scratch = Scratch::new();
    let port = Port::reserve();
    let launchctl = r#"
        cd "$SCRATCH"
        case $1 in
        print) [ -f pid ] ;;
        bootout) kill "$(cat pid)" && rm pid ;;
        bootstrap)
            mapfile -t words < <(sed -n 's|^    <string>\(.*\)</string>|\1|p' "$3" | sed 's/&amp;/\&/g')
            env -i "${words[@]}" </dev/null >>logs/service.log 2>&1 &
            echo $! >pid ;;
        esac"#;
    install_script(&scratch, "bin/launchctl", launchctl);
    let service = |verb: &str| {
        let mut command =
            scratch.belay(&["service", verb, "--manager", "launchd", "--data-dir", "R&D"]);
        command.env("BELAY_LISTEN", port.address());
        run(command)
    };
    assert_contains(&service("install").await.ok(), "belay is running");
    Reply::send(http().get(format!("http://{}/healthz", port.address())))
        .await
        .ok();
    assert_contains(
        &scratch.read("home/Library/LaunchAgents/belay.plist"),
        "<key>AbandonProcessGroup</key><true/>",
    );
    eventually("the server's greeting", || {
        scratch.read("logs/service.log").contains("Fingerprint")
    })
    .await;
    assert!(!scratch.read("logs/service.log").contains("belay_link_"));

    service("uninstall").await.ok();
    eventually("the server to stop", || scratch.processes().is_empty()).await;
    assert!(
        !scratch
            .path("home/Library/LaunchAgents/belay.plist")
            .exists()
    );
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn a_system_service_is_found_later_without_the_system_flag() {
    run_in_namespaces(async || {
        run_system_command("mount -t tmpfs none /etc/systemd/system");
        let scratch = Scratch::new();
        let port = Port::reserve();
        let systemctl = SYSTEMCTL.replace(
            "home/.config/systemd/user/belay-worker",
            "/etc/systemd/system/belay-server",
        );
        install_script(
            &scratch,
            "bin/systemctl",
            &format!("[ $1 = --system ] || exit 1\n{systemctl}"),
        );
        std::os::unix::fs::symlink(find_system_tool("install"), scratch.path("bin/install"))
            .unwrap();
        let service = |words: &[&str], variable: &str| {
            let mut command = scratch.belay(&["service"]);
            command
                .args(words)
                .env("BELAY_LISTEN", port.address())
                .env(variable, "1");
            run(command)
        };
        assert_contains(
            &service(&["install", "server"], "TZ").await.failed(),
            "try --system",
        );
        assert_contains(&service(&["status"], "TZ").await.failed(), "No service");

        service(&["install", "server", "--system"], "TZ").await.ok();
        assert_contains(
            &service(&["status"], "TZ").await.ok(),
            "/etc/systemd/system/belay-server.service",
        );
        assert_contains(
            &service(&["install"], "OTHER")
                .await
                .expect_exit_code(0)
                .stderr,
            "which this shell does not set: TZ",
        );
        service(&["uninstall"], "TZ").await.ok();
        assert_eq!(fs::read_dir("/etc/systemd/system").unwrap().count(), 0);
    });
}
