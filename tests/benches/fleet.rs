//! One server for a large team: 1,000 workers over TLS, 10,000 agents of which 9,000 are in a run, and 200 watchers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::Run;
use crate::client::{CONNECTIONS, Client, until_count};
use crate::fake_worker::{FakeWorker, News, QUICK};
use crate::report::{Target, judge, millis, percentile, show};
use crate::support::*;

const BUSY_PER_WORKER: usize = 9;
const TASK_EVERY: Duration = Duration::from_millis(50);

pub async fn fleet(run: &Run) {
    let (belay, workers, watchers) = (Belay::start().await, run.size(1000), run.size(200));
    let (client, mut tasks) = (Arc::new(Client::of(&belay)), JoinSet::new());
    let (tell, mut news) = mpsc::unbounded_channel();
    let url = belay.url.replace("http:", "https:");
    let tokens = client
        .post_all("/join-tokens", vec![json!({}); workers])
        .await;
    let join = |(n, made): (usize, &Value)| {
        FakeWorker::join(&url, text(&made["token"]), format!("w-{n}"), tell.clone())
    };
    let mut joined = stream::iter(tokens.iter().enumerate())
        .map(join)
        .buffered(CONNECTIONS);
    while let Some(fake_worker) = joined.next().await {
        tasks.spawn(fake_worker.serve());
    }
    welcomes(&mut news, workers).await;

    let busy =
        Vec::from_iter((0..workers * BUSY_PER_WORKER).map(|n| (format!("busy-{n}"), n % workers)));
    let quick = Vec::from_iter((0..workers).map(|n| (format!("{QUICK}{n}"), n)));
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
    until_count(&belay, "SELECT count(*) FROM activity", busy.len()).await;
    until_count(
        &belay,
        "SELECT min(position) >= (SELECT max(id) FROM events) FROM cursors",
        1,
    )
    .await;

    let opened = Arc::new(Semaphore::new(0));
    let all_watch = async || {
        with_timeout("the event streams", opened.acquire_many(watchers as u32))
            .await
            .unwrap()
            .forget()
    };
    for _ in 0..watchers {
        tasks.spawn(watch(client.clone(), opened.clone()));
    }
    all_watch().await;

    let (mut pace, mut times) = (tokio::time::interval(TASK_EVERY), Vec::new());
    for (name, _) in quick.iter().cycle().take(run.size(400)) {
        pace.tick().await;
        let sent = Instant::now();
        client
            .post("/tasks", json!({ "title": "Quick work", "assignee": name }))
            .await;
        loop {
            if let Some(News::Launched { agent, at }) = with_timeout("a launch", news.recv()).await
                && agent == *name
            {
                break times.push(millis(at - sent));
            }
        }
    }
    show(
        "a new task to its worker, p50",
        percentile(&times, 50),
        "ms",
    );
    judge("p99", percentile(&times, 99), "ms", Target::Under(50.0));
    let peak = || memory_kib(belay.server.pid(), "VmHWM") as f64 / 1024.0;
    let first_peak = peak();

    let killed = Instant::now();
    belay.restart().await;
    welcomes(&mut news, workers).await;
    all_watch().await;
    judge(
        "from SIGKILL until all are back",
        killed.elapsed().as_secs_f64(),
        "s",
        Target::Under(15.0),
    );
    judge(
        "the server's peak RSS",
        peak().max(first_peak),
        "MiB",
        Target::Under(500.0),
    );
    let kept = "SELECT count(*) FROM runs r JOIN agents a ON a.id = r.agent WHERE a.name LIKE 'busy-%' AND state = 'working'";
    assert_eq!(
        belay
            .database()
            .query_row(kept, [], |row| row.get::<_, u32>(0))
            .unwrap() as usize,
        busy.len()
    );
}

async fn welcomes(news: &mut mpsc::UnboundedReceiver<News>, workers: usize) {
    let mut welcomed = 0;
    while welcomed < workers {
        welcomed += usize::from(matches!(
            with_timeout("a welcome", news.recv()).await,
            Some(News::Welcomed)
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
            .and_then(|it| it.error_for_status())
        {
            opened.add_permits(1);
            while let Ok(Some(_)) = events.chunk().await {}
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
