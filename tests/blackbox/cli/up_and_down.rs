//! `belay up`, `down` and `tour`.

use std::sync::Arc;

use crate::support::*;

/// Runs `belay up` in the default data folder, on a new port each time.
async fn up(scratch: &Scratch) -> (Running, Api) {
    let mut command = scratch.belay(&["up", "--listen", "127.0.0.1:0", "--no-browser", "--json"]);
    enable_dispatch_check(&mut command);
    let mut up = Running::start(command);
    let server: Value = serde_json::from_str(&up.wait_for_line("fingerprint").await).unwrap();
    let token =
        std::fs::read_to_string(format!("{}/owner.token", text(&server["data_dir"]))).unwrap();
    let owner = Api::new(&text(&server["url"]), token.trim());
    owner.wait_for_worker_status("local", "online").await;
    (up, owner)
}

/// A scratch folder whose worker offers one script, which pauses at the gate `midway`.
fn machine_with_script() -> Arc<Scratch> {
    let scratch = Scratch::new();
    let script = scratch.script("agent", "echo before; gate midway; echo after");
    let folder = if cfg!(target_os = "macos") {
        "home/Library/Application Support"
    } else {
        "home/.local/share"
    };
    let folder = scratch.path(folder).join("belay");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(
        folder.join("worker.toml"),
        format!("[runtimes.script]\nkind = 'command'\ncommand = [{script:?}]"),
    )
    .unwrap();
    scratch
}

async fn start_task(scratch: &Scratch) -> i32 {
    run(scratch.belay(&["agent", "create", "coder", "--runtime", "script"]))
        .await
        .ok();
    run(scratch.belay(&["task", "create", "Work", "--assignee", "coder"]))
        .await
        .ok();
    scratch.gate("midway").reached_pid().await
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn up_in_a_terminal_opens_the_browser_with_a_link_that_signs_in() {
    let scratch = Scratch::new();
    std::fs::copy(
        scratch.script("browser", r#"gate browser "$1""#),
        scratch.path("bin/xdg-open"),
    )
    .unwrap();
    let mut terminal = scratch.program("/usr/bin/script");
    terminal
        .args(["-qc", "belay up --listen 127.0.0.1:0", "/dev/null"])
        .env("DISPLAY", ":0")
        .env("SHELL", "/bin/sh");
    let _up = Running::start(terminal);

    let link = scratch.gate("browser").reached().await;
    let (url, code) = link.split_once("/sign-in#code=").unwrap();
    let request = Api::new(url, "")
        .request("POST", "/sign-in/link")
        .header("Origin", url);
    let reply = request.json(&json!({ "code": code })).send().await.unwrap();
    assert!(
        reply.status().is_success() && reply.headers().contains_key("set-cookie"),
        "{reply:?}"
    );
}

#[tokio::test]
async fn ctrl_c_leaves_agents_running_and_the_next_up_reattaches_to_them() {
    let scratch = machine_with_script();
    let (first, _) = up(&scratch).await;
    let agent = start_task(&scratch).await;

    let stderr = first.interrupt().await.expect_exit_code(0).stderr;
    assert!(
        stderr.contains("agents keep running") && stderr.contains("`belay down`"),
        "{stderr}"
    );
    assert!(is_alive(agent));

    let (_second, owner) = up(&scratch).await;
    scratch.gate("midway").open();
    owner.wait_for_task_state("T1", "completed").await;
    assert_eq!(owner.output("T1").await, ["before", "after"]);
    assert_eq!(owner.list("/workers").await.len(), 1);
}

#[tokio::test]
async fn down_leaves_no_process_and_the_work_resumes_at_the_next_up() {
    let scratch = machine_with_script();
    let (first, _) = up(&scratch).await;
    start_task(&scratch).await;

    let stopped = run(scratch.belay(&["down", "--json"])).await.json();
    assert_eq!(
        stopped,
        json!({ "server": true, "worker": true, "agents": 1 })
    );
    first.finish().await.expect_exit_code(0);
    eventually("every process to end", || scratch.processes().is_empty()).await;
    assert!(
        run(scratch.belay(&["down"]))
            .await
            .ok()
            .contains("Nothing is running")
    );
    assert!(
        run(scratch.belay(&["task", "list"]))
            .await
            .failed()
            .contains("belay up")
    );

    let (_second, owner) = up(&scratch).await;
    scratch.gate("midway").open();
    assert_eq!(
        owner.wait_for_task_state("T1", "completed").await["attempts"],
        1
    );
}

#[tokio::test]
async fn down_stops_a_standalone_worker() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "gate midway").await;
    belay.create_task("Work", "coder").await;
    let agent = belay.gate("midway").reached_pid().await;

    belay
        .cli(&["down", "--data-dir", worker.data_dir.to_str().unwrap()])
        .await
        .ok();

    assert!(worker.exited().await.success());
    assert!(!is_alive(agent));
    belay.wait_for_worker_status(&worker.name, "offline").await;
}

