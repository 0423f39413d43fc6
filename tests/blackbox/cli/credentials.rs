//! Which server a command connects to, and with which credentials.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

async fn log_in(belay: &Belay, arguments: &[&str], token: &str) -> Finished {
    let mut login = Running::start(belay.scratch.belay(&[&["login"], arguments].concat()));
    login.write(token).await;
    login.finish().await
}

#[tokio::test]
async fn a_login_over_tls_needs_the_right_fingerprint_and_lasts_until_logout() {
    let belay = Belay::start().await;
    let url = belay.url.replace("http:", "https:");
    let server: Value = serde_json::from_str(&belay.scratch.read("server/server.json")).unwrap();
    let pinned = [
        &url,
        "--fingerprint",
        server["fingerprint"].as_str().unwrap(),
    ];
    let whoami = || run(belay.scratch.belay(&["whoami", "--json"]));

    let other = "0".repeat(64);
    assert!(
        log_in(&belay, &[&url, "--fingerprint", &other], &belay.token)
            .await
            .failed()
            .contains("another server")
    );
    log_in(&belay, &pinned, "belay_pat_wrong").await.failed();
    assert!(whoami().await.failed().contains("belay login"));

    log_in(&belay, &pinned, &belay.token).await.ok();
    assert_eq!(whoami().await.json()["name"], "owner");
    let folder = if cfg!(target_os = "macos") {
        "home/Library/Application Support"
    } else {
        "home/.config"
    };
    let saved = belay.scratch.path(folder).join("belay/login.json");
    assert_eq!(
        saved.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    run(belay.scratch.belay(&["logout"])).await.ok();
    whoami().await.failed();
}

#[tokio::test]
async fn a_stored_token_is_never_sent_to_another_address() {
    let belay = Belay::start().await;
    log_in(&belay, &[&belay.url], &belay.token).await.ok();
    let elsewhere = belay.proxy().await;

    let mut command = belay.scratch.belay(&["whoami"]);
    command.env("BELAY_URL", &elsewhere.url);

    assert!(run(command).await.failed().contains("no token for"));
}

#[tokio::test]
async fn inside_a_run_a_persons_credentials_are_never_used() {
    let belay = Belay::start().await;
    log_in(&belay, &[&belay.url], &belay.token).await.ok();
    let script = r#"
        belay whoami
        unset BELAY_TOKEN BELAY_URL
        belay whoami || echo "login: refused"
        belay whoami --data-dir "$SCRATCH/server" || echo "folder: refused"
        belay down || echo "down: refused"
    "#;
    belay.scripted_agent("coder", script).await;

    let task = belay.create_task("Look around", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;

    let output = belay.output(&task).await.join("\n");
    assert!(
        output.contains("You are coder") && !output.contains("You are owner"),
        "{output}"
    );
    assert_eq!(output.matches(": refused").count(), 3, "{output}");
}

#[tokio::test]
async fn a_persons_command_fails_while_the_server_is_down_and_an_agents_command_waits() {
    let belay = Belay::start().await;
    belay
        .scripted_agent(
            "coder",
            "gate ready; belay task comment $BELAY_TASK 'Still here.'",
        )
        .await;
    let task = belay.create_task("Work", "coder").await;
    belay.gate("ready").reached().await;

    belay.kill();
    belay.gate("ready").open();
    assert!(
        belay
            .cli(&["task", "list"])
            .await
            .failed()
            .contains("Cannot reach Belay")
    );
    belay.restart().await;

    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    let thread = belay.list(&format!("/conversations/{task}/messages")).await;
    assert_eq!(
        thread
            .iter()
            .filter(|message| message["body"] == "Still here.")
            .count(),
        1
    );
}
