//! One server for a large team: 1,000 workers over TLS, 10,000 agents of which 9,000 are in a run,
//! and 200 event streams.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::Options;
use crate::client::{CONNECTIONS, Client, wait_for_count};
use crate::fake_worker::{FakeWorker, QUICK_AGENT_PREFIX, WorkerEvent};
use crate::report::{Target, millis, percentile, print_result, print_with_target};
use crate::support::*;

const BUSY_PER_WORKER: usize = 9;
const TASK_INTERVAL: Duration = Duration::from_millis(50);

pub async fn fleet(options: &Options) {
    let belay = Belay::start().await;
    let workers = options.scaled(1000);
    let watchers = options.scaled(200);
    let client = Arc::new(Client::from_api(&belay));
    let mut tasks = JoinSet::new();
    let (event_sender, mut worker_events) = mpsc::unbounded_channel();
    let url = belay.url.replace("http:", "https:");
    let tokens = client
        .post_all("/join-tokens", vec![json!({}); workers])
        .await;
    let join = |(n, join_token): (usize, &Value)| {
        FakeWorker::join(
            &url,
            text(&join_token["token"]),
            format!("w-{n}"),
            event_sender.clone(),
        )
    };
    let mut joined = stream::iter(tokens.iter().enumerate())
        .map(join)
        .buffered(CONNECTIONS);
    while let Some(fake_worker) = joined.next().await {
        tasks.spawn(fake_worker.serve());
    }
    wait_for_welcomes(&mut worker_events, workers).await;

    let busy =
        Vec::from_iter((0..workers * BUSY_PER_WORKER).map(|n| (format!("busy-{n}"), n % workers)));
    let quick = Vec::from_iter((0..workers).map(|n| (format!("{QUICK_AGENT_PREFIX}{n}"), n)));
    let agent = |(name, n): &(String, usize)| json!({ "name": name, "worker": format!("w-{n}"), "runtime": "job" });
    client
        .post_all("/agents", busy.iter().chain(&quick).map(agent))
        .await;
    client
        .post_all(
            "/tasks",
            busy.iter()
                .map(|(name, _)| json!({ "title": "Long work", "assignee": name })),
        )
        .await;
    wait_for_count(&belay, "SELECT count(*) FROM activity", busy.len()).await;
    wait_for_count(
        &belay,
        "SELECT min(position) >= (SELECT max(id) FROM events) FROM cursors",
        1,
    )
    .await;

    let opened = Arc::new(Semaphore::new(0));
    let wait_for_watchers = async || {
        with_timeout("the event streams", opened.acquire_many(watchers as u32))
            .await
            .unwrap()
            .forget()
    };
    for _ in 0..watchers {
        tasks.spawn(watch(client.clone(), opened.clone()));
    }
    wait_for_watchers().await;

    let mut ticker = tokio::time::interval(TASK_INTERVAL);
    let mut times = Vec::new();
    for (name, _) in quick.iter().cycle().take(options.scaled(400)) {
        ticker.tick().await;
        let sent = Instant::now();
        client
            .post("/tasks", json!({ "title": "Quick work", "assignee": name }))
            .await;
        loop {
            if let Some(WorkerEvent::Launched { agent, at, .. }) =
                with_timeout("a launch", worker_events.recv()).await
                && agent == *name
            {
                break times.push(millis(at - sent));
            }
        }
    }
    print_result(
        "a new task to its worker, p50",
        percentile(&times, 50),
        "ms",
    );
    print_with_target("p99", percentile(&times, 99), "ms", Target::Under(50.0));
    let peak = || memory_kib(belay.server.pid(), "VmHWM") as f64 / 1024.0;
    let first_peak = peak();

    let killed = Instant::now();
    belay.restart().await;
    wait_for_welcomes(&mut worker_events, workers).await;
    wait_for_watchers().await;
    print_with_target(
        "from SIGKILL until all are back",
        killed.elapsed().as_secs_f64(),
        "s",
        Target::Under(15.0),
    );
    print_with_target(
        "the server's peak RSS",
        peak().max(first_peak),
        "MiB",
        Target::Under(500.0),
    );
    let surviving_runs_sql = "SELECT count(*) FROM runs r JOIN agents a ON a.id = r.agent WHERE a.name LIKE 'busy-%' AND state = 'working'";
    assert_eq!(
        belay
            .database()
            .query_row(surviving_runs_sql, [], |row| row.get::<_, u32>(0))
            .unwrap() as usize,
        busy.len()
    );
}

async fn wait_for_welcomes(
    worker_events: &mut mpsc::UnboundedReceiver<WorkerEvent>,
    workers: usize,
) {
    let mut welcomed = 0;
    while welcomed < workers {
        welcomed += usize::from(matches!(
            with_timeout("a welcome", worker_events.recv()).await,
            Some(WorkerEvent::Welcomed)
        ));
    }
}

/// Reads every event, and opens the stream again a second after it breaks.
async fn watch(client: Arc<Client>, opened: Arc<Semaphore>) {
    loop {
        if let Ok(mut events) = client
            .request("GET", "/events")
            .send()
            .await
            .and_then(|response| response.error_for_status())
        {
            opened.add_permits(1);
            while let Ok(Some(_)) = events.chunk().await {}
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
