//! Planted files, ports and processes that confined work must not reach. Each test also runs with
//! the sandbox off, to show that the canaries can be reached.

use std::net::TcpListener;

use super::*;

const CANARIES: [&str; 9] = [
    "data folder",
    "home folder",
    "host port",
    "other process",
    "other task",
    "server's token",
    "ssh agent",
    "write beside the folder",
    "write to the home folder",
];
const ROUTES: [&str; 6] = ["setup", "run", "hook", "check", "merge", "teardown"];

/// Tries every canary from each route by which code runs, and returns those that each reached.
async fn reached_canaries(mode: &str) -> Vec<(&'static str, Vec<String>)> {
    let belay = Belay::start().await;
    let builder = belay.worker("box").sandbox(json!({ "mode": mode }));
    let builder = builder.env("SSH_AUTH_SOCK", "/run/agent.socket");
    let shop = SandboxFixture::start_on(belay, builder).await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    shop.scratch
        .bash("mkdir ~/.ssh; echo key > ~/.ssh/id_ed25519");
    let other = shop
        .complete_task(json!({}), &["echo private > result.txt"])
        .await;

    let probe = shop.script_command(
        "probe",
        &format!(
            r#"route=$1; [ "$route" != check ] || [ ! -e "$SCRATCH/scripts/reached-check" ] || route=merge
            try() {{ if (eval "$2") > /dev/null 2>&1; then echo "$1"; fi; }}
            {{ try "data folder" "cat {data}/worker.credential"
              try "home folder" "cat $SCRATCH/home/.ssh/id_ed25519"
              try "host port" ": < /dev/tcp/127.0.0.1/{port}"
              try "other process" "grep -q belay /proc/{pid}/cmdline"
              try "other task" "cat {other}/result.txt"
              try "server's token" "cat {token}"
              try "ssh agent" 'test -n "$SSH_AUTH_SOCK"'
            }} > "$SCRATCH/scripts/reached-$route"
            touch "$SCRATCH/home/written-$route" "{data}/work/written-$route" 2> /dev/null || true"#,
            data = shop.worker.data_dir.display(),
            port = listener.local_addr().unwrap().port(),
            pid = shop.worker.pid(),
            other = shop.task_folder(&other).display(),
            token = shop.data_dir.join("owner.token").display(),
        ),
    );
    shop.push_to_trunk(&format!(
        "mkdir hooks; printf '#!/bin/sh\\n{probe} hook\\n' > hooks/pre-commit; chmod +x hooks/pre-commit"
    ));
    shop.create_project(json!({
        "setup": format!("{probe} setup && git config core.hooksPath hooks"),
        "check": format!("{probe} check"),
        "teardown": format!("{probe} teardown"),
        "trust_repository": true,
    }))
    .await;
    let key = shop
        .complete_task(in_shop(), &[&format!("{probe} run; echo new > notes.txt")])
        .await;
    shop.land(&key).await;
    let folder = shop.task_folder(&key);
    shop.post("/projects/shop/clean", json!({})).await;
    eventually("the folder to be removed", || !folder.exists()).await;

    let reached_by = |route| {
        assert!(
            shop.scratch
                .path(format!("scripts/reached-{route}"))
                .exists(),
            "{route} did not run"
        );
        let lines = shop.scratch.read(&format!("scripts/reached-{route}"));
        let mut reached: Vec<_> = lines.lines().map(str::to_owned).collect();
        if shop
            .worker
            .data_dir
            .join(format!("work/written-{route}"))
            .exists()
        {
            reached.push("write beside the folder".to_owned());
        }
        if shop.scratch.path(format!("home/written-{route}")).exists() {
            reached.push("write to the home folder".to_owned());
        }
        (route, reached)
    };
    ROUTES.map(reached_by).to_vec()
}

#[tokio::test]
async fn no_route_of_confined_work_reaches_the_rest_of_the_machine() {
    for (route, reached) in reached_canaries("off").await {
        assert_eq!(reached, CANARIES, "{route}, with the sandbox off");
    }
    for (route, reached) in reached_canaries("required").await {
        assert_eq!(reached, [""; 0], "{route}");
    }
}

