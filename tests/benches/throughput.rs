//! How much the one writer takes.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use crate::Run;
use crate::client::{Client, all_reach, busy_agents, until_count};
use crate::peers::Peers;
use crate::report::{Target, judge, millis, percentile, show};
use crate::support::*;

pub async fn create(run: &Run, peers: &Peers) {
    let belay = Belay::start().await;
    let rate = Client::of(&belay)
        .creation_rate("/tasks", json!({}), run.seconds(10))
        .await;
    judge(
        "tasks created, 32 connections",
        rate,
        "a second",
        Target::AtLeast(5000.0),
    );
    let stopped = Instant::now();
    until_count(
        &belay,
        "SELECT min(position) >= (SELECT max(id) FROM events) FROM cursors",
        1,
    )
    .await;
    show(
        "the search index has caught up after",
        stopped.elapsed().as_secs_f64(),
        "s",
    );
    if let Some(theirs) = peers.paperclip_create {
        show("Paperclip", theirs, "a second");
        judge(
            "Belay's rate over Paperclip's",
            rate / theirs,
            "times",
            Target::AtLeast(100.0),
        );
    }
}

pub async fn output(run: &Run) {
    const AGENTS: usize = 50;
    let (belay, lines) = (Belay::start().await, run.size(20_000));
    let line = "test %07g of the suite that checks how sessions are renewed ... ok, in 12 ms";
    busy_agents(
        &belay,
        AGENTS,
        &format!("gate ready; seq -f '{line}' {lines}"),
    )
    .await;
    all_reach(&belay.gate("ready"), AGENTS).await;

    let (client, mut writes) = (Client::of(&belay), Vec::new());
    let started = Instant::now();
    belay.gate("ready").open_for(AGENTS);
    tokio::select! {
        () = until_count(&belay, "SELECT count(*) FROM runs WHERE state = 'ended'", AGENTS) => {}
        never = keep_writing(&client, &mut writes) => match never {},
    }
    let rate = (AGENTS * lines) as f64 / started.elapsed().as_secs_f64();
    let stored: u32 = belay
        .database()
        .query_row("SELECT count(*) FROM activity", [], |row| row.get(0))
        .unwrap();
    assert_eq!(stored as usize, AGENTS * lines);
    judge(
        "lines of 50 agents, stored",
        rate,
        "a second",
        Target::AtLeast(50_000.0),
    );
    show("an API write meanwhile, p50", percentile(&writes, 50), "ms");
    judge(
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
