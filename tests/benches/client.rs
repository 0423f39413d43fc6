//! A JSON client that reuses its connections. The same client drives Belay and Paperclip.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use crate::support::*;

pub const CONNECTIONS: usize = 32;

pub struct Client {
    base: String,
    token: Option<String>,
    http: reqwest::Client,
}

impl Client {
    pub fn new(base: String, token: Option<String>) -> Self {
        // The harness's client installs the TLS provider.
        drop(http());
        Self {
            base,
            token,
            http: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap(),
        }
    }

    pub fn from_api(api: &Api) -> Self {
        Self::new(format!("{}/api/v1", api.url), Some(api.token.clone()))
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let request = self
            .http
            .request(method.parse().unwrap(), format!("{}{path}", self.base));
        self.token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token))
    }

    pub async fn get(&self, path: &str) -> Value {
        Reply::send(self.request("GET", path)).await.ok()
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Value {
        Reply::send(self.request(method, path).json(&body))
            .await
            .ok()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, body).await
    }

    /// Posts each body, several at once, and returns the replies in order.
    pub async fn post_all(
        &self,
        path: &str,
        bodies: impl IntoIterator<Item = Value>,
    ) -> Vec<Value> {
        stream::iter(bodies)
            .map(|body| self.post(path, body))
            .buffered(CONNECTIONS)
            .collect()
            .await
    }

    /// The tasks acknowledged per second while every connection has one request in flight. The
    /// titles differ, because Paperclip treats a repeated title as the same task.
    pub async fn creation_rate(&self, path: &str, body: Value, duration: Duration) -> f64 {
        let started = Instant::now();
        let done = Cell::new(0_u32);
        let connection = async |_| {
            while started.elapsed() < duration {
                let mut body = body.clone();
                body["title"] = format!("Fix form {}", done.replace(done.get() + 1)).into();
                let reply = self.request("POST", path).json(&body).send().await.unwrap();
                reply.error_for_status().unwrap().bytes().await.unwrap();
            }
        };
        join_all((0..CONNECTIONS).map(connection)).await;
        f64::from(done.get()) / started.elapsed().as_secs_f64()
    }
}

/// Waits until a count in the database has reached `wanted`. Unlike an event stream, this costs the
/// server nothing.
pub async fn wait_for_count(belay: &Belay, sql: &str, wanted: usize) {
    let database = belay.database();
    eventually(sql, || {
        database
            .query_row(sql, [], |row| row.get::<_, u32>(0))
            .unwrap() as usize
            >= wanted
    })
    .await;
}

/// Starts one worker with `count` agents that run this script, and gives each a task.
pub async fn start_busy_agents(belay: &Belay, count: usize, script: &str) -> Worker {
    let worker = belay
        .worker("bench")
        .set("slots", count)
        .script("job", script)
        .start()
        .await;
    let client = Client::from_api(belay);
    let names = (0..count).map(|number| format!("agent-{number}"));
    client
        .post_all(
            "/agents",
            names
                .clone()
                .map(|name| json!({ "name": name, "worker": "bench", "runtime": "job" })),
        )
        .await;
    client
        .post_all(
            "/tasks",
            names.map(|name| json!({ "title": "Work", "assignee": name })),
        )
        .await;
    worker
}

pub async fn wait_for_arrivals(gate: &Gate, count: usize) {
    for _ in 0..count {
        gate.reached().await;
    }
}
