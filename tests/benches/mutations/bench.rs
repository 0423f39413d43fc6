//! A server with long backlogs, and the means to measure one request on it.

use std::cell::RefCell;

use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

use super::names;
use crate::client::{Client, wait_for_count};
use crate::fake_worker::{FakeWorker, WorkerEvent};
use crate::support::*;

/// The most agents that a team can have. They are named `crew-0` and so on.
pub const TEAM_SIZE: usize = 200;

/// The entry that follows each request.
pub const LATER_WRITES: &str = "    each later write";

/// What some writes took together.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub millis: f64,
    pub steps: f64,
    pub writes: f64,
}

pub struct Bench {
    belay: Belay,
    /// The length of each backlog.
    pub size: usize,
    operations: Vec<Value>,
    costs: RefCell<Vec<(String, Cost)>>,
    failures: RefCell<Vec<String>>,
    worker_events: Mutex<mpsc::UnboundedReceiver<WorkerEvent>>,
    event_sender: mpsc::UnboundedSender<WorkerEvent>,
    workers: RefCell<Vec<JoinHandle<()>>>,
}

impl std::ops::Deref for Bench {
    type Target = Belay;

    fn deref(&self) -> &Belay {
        &self.belay
    }
}

impl Bench {
    /// Starts a server on which the agents `busy` and `offline` and the team `full` each have `size`
    /// queued tasks, and `busy` has as many unread messages in `#alerts`.
    pub async fn start(size: usize) -> Self {
        let belay =
            Belay::start_with(|server, _| _ = server.arg("--allow-internal-destinations")).await;
        let (event_sender, worker_events) = mpsc::unbounded_channel();
        let bench = Self {
            operations: belay.operations().await,
            belay,
            size,
            costs: RefCell::default(),
            failures: RefCell::default(),
            worker_events: Mutex::new(worker_events),
            event_sender,
            workers: RefCell::default(),
        };
        bench.add_worker("main").await;
        let crew = names("crew", TEAM_SIZE).into_iter();
        let crew = crew.map(|name| json!({ "name": name, "worker": "main", "runtime": "job" }));
        Client::from_api(&bench).post_all("/agents", crew).await;

        bench.add_worker("laptop").await;
        bench.create_agent("offline", "laptop", "job").await;
        bench.workers.borrow().last().unwrap().abort();
        bench.wait_for_worker_status("laptop", "offline").await;
        bench.add_backlog(json!({ "assignee": "offline" })).await;

        bench.add_busy_agent("busy").await;
        bench
            .post("/teams", json!({ "name": "full", "agents": ["busy"] }))
            .await;
        bench.add_backlog(json!({ "assignee": "full" })).await;
        bench.post("/channels", json!({ "name": "alerts" })).await;
        bench.add_messages(&bench, "alerts", "@busy An alert").await;
        bench
    }

    /// Adds a simulated worker.
    pub async fn add_worker(&self, name: &str) {
        let token = text(&self.post("/join-tokens", json!({})).await["token"]);
        let mut worker =
            FakeWorker::join(&self.url, token, name.to_owned(), self.event_sender.clone()).await;
        worker.slots = 256;
        self.workers.borrow_mut().push(tokio::spawn(worker.serve()));
        self.wait_for_worker_status(name, "online").await;
    }

    /// Adds an agent that is in a run and has a full queue.
    pub async fn add_busy_agent(&self, name: &str) {
        self.create_agent(name, "main", "job").await;
        self.add_backlog(json!({ "assignee": name })).await;
    }

    pub async fn add_backlog(&self, plan: Value) -> Vec<String> {
        self.create_tasks(self.size, plan).await
    }

    pub async fn add_messages(&self, author: &Api, channel: &str, body: &str) {
        let messages = vec![json!({ "body": body }); self.size];
        Client::from_api(author)
            .post_all(&messages_path(channel), messages)
            .await;
    }

    /// Adds an agent with one task, and returns a client with the token of its run.
    pub async fn start_run(&self, name: &str, task: Value) -> Api {
        self.create_agent(name, "main", "job").await;
        let fields = json!({ "title": "Work", "assignee": name });
        self.post("/tasks", merge_json(fields, task)).await;
        let mut events = self.worker_events.lock().await;
        loop {
            if let Some(WorkerEvent::Launched { agent, token, .. }) =
                with_timeout("a launch", events.recv()).await
                && agent == name
            {
                return self.with_token(&token);
            }
        }
    }

