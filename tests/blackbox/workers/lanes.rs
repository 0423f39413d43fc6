//! Several agents on one worker: stopping them, isolating them, and sharing slots.

use std::net::TcpListener;

use crate::support::*;

/// Holds one of `$1` locks while the script or any descendant is alive. If none is free, it writes
/// to `overflow`.
const TAKE_A_SLOT: &str = r#"
    take_a_slot() {
        for slot in $(seq "$1"); do
            exec 7>> "$SCRATCH/slot-$slot"
            perl -e 'open S, ">&=7"; exit !flock S, 6' && return
        done
        echo "$0" >> "$SCRATCH/overflow"
    }
"#;

/// A runtime that is probed as an agent CLI is.
fn probed_runtime(belay: &Belay, name: &str, script: &str) -> Value {
    json!({ "kind": "claude", "command": [belay.scratch.script(name, script)] })
}

/// The processes other than the worker and its supervisors.
fn programs(worker: &Worker) -> Vec<Process> {
    worker
        .processes()
        .into_iter()
        .filter(|process| !process.is_supervisor() && process.pid != worker.pid())
        .collect()
}

async fn create_agent(belay: &Belay, name: &str, runtime: &str) {
    belay
        .post(
            "/agents",
            json!({ "name": name, "worker": "w", "runtime": runtime }),
        )
        .await;
}

#[tokio::test]
async fn canceling_a_task_leaves_no_descendant_and_no_valid_token() {
    let belay = Belay::start().await;
    let script = r#"
        (setsid perl -MIO::Socket::INET -e '
            $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ENV{PORT}", Listen => 1, ReuseAddr => 1) or die;
            $| = 1; print "listening\n"; sleep 600' &)
        gate token "$BELAY_TOKEN"
    "#;
    for sweep in ["subreaper", "portable"] {
        let port = Port::reserve();
        let builder = belay
            .worker(sweep)
            .script("job", script)
            .env("BELAY_SWEEP", sweep);
        let worker = builder
            .env("PORT", &port.number.to_string())
            .set("pass_env", ["PORT"])
            .start()
            .await;
        let agent = format!("{sweep}-agent");
        belay.create_agent(&agent, sweep, "job").await;
        let task = belay.create_task("Serve", &agent).await;
        let as_run = belay.with_token(&belay.gate("token").reached().await);
        belay.wait_for_output(&task, "listening").await;
        as_run.get("/my-work").await;
        assert!(TcpListener::bind(port.address()).is_err());

        belay
            .post(&format!("/tasks/{task}/cancel"), json!({}))
            .await;
        assert_eq!(
            as_run.call("GET", "/my-work", Value::Null).await.status,
            401
        );
        belay
            .wait_until(&format!("/agents/{agent}"), |agent| {
                agent["availability"] == "available"
            })
            .await;
        assert!(
            programs(&worker).is_empty(),
            "{sweep}: {:?}",
            programs(&worker)
        );
        TcpListener::bind(port.address()).unwrap();
    }
}

#[tokio::test]
async fn a_stopped_agent_has_no_process_and_its_work_resumes_when_it_starts() {
    let belay = Belay::start().await;
    let worker = belay
        .scripted_agent("coder", "echo working; gate midway")
        .await;
    let task = belay.create_task("Pause me", "coder").await;
    belay.gate("midway").reached().await;

    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;
    eventually("only the worker to be left", || {
        worker.processes().len() == 1
    })
    .await;
    assert_eq!(belay.output(&task).await, ["working"]);

    belay.post("/agents/coder/start", json!({})).await;
    belay.gate("midway").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    assert_eq!(belay.output(&task).await, ["working", "working"]);
}

#[tokio::test]
async fn a_task_canceled_while_its_worker_is_offline_is_stopped_when_the_worker_returns() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "gate midway").await;
    let task = belay.create_task("Never mind", "coder").await;
    let program = belay.gate("midway").reached_pid().await;
    worker.kill();
    belay
        .post(&format!("/tasks/{task}/cancel"), json!({}))
        .await;
    worker.restart().await;
    belay
        .wait_until("/agents/coder", |agent| {
            agent["availability"] == "available"
        })
        .await;
    assert!(!is_alive(program));
}