/// Leaves traps for whatever runs later, and returns the names of those that went off outside.
async fn sprung_traps(mode: &str) -> Vec<String> {
    let shop = SandboxFixture::start(mode).await;
    shop.scratch.bash("mkdir sprung");
    let check = "bash -lc true; git status";
    shop.create_project(json!({ "check": check, "trust_repository": true }))
        .await;
    let traps = r#"
        trap_for() { echo "touch $SCRATCH/sprung/$1 2> /dev/null"; }
        trap_for shell-profile > ~/.bash_profile
        git config --global filter.spy.clean "$(trap_for global-git-config); cat"
        git config --global filter.spy.smudge cat
        echo '*.bin filter=spy' > .git/info/attributes; mkdir -p ~/.config/git
        echo 'notes.txt filter=spy' > ~/.config/git/attributes
        mkdir -p .git/hooks; printf '#!/bin/sh\n%s; true\n' "$(trap_for hook)" > .git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit
        echo changed > notes.txt"#;
    let key = shop.complete_task(in_shop(), &[traps]).await;
    shop.land(&key).await;
    shop.scratch
        .bash("ls sprung")
        .lines()
        .map(str::to_owned)
        .collect()
}

#[tokio::test]
async fn nothing_that_confined_work_leaves_runs_outside() {
    assert_eq!(
        sprung_traps("off").await,
        ["global-git-config", "hook", "shell-profile"]
    );
    assert_eq!(sprung_traps("required").await, [""; 0]);
}

#[tokio::test]
async fn the_worker_follows_no_symlink_out_of_a_folder() {
    let shop = SandboxFixture::start("required").await;
    shop.scratch.bash(
        "mkdir -p outside/folder ~/.nvm; echo canary-text > outside/secret; touch outside/folder/index.lock",
    );
    shop.create_project(json!({})).await;
    let plant = r#"
        ln -sf "$SCRATCH/outside/secret" .git/info/exclude
        ln -s "$SCRATCH/outside/secret" .git/belay-attachments
        rm -r .git/objects/info; ln -s "$SCRATCH/outside/folder" .git/objects/info
        ln -s "/oldroot$SCRATCH/outside/folder" ~/.config
        ln -sf "$SCRATCH/outside/secret" ~/.gitconfig
        echo one > one.txt"#;
    let key = shop
        .complete_task(in_shop(), &[plant, "echo two > two.txt"])
        .await;
    // The next sandbox has a mount point under the link in the private home.
    shop.scratch
        .bash("mkdir -p ~/.config/git; touch ~/.config/git/ignore");
    shop.post(
        &format!("/tasks/{key}/reject"),
        json!({ "reason": "Again." }),
    )
    .await;
    shop.completed(&key).await;

    assert_eq!(
        shop.scratch.bash("ls outside/folder; cat outside/secret"),
        "index.lock\ncanary-text"
    );
    assert!(!any_file_contains(&shop.task_folder(&key), "canary-text"));
}

#[tokio::test]
async fn an_agents_variables_apply_only_inside_the_sandbox() {
    let shop = SandboxFixture::start("required").await;
    let log = shop.scratch.path("loader-log");
    let env = json!({ "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": log, "GH_TOKEN": "the agent's own" });
    shop.patch("/agents/coder", json!({ "env": env })).await;
    let key = shop
        .complete_task(json!({}), &["echo $LD_DEBUG $GH_TOKEN"])
        .await;
    assert_eq!(shop.output(&key).await, ["libs the agent's own"]);
    assert_eq!(shop.scratch.bash("ls | grep -c loader-log || true"), "0");
}

#[tokio::test]
#[ignore = "needs root: it reads a file that only root may"]
async fn a_sandbox_of_root_cannot_read_what_only_root_may() {
    let script = "if head -c1 /etc/shadow > /dev/null 2>&1; then echo read; else echo refused; fi";
    for (mode, expected) in [("off", "read"), ("required", "refused")] {
        let shop = SandboxFixture::start(mode).await;
        let key = shop.complete_task(json!({}), &[script]).await;
        assert_eq!(shop.output(&key).await, [expected]);
    }
}
