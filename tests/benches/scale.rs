//! Startup and read times for a database with a long history, compared with one a tenth of its
//! size.

use std::time::{Duration, Instant};

use crate::client::{Client, wait_for_count};
use crate::report::{Target, millis, percentile, print_result, print_with_target};
use crate::support::*;
use crate::{Options, history};

/// Only the very oldest task is urgent and has the label `rare`, and none is blocked or running.
const LISTS: &[&str] = &[
    "/tasks",
    "/tasks?order=asc",
    "/tasks?state=open",
    "/tasks?state=open&state=running&state=blocked",
    "/tasks?state=running&state=blocked",
    "/tasks?project=project-1",
    "/tasks?project=project-1&state=blocked",
    "/tasks?project=empty&state=verified",
    "/tasks?assignee=agent-1",
    "/tasks?assignee=agent-1&state=running",
    "/tasks?assignee=owner&state=verified",
    "/tasks?creator=agent-1",
    "/tasks?priority=high",
    "/tasks?priority=urgent",
    "/tasks?label=bug",
    "/tasks?label=rare",
    "/tasks?label=bug&state=running",
    "/tasks?label=bug&creator=agent-1",
    "/tasks?assignee=agent-1&project=empty",
    "/tasks?label=bug&assignee=agent-1&project=project-2",
    "/tasks?following=true",
    "/tasks?since=12h",
    "/report?since=12h",
    "/tasks/T50",
    "/tasks/T50/activity",
    "/agents",
    "/agents/agent-1/activity",
    "/agents/agent-1/work",
    "/projects",
    "/workers",
    "/issues",
    "/attention",
    "/channels",
    "/conversations",
    "/conversations/T50/messages",
    "/audit",
    "/audit?type=workforce",
    "/audit?type=pm",
    "/audit?actor=agent-0",
    "/audit?worker=agent-0-worker",
    "/audit?since=2999-01-01T00:00:00Z",
    "/audit?until=2000-01-01T00:00:00Z",
];

/// Requested by a new member, who follows nothing and belongs to none of the private projects that
/// hold the history.
const NEW_MEMBER_LISTS: &[&str] = &[
    "/tasks",
    "/tasks?state=verified",
    "/tasks?following=true",
    "/report?since=12h",
    "/conversations",
    "/audit",
    "/agents/agent-1/activity",
    "/search?q=fix",
];

/// The worst case for the owner and for the new member: every row of the index fails a further
/// condition.
const WORST_CASES: [&str; 2] = ["/tasks?following=false", "/audit?type=pm"];

/// Words that occur in every title, in one of 1,000 titles, in pairs, in one of 10,000 texts, and
/// nowhere, and word prefixes.
const SEARCHES: &[&str] = &[
    "fix",
    "module77",
    "module77 service3",
    "error123",
    "absent",
    "module7 serv",
    "clien",
    "mod",
    "error",
    "absent mod",
    "fix&project=empty",
    "fix&kind=issue",
];

pub async fn scale(options: &Options) {
    let tasks = options.scaled(1_000_000);
    let tenth = with_history(tasks / 10).await;
    let full = with_history(tasks).await;
    let size = full.data_dir.join("belay.db").metadata().unwrap().len() as f64 / f64::from(1 << 20);
    print_result(
        &format!(
            "{tasks} tasks and {} activity entries",
            tasks * history::ENTRIES_PER_TASK
        ),
        size,
        "MiB",
    );
    print_with_target(
        "from the start to healthy",
        median_startup_millis(&full).await,
        "ms",
        Target::Under(200.0),
    );
    median_startup_millis(&tenth).await;

    let owners = [Client::from_api(&full), Client::from_api(&tenth)];
    for owner in &owners {
        owner.post("/projects", json!({ "name": "empty" })).await;
    }
    let new_members = [
        Client::from_api(&full.add_member("new").await),
        Client::from_api(&tenth.add_member("new").await),
    ];
    let lists = [
        (&owners, LISTS, ""),
        (&new_members, NEW_MEMBER_LISTS, ", as a new member"),
    ];
    for ((clients, paths, suffix), worst) in lists.into_iter().zip(WORST_CASES) {
        for path in paths.iter().chain([&worst]) {
            let [time, of_tenth] = medians(clients, path).await;
            print_with_target(&format!("{path}{suffix}"), time, "ms", Target::Under(20.0));
            print_with_target(
                "    over its time at a tenth",
                time / of_tenth,
                "times",
                Target::Under(2.0),
            );
        }
    }
    for words in SEARCHES {
        let [time, _] = medians(&owners, &format!("/search?q={words}")).await;
        print_with_target(
            &format!("search for `{words}`"),
            time,
            "ms",
            Target::Under(100.0),
        );
    }
}

/// A stopped server with this many tasks.
async fn with_history(tasks: usize) -> Belay {
    let belay = Belay::start().await;
    let worker = belay
        .scripted_agent(
            "agent-0",
            "echo test sessions::a_token_is_renewed_before_it_expires ... ok",
        )
        .await;
    let client = Client::from_api(&belay);
    let agent =
        |n| json!({ "name": format!("agent-{n}"), "worker": worker.name, "runtime": "agent-0" });
    client.post_all("/agents", (1..19).map(agent)).await;
    client
        .post_all(
            "/projects",
            (1..8).map(|n| json!({ "name": format!("project-{n}"), "private": true })),
        )
        .await;
    client
        .post("/tasks", json!({ "title": "First", "assignee": "agent-0", "priority": "urgent", "labels": ["rare"] }))
        .await;
    belay.wait_for_task_state("T1", "completed").await;
    client.post("/tasks/T1/verify", json!({})).await;
    wait_for_count(
        &belay,
        "SELECT min(position) >= (SELECT max(id) FROM events) FROM cursors",
        1,
    )
    .await;
    worker.kill();
    belay.kill();
    history::add(&belay.database(), 2..tasks + 1);
    belay
}

/// The median of five starts.
async fn median_startup_millis(belay: &Belay) -> f64 {
    let health = Client::new(belay.url.clone(), None);
    let mut starts = Vec::new();
    for _ in 0..5 {
        belay.kill();
        let started = Instant::now();
        belay.server.spawn();
        while !health
            .request("GET", "/healthz")
            .send()
            .await
            .is_ok_and(|reply| reply.status() == 200)
        {
            assert!(
                started.elapsed() < WAIT_TIMEOUT,
                "the server does not start"
            );
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        starts.push(millis(started.elapsed()));
    }
    percentile(&starts, 50)
}

/// The median time of 101 requests from each client, or of as many as fit in two seconds. The
/// clients alternate, so that drift affects both equally.
async fn medians(clients: &[Client; 2], path: &str) -> [f64; 2] {
    let started = Instant::now();
    let mut times = [Vec::new(), Vec::new()];
    while times[0].len() < 101 && started.elapsed() < Duration::from_secs(2) {
        for (client, times) in clients.iter().zip(&mut times) {
            let sent = Instant::now();
            client
                .request("GET", path)
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap()
                .bytes()
                .await
                .unwrap();
            times.push(millis(sent.elapsed()));
        }
    }
    times.map(|times| percentile(&times, 50))
}
