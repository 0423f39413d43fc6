//! From assigning a task to the first model request of a real, sandboxed Claude Code, beside the
//! same CLI started by hand in a folder that is set up already.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::Options;
use crate::client::Client;
use crate::report::{Target, millis, percentile, print_result, print_with_target};
use crate::support::*;

const WARM_UP: usize = 1;
const SETUP_SECONDS: u64 = 15;
/// 20,000 tracked files, and a set-up that reads a lock file and installs 2,000 more.
const REPOSITORY: &str = r#"
    git init -q -b trunk shop; cd shop
    for package in {1..200}; do
        mkdir -p src/package$package
        for file in {1..100}; do
            printf 'export const value%s = "%01000d";\n' $file $package > src/package$package/file$file.js
        done
    done
    echo node_modules > .gitignore; echo 'Keep changes small.' > CLAUDE.md; printf '%s\n' {1..100} > packages.txt
    echo 'for package in $(cat packages.txt); do
              mkdir -p node_modules/$package
              for file in {1..20}; do echo "$PWD" > node_modules/$package/$file.js; done
          done; sleep $1' > install.sh
    git add .; git -c gc.auto=0 commit -qm First; git clone -q --bare --no-local . ../shop.git
    git clone -q --no-local ../shop.git ../by-hand; cd ../by-hand; bash install.sh 0
"#;

pub async fn first_request(options: &Options) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    belay.scratch.bash(REPOSITORY);
    let runtime = Cli::Claude.runtime(&belay.scratch, &model);
    let builder = belay.worker("bench").sandbox(json!({}));
    let _worker = builder.runtime("claude", runtime.clone()).start().await;
    let agent =
        json!({ "name": "coder", "worker": "bench", "runtime": "claude", "permission": "auto" });
    belay.post("/agents", agent).await;
    belay.wait_for_agent_state("coder", "running").await;
    let setup = format!(
        "bash install.sh {}",
        options.seconds(SETUP_SECONDS).as_secs()
    );
    let repo = belay.scratch.path("shop.git");
    let project = json!({ "name": "shop", "repo": repo, "setup": setup, "warm": 1 });
    belay.post("/projects", project).await;
    model.script(
        "",
        [Step::say("Working.")
            .delayed_until(&ResponseGate::new())
            .forever()],
    );

    let (mut by_hand, mut same_tip, mut moved_tip) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..WARM_UP + 2 * options.scaled(5) {
        belay.wait_for_warm_folders("shop", 1).await;
        let has_moved = round % 2 == 1;
        if has_moved {
            belay.scratch.bash(&format!(
                "cd shop; echo {round} >> src/package1/file1.js; git -c gc.auto=0 commit -qam Edit; git push -q ../shop.git trunk"
            ));
        }
        let baseline = start_by_hand(&belay, &model, &runtime, round).await;
        let assigned = assign(&belay, &model, round).await;
        if round >= WARM_UP {
            by_hand.push(millis(baseline));
            let times = if has_moved {
                &mut moved_tip
            } else {
                &mut same_tip
            };
            times.push(millis(assigned));
        }
    }
    let baseline = percentile(&by_hand, 50);
    print_result(
        "start by hand to the first model request, p50",
        baseline,
        "ms",
    );
    for (label, times) in [("", same_tip), (" after a push", moved_tip)] {
        let assigned = percentile(&times, 50);
        print_result(
            &format!("assign to the first model request{label}, p50"),
            assigned,
            "ms",
        );
        print_with_target(
            "relative to by hand",
            assigned / baseline,
            "times",
            Target::Under(1.25),
        );
    }

    belay.patch("/projects/shop", json!({ "warm": 0 })).await;
    belay
        .wait_until("/projects/shop", |project| {
            project["warm_folders"].is_null()
        })
        .await;
    let cold = assign(&belay, &model, usize::MAX).await;
    print_result(
        "assign to the first model request with no warm folder",
        millis(cold),
        "ms",
    );
}

async fn start_by_hand(belay: &Belay, model: &Model, runtime: &Value, round: usize) -> Duration {
    let prompt = format!("By hand, round {round}.");
    let mut command = belay.scratch.program(Cli::Claude.program());
    for (name, value) in runtime["env"].as_object().unwrap() {
        command.env(name, text(value));
    }
    command
        .args(["-p", &prompt])
        .current_dir(belay.scratch.path("by-hand"))
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    let started = Instant::now();
    let mut child = command.spawn().unwrap();
    model.request_with(&prompt).await;
    let time = started.elapsed();
    child.kill().unwrap();
    child.wait().unwrap();
    time
}

async fn assign(belay: &Belay, model: &Model, round: usize) -> Duration {
    let client = Client::from_api(belay);
    let title = format!("Assigned, round {round}.");
    let task = client
        .post("/tasks", json!({ "title": title, "project": "shop" }))
        .await;
    let task = format!("/tasks/{}", text(&task["key"]));
    let started = Instant::now();
    client
        .post(&format!("{task}/assign"), json!({ "assignee": "coder" }))
        .await;
    model.request_with(&title).await;
    let time = started.elapsed();
    belay.post(&format!("{task}/cancel"), json!({})).await;
    time
}
