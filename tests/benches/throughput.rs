//! The throughput of the database writer.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use crate::Options;
use crate::client::{Client, start_busy_agents, wait_for_arrivals, wait_for_count};
use crate::peers::Peers;
use crate::report::{Target, millis, percentile, print_result, print_with_target};
use crate::support::*;

pub async fn create(options: &Options, peers: &Peers) {
    let belay = Belay::start().await;
    let rate = Client::from_api(&belay)
        .creation_rate("/tasks", json!({}), options.seconds(10))
        .await;
    print_with_target(
        "tasks created, 32 connections",
        rate,
        "a second",
        Target::AtLeast(5000.0),
    );
    let stopped = Instant::now();
    wait_for_count(
        &belay,
        "SELECT min(position) >= (SELECT max(id) FROM events) FROM cursors",
        1,
    )
    .await;
    print_result(
        "the search index has caught up after",
        stopped.elapsed().as_secs_f64(),
        "s",
    );
    if let Some(peer_result) = peers.paperclip_create {
        print_result("Paperclip", peer_result, "a second");
        print_with_target(
            "Belay's rate over Paperclip's",
            rate / peer_result,
            "times",
            Target::AtLeast(100.0),
        );
    }
}

pub async fn output(options: &Options) {
    const AGENTS: usize = 50;
    let belay = Belay::start().await;
    let lines = options.scaled(20_000);
    let line = "test %07g of the suite that checks how sessions are renewed ... ok, in 12 ms";
    start_busy_agents(
        &belay,
        AGENTS,
        &format!("gate ready; seq -f '{line}' {lines}"),
    )
    .await;
    wait_for_arrivals(&belay.gate("ready"), AGENTS).await;

    let client = Client::from_api(&belay);
    let mut writes = Vec::new();
    let started = Instant::now();
    belay.gate("ready").open_for(AGENTS);
    tokio::select! {
        () = wait_for_count(&belay, "SELECT count(*) FROM runs WHERE state = 'ended'", AGENTS) => {}
        never = keep_writing(&client, &mut writes) => match never {},
    }
    let rate = (AGENTS * lines) as f64 / started.elapsed().as_secs_f64();
    let stored: u32 = belay
        .database()
        .query_row("SELECT count(*) FROM activity", [], |row| row.get(0))
        .unwrap();
    assert_eq!(stored as usize, AGENTS * lines);
    print_with_target(
        "lines of 50 agents, stored",
        rate,
        "a second",
        Target::AtLeast(50_000.0),
    );
    print_result("an API write meanwhile, p50", percentile(&writes, 50), "ms");
    print_with_target(
        &format!("p99, of {}", writes.len()),
        percentile(&writes, 99),
        "ms",
        Target::Under(25.0),
    );
}

async fn keep_writing(client: &Client, times: &mut Vec<f64>) -> Infallible {
    loop {
        let sent = Instant::now();
        client.post("/tasks", json!({ "title": "Meanwhile" })).await;
        times.push(millis(sent.elapsed()));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
