//! How long 100 ready tasks take to land, in batches and one at a time.

use std::time::{Duration, Instant};

use crate::Options;
use crate::client::Client;
use crate::report::{Target, print_result, print_with_target};
use crate::support::*;

const TASKS: usize = 100;
const WORKERS: usize = 2;
const SLOTS_PER_WORKER: usize = 4;
/// Where the tasks that fail are, in percent of the queue.
const FAILING_POSITIONS: [usize; 3] = [23, 58, 81];
const FLAKY_PERCENT: usize = 5;

/// The check time in which the results are given.
const CHECK_SECONDS: f64 = 10.0;
/// One at a time, the checks do not overlap. So the baseline sleeps only this long, and the rest of
/// each check time is added to its result.
const BASELINE_SLEEP_SECONDS: f64 = 0.1;

const AGENT: &str = r#"
    case "$(cat)" in *": Break"*) kind=broken ;; *) kind=good ;; esac
    echo "$BELAY_TASK" > "$kind-$BELAY_TASK.txt"
"#;

#[derive(Clone, Copy, PartialEq)]
enum Faults {
    None,
    FailingAndFlaky,
}

struct Outcome {
    seconds: f64,
    checks: usize,
    flaky_checks: usize,
    good_sent_back: usize,
    broken_sent_back: usize,
}

pub async fn merge_queue(options: &Options) {
    let count = options.scaled(TASKS).max(2 * FAILING_POSITIONS.len());
    let check_seconds = CHECK_SECONDS / f64::from(options.shrink);
    for (faults, label, target) in [
        (Faults::None, "all good", 3.0),
        (
            Faults::FailingAndFlaky,
            "3 that fail, and a flaky check",
            15.0,
        ),
    ] {
        println!("  {count} tasks, {label}, with a check of {check_seconds} s");
        let baseline = land(count, faults, false, BASELINE_SLEEP_SECONDS).await;
        let unslept = baseline.checks as f64 * (check_seconds - BASELINE_SLEEP_SECONDS);
        let check_times = (baseline.seconds + unslept) / check_seconds;
        print_result("one at a time", check_times, "check times");
        print_counts(&baseline);

        let batched = land(count, faults, true, check_seconds).await;
        let check_times = batched.seconds / check_seconds;
        print_with_target(
            "in batches",
            check_times,
            "check times",
            Target::Under(target),
        );
        print_counts(&batched);
        let wrongly = batched.good_sent_back as f64;
        print_with_target("good tasks sent back", wrongly, "", Target::Under(1.0));
    }
}

fn print_counts(outcome: &Outcome) {
    println!(
        "    {:.1} s, {} checks, {} failed by chance; {} broken and {} good tasks went back",
        outcome.seconds,
        outcome.checks,
        outcome.flaky_checks,
        outcome.broken_sent_back,
        outcome.good_sent_back
    );
}

/// Times a full queue from the end of a pause until it is empty, and verifies what has landed.
async fn land(count: usize, faults: Faults, batching: bool, sleep_seconds: f64) -> Outcome {
    let belay = Belay::start().await;
    let _workers = start_workers(&belay).await;
    belay.scratch.bash("git init -q -b trunk shop; cd shop; touch a; git add .; git commit -qm First; git clone -q --bare . ../shop.git");
    let repo = format!("file://{}", belay.scratch.path("shop.git").display());
    let project = json!({ "name": "shop", "repo": repo, "merge_strategy": "squash", "merge_batching": batching });
    belay.post("/projects", project).await;

    let client = Client::from_api(&belay);
    let is_broken = |index: usize| {
        faults == Faults::FailingAndFlaky
            && FAILING_POSITIONS
                .map(|percent| percent * count / 100)
                .contains(&index)
    };
    let mut keys = Vec::new();
    for index in 0..count {
        let title = if is_broken(index) { "Break" } else { "Work" };
        let agent = format!("agent-{}", index % (WORKERS * SLOTS_PER_WORKER));
        let task =
            json!({ "title": title, "project": "shop", "assignee": agent, "max_attempts": 1 });
        keys.push(text(&client.post("/tasks", task).await["key"]));
    }
    for key in &keys {
        belay.wait_for_task_state(key, "completed").await;
    }

    // The check comes only now, so that it first runs in the queue.
    let check = check_command(&belay, faults, sleep_seconds);
    belay
        .patch("/projects/shop", json!({ "check": check }))
        .await;
    belay.post("/pause", json!({})).await;
    for key in &keys {
        client.post(&format!("/tasks/{key}/merge"), json!({})).await;
    }
    let started = Instant::now();
    client.post("/resume", json!({})).await;
    while client.get("/projects/shop/merge-queue").await["length"] != 0 {
        assert!(
            started.elapsed() < 5 * WAIT_TIMEOUT,
            "the queue has stalled"
        );
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let seconds = started.elapsed().as_secs_f64();

    let log = belay.scratch.read("checks.log");
    let mut outcome = Outcome {
        seconds,
        checks: log.lines().filter(|line| *line == "started").count(),
        flaky_checks: log.lines().filter(|line| *line == "flaky").count(),
        good_sent_back: 0,
        broken_sent_back: 0,
    };
    let files = belay
        .scratch
        .bash("git -C shop.git ls-tree --name-only trunk");
    assert_not_contains(&files, "broken");
    for (index, key) in keys.iter().enumerate() {
        let is_merged = client.get(&format!("/tasks/{key}")).await["landing"] == "merged";
        assert_eq!(is_merged, files.contains(&format!("-{key}.txt")), "{key}");
        match (is_merged, is_broken(index)) {
            (true, _) => {}
            (false, true) => outcome.broken_sent_back += 1,
            (false, false) => outcome.good_sent_back += 1,
        }
    }
    outcome
}

async fn start_workers(belay: &Belay) -> Vec<Worker> {
    let mut workers = Vec::new();
    for index in 0..WORKERS {
        let builder = belay.worker(&format!("bench-{index}"));
        let builder = builder.set("slots", SLOTS_PER_WORKER).script("job", AGENT);
        workers.push(builder.start().await);
    }
    for index in 0..WORKERS * SLOTS_PER_WORKER {
        let worker = &workers[index % WORKERS].name;
        belay
            .create_agent(&format!("agent-{index}"), worker, "job")
            .await;
    }
    workers
}

/// Each run of the check fails by chance on its own, as a real flaky test does.
fn check_command(belay: &Belay, faults: Faults, sleep_seconds: f64) -> String {
    let log = belay.scratch.path("checks.log");
    let log = log.display();
    let percent = match faults {
        Faults::None => 0,
        Faults::FailingAndFlaky => FLAKY_PERCENT,
    };
    format!(
        "echo started >> {log}; sleep {sleep_seconds}
         if ls | grep broken; then exit 1; fi
         if [ $((RANDOM % 100)) -lt {percent} ]; then echo flaky >> {log}; exit 1; fi"
    )
}
