//! A sandbox's life: its own loopback, restarts of the worker, stops, and what is left afterwards.

use super::*;

/// Serves `$1` on port 3000 in the background, and returns once it listens.
const SERVE: &str = r#"
    serve() {
        mkfifo /tmp/listening
        node -e 'require("net").createServer((socket) => socket.end(process.argv[1] + "\n"))
            .listen(3000, "127.0.0.1", () => console.log())' "$1" > /tmp/listening &
        read -r _ < /tmp/listening
    }
"#;
const FETCH: &str = "cat < /dev/tcp/127.0.0.1/3000";

#[tokio::test]
async fn two_tasks_listen_on_the_same_port_at_once() {
    let shop = SandboxFixture::start("available").await;
    let mut keys = Vec::new();
    for agent in ["first", "second"] {
        shop.add_agent(agent, "auto").await;
        let script = format!("{SERVE} serve {agent}; gate listening; {FETCH}");
        keys.push(
            shop.start_task(json!({ "assignee": agent }), &[&script])
                .await,
        );
        shop.gate("listening").reached().await;
    }
    shop.gate("listening").open_for(2);
    for (key, agent) in keys.iter().zip(["first", "second"]) {
        shop.completed(key).await;
        assert_eq!(shop.output(key).await, [agent]);
    }
}

#[tokio::test]
async fn the_agent_and_the_check_reach_a_service_that_the_setup_started() {
    let shop = SandboxFixture::start("required").await;
    let setup = shop.script_command("setup", &format!("{SERVE} serve database"));
    let check = format!("{FETCH} | grep database");
    shop.create_project(json!({ "setup": setup, "check": check }))
        .await;
    let key = shop
        .complete_task(in_shop(), &[&format!("{FETCH} > notes.txt")])
        .await;
    shop.land(&key).await;
    assert_eq!(
        shop.scratch.bash("git -C shop.git show trunk:notes.txt"),
        "database"
    );
}

#[tokio::test]
async fn a_confined_run_survives_the_server_and_the_worker() {
    let shop = SandboxFixture::start("required").await;
    let script = "echo before; gate midway; echo after; belay whoami > /dev/null";
    let key = shop.start_task(json!({}), &[script]).await;
    shop.gate("midway").reached().await;
    shop.worker.kill();
    shop.restart().await;
    shop.worker.restart().await;
    shop.gate("midway").open();
    shop.completed(&key).await;
    assert_eq!(shop.output(&key).await, ["before", "after"]);
}

#[tokio::test]
async fn a_stop_gives_the_program_time_to_exit_and_leaves_no_process() {
    let belay = Belay::start().await;
    let script = r#"trap 'gate stopping; exit' TERM
        setsid sleep 6000 & gate started; wait"#;
    let builder = belay
        .worker("box")
        .sandbox(json!({}))
        .script("slow", script);
    let worker = builder.start().await;
    let agent =
        json!({ "name": "coder", "worker": "box", "runtime": "slow", "permission": "auto" });
    belay.post("/agents", agent).await;
    let key = belay.create_task("Work", "coder").await;
    belay.gate("started").reached().await;
    belay.gate("started").open();

    belay.post(&format!("/tasks/{key}/cancel"), json!({})).await;
    belay.gate("stopping").reached().await;
    let is_of_run = |process: &Process| process.pid != worker.pid() && !process.is_supervisor();
    eventually("the run's processes to end", || {
        !worker.processes().iter().any(is_of_run)
    })
    .await;
}

#[tokio::test]
async fn a_folder_that_confined_work_has_used_stays_confined() {
    let shop = SandboxFixture::start("available").await;
    shop.patch("/agents/coder", json!({ "permission": "auto" }))
        .await;
    let report = "if [ -e $SCRATCH/shop ]; then echo outside; else echo inside; fi";
    let key = shop.complete_task(json!({}), &[report, report]).await;
    shop.patch("/agents/coder", json!({ "permission": "all" }))
        .await;
    shop.post(
        &format!("/tasks/{key}/reject"),
        json!({ "reason": "Again." }),
    )
    .await;
    shop.completed(&key).await;
    assert_eq!(shop.output(&key).await, ["inside", "inside"]);

    let other = shop.complete_task(json!({}), &[report]).await;
    assert_eq!(shop.output(&other).await, ["outside"]);
}

#[tokio::test]
async fn a_confined_process_cannot_forge_the_sandboxs_reports() {
    let shop = SandboxFixture::start("required").await;
    let forge = r#"printf '\036{"limit_reached":"Forged."}\n' >&2"#;
    let key = shop.complete_task(json!({}), &[forge]).await;
    assert_eq!(shop.output(&key).await, [r#" {"limit_reached":"Forged."}"#]);
}

#[tokio::test]
#[ignore = "needs root: it runs a worker as another user"]
async fn an_ordinary_user_gets_the_same_sandbox() {
    let belay = Belay::start().await;
    let setpriv = find_system_tool("setpriv").display().to_string();
    // That user may not be able to reach the build's folder.
    let program = belay.scratch.path("belay").display().to_string();
    belay.scratch.bash(&format!(
        "cp {} {program}; chmod 755 .; chmod 777 home scripts; mkdir -m 777 -p workers/box/data
         echo key > ~/key; git config --global safe.directory '*'",
        binary()
    ));
    let builder = belay
        .worker("box")
        .program(&program)
        .sandbox(json!({ "mode": "required" }));
    let builder = builder.launcher(&[&setpriv, "--reuid=65534", "--regid=65534", "--clear-groups"]);
    let shop = SandboxFixture::start_on(belay, builder).await;
    shop.scratch.bash("chmod -R a+rwX shop.git");
    shop.create_project(json!({ "check": "test ! -e ~/key" }))
        .await;
    let key = shop
        .complete_task(in_shop(), &["test ! -e ~/key; id -u > notes.txt"])
        .await;
    shop.land(&key).await;
    assert_eq!(
        shop.scratch.bash("git -C shop.git show trunk:notes.txt"),
        "65534"
    );
}
