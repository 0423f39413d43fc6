//! How soon work reaches an agent, and its output a person.

use std::time::Duration;

use crate::Run;
use crate::client::Client;
use crate::peers::Peers;
use crate::report::{Target, judge, percentile, show, stamp, wall_clock};
use crate::support::*;

const WARM_UP: usize = 10;

pub async fn dispatch(run: &Run, peers: &Peers) {
    let belay = Belay::start().await;
    let began = belay.gate("began");
    let script = r#"first=$EPOCHREALTIME; read -r _; echo "$first $EPOCHREALTIME" >"$0""#;
    let command = json!([
        "bash",
        "-c",
        script,
        belay.scratch.path("gates/began.reached")
    ]);
    belay
        .worker("bench")
        .runtime("job", json!({ "kind": "command", "command": command }))
        .start()
        .await;
    belay.create_agent("coder", "bench", "job").await;

    let (client, mut started, mut briefed) = (Client::of(&belay), Vec::new(), Vec::new());
    for _ in 0..WARM_UP + run.size(500) {
        let task = format!(
            "/tasks/{}",
            text(&client.post("/tasks", json!({ "title": "Work" })).await["key"])
        );
        let sent = wall_clock();
        client
            .post(&format!("{task}/assign"), json!({ "assignee": "coder" }))
            .await;
        let stamps = began.reached().await;
        let (first, second) = stamps.split_once(' ').unwrap();
        started.push(stamp(first) - sent);
        briefed.push(stamp(second) - sent);
        while client.get(&task).await["state"] != "completed" {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
    let (p50, p99) = (
        percentile(&started[WARM_UP..], 50),
        percentile(&started[WARM_UP..], 99),
    );
    show("assign to the first instruction, p50", p50, "ms");
    show("p99", p99, "ms");
    show(
        "assign to having read the prompt, p50",
        percentile(&briefed[WARM_UP..], 50),
        "ms",
    );
    judge("p99 over p50", p99 / p50, "times", Target::Under(5.0));
    for (peer, theirs, target) in [
        ("Paperclip", peers.paperclip_dispatch, 100.0),
        ("Temporal", peers.temporal, 4.0),
    ] {
        if let Some(theirs) = theirs {
            show(&format!("{peer}, p50"), theirs, "ms");
            judge(
                &format!("{peer}'s p50 over Belay's"),
                theirs / p50,
                "times",
                Target::AtLeast(target),
            );
        }
    }
}

pub async fn line(run: &Run) {
    let belay = Belay::start().await;
    let script = r#"while read -r _; do echo "$EPOCHREALTIME"; done <>"$SCRATCH/gates/next.open""#;
    let next = belay.gate("next");
    belay.scripted_agent("coder", script).await;
    belay.create_task("Tick", "coder").await;

    let (mut events, mut times) = (belay.events().await, Vec::new());
    for _ in 0..WARM_UP + run.size(500) {
        next.open();
        let event = events.next_of("agent.step_changed").await;
        times.push(wall_clock() - stamp(&text(&event["step"]["text"])));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    judge(
        "a printed line to an SSE client, p50",
        percentile(&times[WARM_UP..], 50),
        "ms",
        Target::Under(10.0),
    );
    show("p99", percentile(&times[WARM_UP..], 99), "ms");
}
