//! Clients that create tasks, post messages and read the event stream throughout, and record every
//! acknowledgement.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::cluster::Cluster;
use crate::support::*;

const WRITERS: u32 = 4;
/// How often each agent is given a task or a message.
const WORK_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct ClientRecord {
    /// The acknowledged tasks' titles, each with its key.
    pub tasks: Vec<(String, String)>,
    /// The acknowledged messages' bodies, each with its id.
    pub messages: Vec<(String, String)>,
    /// The keys of the tasks whose creation the event stream announced.
    pub announced: Vec<String>,
    /// How often a write had to be sent again, by cause.
    pub retries: BTreeMap<String, usize>,
}

pub struct Clients {
    rng: RefCell<Rng>,
    serial: Cell<u32>,
    /// The event stream's position before the first write.
    start: Option<String>,
    record: RefCell<ClientRecord>,
}

impl Clients {
    pub async fn new(api: &Api, seed: u64) -> Self {
        let start = api.events().await.last_id;
        Self {
            rng: Rng::with_seed(seed).into(),
            serial: Cell::new(0),
            start,
            record: RefCell::default(),
        }
    }

    pub fn record(&self) -> ClientRecord {
        self.record.borrow().clone()
    }

    /// Keeps writing until `faults` completes, and then finishes the writes in flight.
    pub async fn work_during<T>(&self, cluster: &Cluster, faults: impl Future<Output = T>) -> T {
        // Queue enough work that every agent is busy when the first faults occur.
        for agent in cluster.agents.iter().cycle().take(3 * cluster.agents.len()) {
            self.create_task(&cluster.belay, Some(agent)).await;
        }
        let faults_finished = Cell::new(false);
        let writer = async |_| {
            while !faults_finished.get() {
                sleep(WORK_INTERVAL * WRITERS / cluster.agents.len() as u32).await;
                self.write_something(cluster).await;
            }
        };
        let faults = async {
            let outcome = faults.await;
            faults_finished.set(true);
            outcome
        };
        tokio::join!(faults, join_all((0..WRITERS).map(writer))).0
    }

    async fn write_something(&self, cluster: &Cluster) {
        let random_below = |bound| self.rng.borrow_mut().usize(..bound);
        let agent = &cluster.agents[random_below(cluster.agents.len())];
        let recent = self
            .record
            .borrow()
            .tasks
            .iter()
            .nth_back(random_below(cluster.agents.len() / 2 + 1))
            .cloned();
        match (random_below(8), recent) {
            (0, _) => {
                self.post_message(&cluster.belay, &format!("@{agent}"))
                    .await
            }
            (1..=3, Some((_, task))) => self.post_message(&cluster.belay, &task).await,
            _ => self.create_task(&cluster.belay, Some(agent)).await,
        }
    }

    pub async fn create_task(&self, api: &Api, assignee: Option<&str>) {
        let title = self.unique_name("job");
        let task = self
            .post_until_acknowledged(
                api,
                "/tasks",
                &title,
                json!({ "title": title, "assignee": assignee }),
            )
            .await;
        self.record
            .borrow_mut()
            .tasks
            .push((title, text(&task["key"])));
    }

    async fn post_message(&self, api: &Api, conversation: &str) {
        let body = self.unique_name("note");
        let path = format!("/conversations/{conversation}/messages");
        let message = self
            .post_until_acknowledged(api, &path, &body, json!({ "body": body }))
            .await;
        self.record
            .borrow_mut()
            .messages
            .push((body, text(&message["id"])));
    }

    fn unique_name(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.serial.replace(self.serial.get() + 1))
    }

    /// Retries a write with one idempotency key until it is acknowledged. Only an outage may make
    /// it fail.
    async fn post_until_acknowledged(
        &self,
        api: &Api,
        path: &str,
        key: &str,
        body: Value,
    ) -> Value {
        let sending = async {
            loop {
                let cause = match Reply::try_send(
                    api.request("POST", path)
                        .header("idempotency-key", key)
                        .json(&body),
                )
                .await
                {
                    Ok(reply) if matches!(reply.status, 503 | 507) => text(&reply.body["code"]),
                    Ok(reply) => return reply.ok(),
                    Err(error) if error.is_connect() => "no server".to_owned(),
                    Err(_) => "no reply".to_owned(),
                };
                *self.record.borrow_mut().retries.entry(cause).or_default() += 1;
                sleep(RETRY_DELAY).await;
            }
        };
        with_timeout("a write to be acknowledged", sending).await
    }

    /// Reads the event stream, and resumes it wherever it breaks.
    pub async fn follow_events(&self, api: &Api) -> Infallible {
        let mut last_id = self.start.clone();
        loop {
            if let Ok(mut events) = Events::open(api, last_id.as_deref()).await {
                while let Some(event) = events.next().await {
                    if event["type"] == "pm.task.created" {
                        self.record
                            .borrow_mut()
                            .announced
                            .push(text(&event["task"]));
                    }
                }
                last_id = events.last_id;
            }
            sleep(RETRY_DELAY).await;
        }
    }

    /// Waits for the event stream to reach the last task. If it never does, the checker reports
    /// that.
    pub async fn catch_up(&self) {
        let is_behind = || self.record.borrow().announced.len() < self.record.borrow().tasks.len();
        let started = std::time::Instant::now();
        while is_behind() && started.elapsed() < WAIT_TIMEOUT {
            sleep(RETRY_DELAY).await;
        }
    }
}