#[tokio::test]
async fn agents_that_hang_or_keep_failing_block_no_other_agent() {
    let belay = Belay::start().await;
    let vanishing = belay.scratch.script("vanishing", "true");
    let builder = belay
        .worker("w")
        .script("job", "echo done")
        .runtime("hanging", probed_runtime(&belay, "hanging", "gate probed"));
    let worker = builder
        .runtime(
            "vanishing",
            json!({ "kind": "command", "command": [vanishing] }),
        )
        .start()
        .await;

    belay.create_agent("frozen", "w", "job").await;
    let frozen = worker.supervisors()[0].pid;
    signal(frozen, Signal::SIGSTOP);
    let stuck_task = belay.create_task("Stuck in its launch", "frozen").await;
    create_agent(&belay, "hanging", "hanging").await;
    let probe = belay.gate("probed").reached_pid().await;
    belay.create_agent("failing", "w", "vanishing").await;
    std::fs::remove_file(&vanishing).unwrap();
    belay.create_task("Cannot start", "failing").await;

    belay.create_agent("healthy", "w", "job").await;
    for _ in 0..2 {
        let task = belay.create_task("Carry on", "healthy").await;
        belay.wait_for_task_state(&task, "completed").await;
        worker.restart().await;
    }

    assert_eq!(belay.get("/agents/hanging").await["lifecycle"], "starting");
    belay.post("/agents/hanging/stop", json!({})).await;
    belay.wait_for_agent_state("hanging", "stopped").await;
    assert!(!is_alive(probe));
    signal(frozen, Signal::SIGCONT);
    assert_eq!(
        belay.wait_for_task_state(&stuck_task, "completed").await["attempts"],
        1
    );
    assert_eq!(belay.output(&stuck_task).await, ["done"]);
}

#[tokio::test]
async fn an_agent_whose_cli_does_not_start_fails_with_the_cause() {
    let belay = Belay::start().await;
    let broken = probed_runtime(&belay, "broken", "echo 'libfoo is missing' >&2; exit 127");
    let worker = belay.worker("w").runtime("broken", broken).start().await;
    create_agent(&belay, "coder", "broken").await;
    let failure = text(&belay.wait_for_agent_state("coder", "failed").await["failure"]);
    assert!(failure.contains("libfoo is missing"), "{failure}");
    eventually("its supervisor to exit", || worker.supervisors().is_empty()).await;
}

#[tokio::test]
async fn an_agent_starts_although_every_slot_is_busy() {
    let belay = Belay::start().await;
    let cli = probed_runtime(&belay, "cli", r#"echo probed > "$SCRATCH/overflow""#);
    belay
        .worker("w")
        .set("slots", 1)
        .script("job", "gate busy")
        .runtime("cli", cli)
        .start()
        .await;
    belay.create_agent("busy", "w", "job").await;
    belay.create_task("Take the slot", "busy").await;
    belay.gate("busy").reached().await;

    belay.create_agent("newcomer", "w", "cli").await;
    assert_eq!(belay.scratch.read("overflow"), "");
}

#[tokio::test]
async fn a_mixed_load_never_exceeds_the_slots_and_leaves_no_process() {
    let belay = Belay::start().await;
    let job = format!(
        "{TAKE_A_SLOT} take_a_slot 3; setsid sleep 600 & grep -q Endless && sleep 600; echo done"
    );
    let cli = probed_runtime(
        &belay,
        "cli",
        &format!(r#"{TAKE_A_SLOT} take_a_slot 3; echo >> "$SCRATCH/probes"; exit 1"#),
    );
    let worker = belay
        .worker("w")
        .set("slots", 3)
        .script("job", &job)
        .runtime("cli", cli)
        .start()
        .await;
    let agents = ["a", "b", "c", "d", "e"];
    for agent in agents {
        belay.create_agent(agent, "w", "job").await;
    }

    let mut finishing = Vec::new();
    let mut endless = None;
    for round in 0..40 {
        let agent = |offset: usize| agents[(round + offset) % agents.len()];
        let task = belay.create_task("Quick", agent(0)).await;
        belay
            .post(
                &format!("/tasks/{task}/messages"),
                json!({ "body": "One more thing" }),
            )
            .await;
        create_agent(&belay, &format!("probed-{round}"), "cli").await;
        if let Some(earlier) = endless.replace(belay.create_task("Endless", agent(2)).await) {
            belay
                .post(&format!("/tasks/{earlier}/cancel"), json!({}))
                .await;
        }
        finishing.push(task);
        if round % 4 == 3 {
            belay
                .wait_for_task_state(&finishing[round - 1], "completed")
                .await;
        }
    }
    belay
        .post(&format!("/tasks/{}/cancel", endless.unwrap()), json!({}))
        .await;

    for task in finishing {
        belay.wait_for_task_state(&task, "completed").await;
    }
    let settled = |agent: &Value| {
        agent["lifecycle"] != "starting" && agent["availability"] != "busy" && agent["queued"] == 0
    };
    belay
        .wait_until("/agents", |page| {
            page["items"].as_array().unwrap().iter().all(settled)
        })
        .await;
    eventually("every program to be gone", || programs(&worker).is_empty()).await;
    assert_ne!(belay.scratch.read("probes"), "");
    assert_eq!(belay.scratch.read("overflow"), "");
}