#[tokio::test]
async fn a_cli_installed_while_up_runs_gets_an_agent_and_a_deleted_agent_stays_deleted() {
    let scratch = Scratch::new();
    let model = Model::start().await;
    model.script("", [Step::complete("Greeted.")]);
    let (mut first, owner) = up(&scratch).await;
    first.wait_for_line("No agent CLI").await;

    install(&scratch, Cli::Claude, &model);
    first.wait_for_line("Created the agent claude").await;
    let printed = run(scratch.belay(&["task", "create", "Greet", "-a", "claude", "--wait"]))
        .await
        .ok();
    assert!(
        printed.contains("> complete_task") && printed.ends_with("T1 is completed. Greeted.\n"),
        "{printed}"
    );

    owner.post("/agents/claude/stop", json!({})).await;
    owner.wait_for_agent_state("claude", "stopped").await;
    owner.delete("/agents/claude").await;
    first.interrupt().await.expect_exit_code(0);
    install(&scratch, Cli::Codex, &model);
    let (mut second, owner) = up(&scratch).await;
    second.wait_for_line("Created the agent codex").await;
    owner.wait_for_agent_state("codex", "running").await;
    assert_eq!(owner.list("/agents").await.len(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn up_gives_a_new_agent_auto_only_where_the_sandbox_works() {
    let model = Model::start().await;
    for permission in ["edits", "auto"] {
        let scratch = Scratch::new();
        install(&scratch, Cli::Claude, &model);
        if permission == "auto" {
            std::os::unix::fs::symlink(find_system_tool("bwrap"), scratch.path("bin/bwrap"))
                .unwrap();
        }
        let (mut running, owner) = up(&scratch).await;
        running.wait_for_line("Created the agent claude").await;
        assert_eq!(owner.get("/agents/claude").await["permission"], permission);
    }
}

/// Puts a pinned CLI on the scratch PATH, set up to reach only the scripted model.
fn install(scratch: &Scratch, cli: Cli, model: &Model) {
    let runtime = cli.runtime(scratch, model);
    let env: String = runtime["env"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| format!("{name}={value} "))
        .collect();
    let launcher = scratch.script(
        cli.name(),
        &format!("{env} exec {} \"$@\"", runtime["command"][0]),
    );
    std::fs::rename(launcher, scratch.path("bin").join(cli.name())).unwrap();
}

#[tokio::test]
async fn a_second_up_prints_the_address_of_the_first() {
    let scratch = Scratch::new();
    let (_first, owner) = up(&scratch).await;

    let second = run(scratch.belay(&["up", "--no-browser"])).await.ok();

    assert!(
        second.contains("already running") && second.contains(&owner.url),
        "{second}"
    );
}

#[tokio::test]
async fn up_refuses_a_folder_whose_worker_belongs_to_another_server() {
    let belay = Belay::start().await;
    let worker = belay.worker("far").start().await;
    worker.kill();

    let folder = worker.data_dir.to_str().unwrap();
    let refusal = belay
        .cli(&["up", "--listen", "127.0.0.1:0", "--data-dir", folder])
        .await
        .failed();

    assert!(refusal.contains("another server"), "{refusal}");
    worker.restart().await;
}

#[tokio::test]
async fn revoking_the_local_worker_keeps_the_server_and_the_next_up_enrolls_another() {
    let scratch = Scratch::new();
    let (mut first, owner) = up(&scratch).await;

    let revoked = run(scratch.belay(&["worker", "revoke", "local", "--json"]))
        .await
        .json();
    first.wait_for_line("was revoked").await;
    owner.get("/me").await;
    first.interrupt().await.expect_exit_code(0);

    let (_second, owner) = up(&scratch).await;
    assert_ne!(owner.get("/workers/local").await["id"], revoked["id"]);
}

#[tokio::test]
async fn the_tour_completes_a_task_with_only_a_shell_and_leaves_nothing_behind() {
    let scratch = Scratch::new();
    let temporary = scratch.path("temporary");
    std::fs::create_dir(&temporary).unwrap();
    let mut tour = scratch.belay(&["tour", "--json"]);
    tour.env("TMPDIR", &temporary)
        .env("PATH", scratch.path("nothing"));

    let tour = run(tour).await;

    let narration = tour.stderr.clone();
    assert_eq!(tour.json()["state"], "completed");
    assert!(narration.contains("uses no model"), "{narration}");
    let failing = narration.find("FAIL  3 at 5").expect(&narration);
    let passing = narration.find("ok    3 at 5").expect(&narration);
    assert!(failing < passing, "{narration}");
    eventually("every process to end", || scratch.processes().is_empty()).await;
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0);
}