    /// Measures a call by the owner. `entry` is the operation's name, and may go on with a colon and
    /// a description. `input` includes the fields of the path.
    pub async fn measure(&self, entry: &str, input: Value) -> Value {
        self.measure_as(self, entry, input).await
    }

    pub async fn measure_as(&self, caller: &Api, entry: &str, mut input: Value) -> Value {
        let name = operation_name(entry);
        let operation = self
            .operations
            .iter()
            .find(|operation| operation["operationId"] == name);
        let operation = operation.unwrap_or_else(|| panic!("`{name}` is not an operation"));
        let mut path = text(&operation["path"]);
        let fields = input.as_object_mut().unwrap();
        fields.retain(|field, value| {
            let placeholder = format!("{{{field}}}");
            let is_in_path = path.contains(&placeholder);
            if is_in_path {
                let value = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                path = path.replace(&placeholder, &value);
            }
            !is_in_path
        });
        let body = if fields.is_empty() {
            Value::Null
        } else {
            input
        };
        self.measure_reply(entry, caller.call(&text(&operation["method"]), &path, body))
            .await
    }

    /// Measures a request that is sent when `request` is awaited. A second entry has the mean of the
    /// writes that finished its cascades.
    pub async fn measure_reply(&self, entry: &str, request: impl Future<Output = Reply>) -> Value {
        let name = operation_name(entry);
        // The writes of an operation with several steps are named after their module.
        let is_own = |label: &str| label == name || label.starts_with("api/");
        let is_cascade = |label: &str| label == "cascade";
        let before = self.scrape_when_settled().await;
        let reply = request.await;
        let after = self.scrape_when_settled().await;
        if !(200..300).contains(&reply.status) {
            self.failures
                .borrow_mut()
                .push(format!("{entry}: {reply:.300?}"));
        }

        let mut costs = self.costs.borrow_mut();
        costs.push((entry.to_owned(), cost_between(&before, &after, is_own)));
        let mut later = cost_between(&before, &after, is_cascade);
        later.millis /= later.writes.max(1.0);
        later.steps = (later.steps / later.writes.max(1.0)).round();
        costs.push((LATER_WRITES.to_owned(), later));
        reply.body
    }

    async fn scrape_when_settled(&self) -> String {
        let settled = r#"SELECT NOT EXISTS (SELECT 1 FROM timers WHERE timer GLOB '{"cascade"*'
            OR timer GLOB '{"dispatch"*' OR timer GLOB '{"elastic_team"*')"#;
        wait_for_count(self, settled, 1).await;
        text(&self.scrape_metrics().await.ok())
    }

    /// Fails if a request was refused, or if a mutation has no entry.
    pub fn finish(self, exempt: &[&str]) -> Vec<(String, Cost)> {
        self.workers.borrow().iter().for_each(JoinHandle::abort);
        let costs = self.costs.take();
        let mut failures = self.failures.take();
        for operation in self
            .operations
            .iter()
            .filter(|operation| operation["method"] != "GET")
        {
            let name = text(&operation["operationId"]);
            let has_entry = costs.iter().any(|(entry, _)| operation_name(entry) == name);
            if !has_entry && !exempt.contains(&name.as_str()) {
                failures.push(format!("`{name}` has no entry"));
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
        costs
    }
}

fn operation_name(entry: &str) -> &str {
    entry.split(':').next().unwrap()
}

/// The cost of the selected writes between two pages of metrics.
fn cost_between(before: &str, after: &str, is_selected: impl Fn(&str) -> bool) -> Cost {
    let total = |page: &str, metric: &str| -> f64 {
        let prefix = format!("belay_{metric}_total{{operation=\"");
        page.lines()
            .filter_map(|line| line.strip_prefix(&prefix)?.split_once("\"} "))
            .filter(|(label, _)| is_selected(label))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    };
    let increase = |metric| total(after, metric) - total(before, metric);
    Cost {
        millis: increase("write_seconds") * 1000.0,
        steps: increase("write_steps"),
        writes: increase("writes"),
    }
}
