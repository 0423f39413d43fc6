//! What the sandbox adds to a run's start and to its memory.

use std::time::Duration;

use crate::Options;
use crate::client::Client;
use crate::report::{
    Target, parse_timestamp, percentile, print_result, print_with_target, pss_kib, wall_clock,
};
use crate::support::*;

const WARM_UP: usize = 5;
const PERMISSIONS: [&str; 2] = ["all", "auto"];

pub async fn sandbox(options: &Options) {
    start_time(options, "no repository", false).await;
    start_time(options, "a repository", true).await;
    memory(options).await;
}

/// One agent of each permission takes a task in turn, so that both meet the same machine.
async fn start_time(options: &Options, label: &str, has_repository: bool) {
    let belay = Belay::start().await;
    let began = belay.gate("began");
    let gate = belay.scratch.path("gates/began.reached");
    let command = json!(["bash", "-c", r#"echo $EPOCHREALTIME > "$0""#, gate]);
    let runtime = json!({ "kind": "command", "command": command });
    belay
        .worker("bench")
        .sandbox(json!({}))
        .runtime("job", runtime)
        .start()
        .await;
    for permission in PERMISSIONS {
        add_agent(&belay, permission, permission).await;
    }
    let mut project = json!({ "name": "shop" });
    if has_repository {
        belay.scratch.bash("git init -q -b trunk shop; cd shop; touch a; git add .; git commit -qm First; git clone -q --bare . ../shop.git");
        project["repo"] = json!(belay.scratch.path("shop.git"));
    }
    belay.post("/projects", project).await;

    let client = Client::from_api(&belay);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..WARM_UP + options.scaled(50) {
        for (agent, times) in PERMISSIONS.iter().zip(&mut times) {
            let task = client
                .post("/tasks", json!({ "title": "Work", "project": "shop" }))
                .await;
            let task = format!("/tasks/{}", text(&task["key"]));
            let sent = wall_clock();
            client
                .post(&format!("{task}/assign"), json!({ "assignee": agent }))
                .await;
            times.push(parse_timestamp(&began.reached().await) - sent);
            while client.get(&task).await["state"] != "completed" {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            // The task's last job ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    let [unconfined, confined] = times.map(|times| percentile(&times[WARM_UP..], 50));
    print_result(
        &format!("assign to the first instruction, {label}, p50"),
        unconfined,
        "ms",
    );
    print_with_target(
        "added by the sandbox",
        confined - unconfined,
        "ms",
        Target::Under(25.0),
    );
}

/// Each run has used its proxy, to reach Belay.
async fn memory(options: &Options) {
    let count = options.scaled(20);
    let mut totals = Vec::new();
    for permission in PERMISSIONS {
        let belay = Belay::start().await;
        let builder = belay.worker("bench").sandbox(json!({})).set("slots", count);
        let worker = builder
            .script("job", "belay whoami; gate busy")
            .start()
            .await;
        for index in 0..count {
            let agent = format!("agent-{index}");
            add_agent(&belay, &agent, permission).await;
            belay.create_task("Work", &agent).await;
            belay.gate("busy").reached().await;
        }
        totals.push(pss_kib(&worker.processes()) / 1024.0);
    }
    print_with_target(
        &format!("PSS that the sandbox adds to a run, mean of {count}"),
        (totals[1] - totals[0]) / count as f64,
        "MiB",
        Target::Under(5.0),
    );
}

async fn add_agent(belay: &Belay, name: &str, permission: &str) {
    let agent =
        json!({ "name": name, "worker": "bench", "runtime": "job", "permission": permission });
    belay.post("/agents", agent).await;
    belay.wait_for_agent_state(name, "running").await;
}
