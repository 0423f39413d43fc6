//! How quickly work reaches an agent, and its output reaches a client.

use std::time::Duration;

use crate::Options;
use crate::client::Client;
use crate::peers::Peers;
use crate::report::{
    Target, parse_timestamp, percentile, print_result, print_with_target, wall_clock,
};
use crate::support::*;

const WARM_UP: usize = 10;

pub async fn dispatch(options: &Options, peers: &Peers) {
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

    let client = Client::from_api(&belay);
    let mut started = Vec::new();
    let mut prompt_read = Vec::new();
    for _ in 0..WARM_UP + options.scaled(500) {
        let task = format!(
            "/tasks/{}",
            text(&client.post("/tasks", json!({ "title": "Work" })).await["key"])
        );
        let sent = wall_clock();
        client
            .post(&format!("{task}/assign"), json!({ "assignee": "coder" }))
            .await;
        let timestamps = began.reached().await;
        let (first, second) = timestamps.split_once(' ').unwrap();
        started.push(parse_timestamp(first) - sent);
        prompt_read.push(parse_timestamp(second) - sent);
        while client.get(&task).await["state"] != "completed" {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
    let p50 = percentile(&started[WARM_UP..], 50);
    let p99 = percentile(&started[WARM_UP..], 99);
    print_result("assign to the first instruction, p50", p50, "ms");
    print_result("p99", p99, "ms");
    print_result(
        "assign to having read the prompt, p50",
        percentile(&prompt_read[WARM_UP..], 50),
        "ms",
    );
    print_with_target("p99 over p50", p99 / p50, "times", Target::Under(5.0));
    for (peer, peer_result, target) in [
        ("Paperclip", peers.paperclip_dispatch, 100.0),
        ("Temporal", peers.temporal, 4.0),
    ] {
        if let Some(peer_result) = peer_result {
            print_result(&format!("{peer}, p50"), peer_result, "ms");
            print_with_target(
                &format!("{peer}'s p50 over Belay's"),
                peer_result / p50,
                "times",
                Target::AtLeast(target),
            );
        }
    }
}

pub async fn line(options: &Options) {
    let belay = Belay::start().await;
    let script = r#"while read -r _; do echo "$EPOCHREALTIME"; done <>"$SCRATCH/gates/next.open""#;
    let next = belay.gate("next");
    belay.scripted_agent("coder", script).await;
    belay.create_task("Tick", "coder").await;

    let mut events = belay.events().await;
    let mut times = Vec::new();
    for _ in 0..WARM_UP + options.scaled(500) {
        next.open();
        let event = events.next_of("agent.step_changed").await;
        times.push(wall_clock() - parse_timestamp(&text(&event["step"]["text"])));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    print_with_target(
        "a printed line to an SSE client, p50",
        percentile(&times[WARM_UP..], 50),
        "ms",
        Target::Under(10.0),
    );
    print_result("p99", percentile(&times[WARM_UP..], 99), "ms");
}
