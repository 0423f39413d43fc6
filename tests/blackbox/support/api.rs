//! A plain JSON client for one caller. Paths are under `/api/v1`.

use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Events, WAIT_TIMEOUT, with_timeout};

/// Some changes raise no event, so a wait also polls at this interval.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A client that ignores the machine's proxy settings, and keeps no connection that a restart would
/// leave stale.
pub fn http() -> reqwest::Client {
    builder().pool_max_idle_per_host(0).build().unwrap()
}

/// A client whose calls share one HTTP/2 connection, as a worker's do.
pub fn http2() -> reqwest::Client {
    builder().http2_prior_knowledge().build().unwrap()
}

fn builder() -> reqwest::ClientBuilder {
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("expected a string, got {value}"))
        .to_owned()
}

#[derive(Clone)]
pub struct Api {
    /// Such as `http://127.0.0.1:20123`.
    pub url: String,
    /// Empty for an unauthenticated caller.
    pub token: String,
    http: reqwest::Client,
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        Self {
            url: url.to_owned(),
            token: token.to_owned(),
            http: http(),
        }
    }

    /// A client of the same server with another token.
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.to_owned(),
            ..self.clone()
        }
    }

    /// Starts building a request. Send it with [`Reply::send`].
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let request = self
            .http
            .request(method, format!("{}/api/v1{path}", self.url));
        if self.token.is_empty() {
            request
        } else {
            request.bearer_auth(&self.token)
        }
    }

    /// Starts building a call to the workers' gRPC service, without a token.
    pub fn grpc(&self, client: &reqwest::Client, method: &str) -> RequestBuilder {
        client
            .post(format!("{}/belay.worker.Workers/{method}", self.url))
            .header("content-type", "application/grpc")
    }

    /// Returns the reply whatever its status. A null body sends none.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        let request = self.request(method, path);
        if body.is_null() {
            return Reply::send(request).await;
        }
        Reply::send(request.json(&body)).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null).await.ok()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).await.ok()
    }

    pub async fn patch(&self, path: &str, body: Value) -> Value {
        self.call("PATCH", path, body).await.ok()
    }

    pub async fn put(&self, path: &str, body: Value) -> Value {
        self.call("PUT", path, body).await.ok()
    }

    pub async fn delete(&self, path: &str) -> Value {
        self.call("DELETE", path, Value::Null).await.ok()
    }

    /// Uploads a file in one request.
    pub async fn upload(
        &self,
        name: &str,
        conversation: Option<&str>,
        bytes: impl Into<reqwest::Body>,
    ) -> Reply {
        let query = [("name", Some(name)), ("conversation", conversation)];
        Reply::send(self.request("POST", "/files").query(&query).body(bytes)).await
    }

    /// The bytes of an uploaded file.
    /// Uploads a red PNG of 8 by 8 pixels, and returns its id.
    pub async fn upload_image(&self) -> Value {
        let png = "89504e470d0a1a0a0000000d49484452000000080000000808020000004b6d29dc\
                   000000114944415478da63f8cfc08015310c2d090028ff3fc1ce77c84f\
                   0000000049454e44ae426082";
        let png = hex::decode(png).unwrap();
        self.upload("kettle.png", None, png).await.ok()["id"].clone()
    }

    pub async fn content(&self, file: &Value) -> Vec<u8> {
        self.bytes(&format!("/files/{}/content", text(&file["id"])))
            .await
    }

    /// The full output line of an activity entry that holds only a preview.
    pub async fn full_line_content(&self, entry: &Value) -> Vec<u8> {
        self.bytes(&format!("/activity/{}/content", entry["id"]))
            .await
    }

    async fn bytes(&self, path: &str) -> Vec<u8> {
        let response = self
            .request("GET", path)
            .timeout(WAIT_TIMEOUT)
            .send()
            .await
            .unwrap();
        response
            .error_for_status()
            .unwrap()
            .bytes()
            .await
            .unwrap()
            .into()
    }

    /// The items of every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut cursor = None::<String>;
        loop {
            let request = self
                .request("GET", path)
                .query(&[("limit", Some("1000")), ("cursor", cursor.as_deref())]);
            let mut page = Reply::send(request).await.ok();
            items.append(
                page["items"]
                    .as_array_mut()
                    .unwrap_or_else(|| panic!("{path} is not a list")),
            );
            match page["next_cursor"].as_str() {
                Some(next) => cursor = Some(next.to_owned()),
                None => return items,
            }
        }
    }

    /// Every operation of the served OpenAPI document, with its `method` and `path` added.
    pub async fn operations(&self) -> Vec<Value> {
        let document = self.get("/openapi.json").await;
        let mut operations = Vec::new();
        for (path, methods) in document["paths"].as_object().unwrap() {
            for (method, operation) in methods.as_object().unwrap() {
                let mut operation = operation.clone();
                operation["method"] = method.to_uppercase().into();
                operation["path"] = path.trim_start_matches("/api/v1").into();
                operations.push(operation);
            }
        }
        operations
    }

    /// Subscribes to new events.
    pub async fn events(&self) -> Events {
        let mut events = self.events_after(None).await;
        events.next_of("stream.ready").await;
        events
    }

    /// Opens the event stream, including its opening event. With `last_id`, the stream resumes
    /// after that event.
    pub async fn events_after(&self, last_id: Option<&str>) -> Events {
        with_timeout("the event stream", Events::open(self, last_id))
            .await
            .unwrap_or_else(|error| panic!("GET /events: {error}"))
    }

    /// Reads `path` after each event until the reply satisfies `predicate`, and returns that reply.
    /// Keeps waiting while the server is down.
    pub async fn wait_until(&self, path: &str, mut predicate: impl FnMut(&Value) -> bool) -> Value {
        let started = Instant::now();
        let mut events = None;
        loop {
            if events.is_none() {
                events = with_timeout("the event stream", Events::open(self, None))
                    .await
                    .ok();
            }
            let last = match Reply::try_send(self.request("GET", path)).await {
                Ok(reply) if reply.status == 200 && predicate(&reply.body) => return reply.body,
                Ok(reply) => format!("{} {:#}", reply.status, reply.body),
                Err(error) => format!("{error:?}"),
            };
            assert!(
                started.elapsed() < WAIT_TIMEOUT,
                "gave up waiting for {path} to change from: {last:.6000}"
            );
            match &mut events {
                Some(stream) => {
                    if !stream.wait_and_drain(POLL_INTERVAL).await {
                        events = None;
                    }
                }
                None => tokio::time::sleep(POLL_INTERVAL / 10).await,
            }
        }
    }

    /// Waits for an item on the first page of a list, and returns it.
    pub async fn wait_for_item(&self, path: &str, predicate: impl Fn(&Value) -> bool) -> Value {
        let find = |page: &Value| {
            page["items"]
                .as_array()?
                .iter()
                .find(|item| predicate(item))
                .cloned()
        };
        find(&self.wait_until(path, |page| find(page).is_some()).await).unwrap()
    }

    /// Creates an agent, and waits until it is running.
    pub async fn create_agent(&self, name: &str, worker: &str, runtime: &str) -> Value {
        self.post(
            "/agents",
            json!({ "name": name, "worker": worker, "runtime": runtime }),
        )
        .await;
        self.wait_for_agent_state(name, "running").await
    }

    /// Stores a skill that has only its `SKILL.md`.
    pub async fn create_skill(&self, name: &str, description: &str, body: &str) -> Value {
        let manifest = json!({ "path": "SKILL.md", "content": format!("---\ndescription: {description}\n---\n{body}") });
        self.put(&format!("/skills/{name}"), json!({ "files": [manifest] }))
            .await
    }

    pub async fn wait_for_agent_state(&self, name: &str, lifecycle: &str) -> Value {
        self.wait_until(&format!("/agents/{name}"), |agent| {
            agent["lifecycle"] == lifecycle
        })
        .await
    }

    /// Waits until the project's only worker has this many warm folders, and prepares no other.
    pub async fn wait_for_warm_folders(&self, project: &str, ready: usize) -> Value {
        let is_settled = |project: &Value| {
            let folders = &project["warm_folders"][0];
            folders["ready"] == ready && folders["preparing"] == false
        };
        let path = format!("/projects/{project}");
        self.wait_until(&path, is_settled).await["warm_folders"][0].clone()
    }

    pub async fn wait_for_worker_status(&self, name: &str, status: &str) -> Value {
        self.wait_until(&format!("/workers/{name}"), |worker| {
            worker["status"] == status
        })
        .await
    }

    /// Creates an assigned task, and returns its key.
    pub async fn create_task(&self, title: &str, assignee: &str) -> String {
        text(
            &self
                .post("/tasks", json!({ "title": title, "assignee": assignee }))
                .await["key"],
        )
    }

    /// For any state but `running`, also waits until no run works on the task, so that all its
    /// output is stored.
    /// Creates this many tasks in plans that have these fields, and returns their keys.
    pub async fn create_tasks(&self, count: usize, fields: Value) -> Vec<String> {
        self.create_tasks_like(count, json!({}), fields).await
    }

    /// Like [`Self::create_tasks`], with more fields for each task.
    pub async fn create_tasks_like(&self, count: usize, task: Value, fields: Value) -> Vec<String> {
        let tasks = vec![super::merge_json(json!({ "title": "Work" }), task); count];
        let mut keys = Vec::new();
        for tasks in tasks.chunks(200) {
            let plan = super::merge_json(json!({ "tasks": tasks }), fields.clone());
            let created = self.post("/plans", plan).await;
            keys.extend(
                created["tasks"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|task| text(&task["key"])),
            );
        }
        keys
    }

    pub async fn wait_for_task_state(&self, key: &str, state: &str) -> Value {
        let settled =
            |task: &Value| task["state"] == state && (state == "running" || task["step"].is_null());
        self.wait_until(&format!("/tasks/{key}"), settled).await
    }

    pub async fn wait_for_waiting_reason(&self, key: &str, reason: &str) -> Value {
        self.wait_until(&format!("/tasks/{key}"), |task| {
            task["waiting"]["reason"] == reason
        })
        .await
    }

    /// A task's activity, oldest first.
    pub async fn activity(&self, key: &str) -> Vec<Value> {
        self.list(&format!("/tasks/{key}/activity?order=asc")).await
    }

    pub async fn activity_text(&self, key: &str) -> String {
        let entries = self.activity(key).await;
        let lines: Vec<_> = entries
            .iter()
            .filter_map(|entry| entry["text"].as_str())
            .collect();
        lines.join("\n")
    }

    /// The lines that a task's program has printed so far.
    pub async fn output(&self, key: &str) -> Vec<String> {
        let activity = self.activity(key).await;
        activity
            .iter()
            .filter(|entry| entry["kind"] == "output")
            .map(|entry| text(&entry["text"]))
            .collect()
    }

    /// Waits until `line` is among a task's latest activity.
    pub async fn wait_for_output(&self, key: &str, line: &str) {
        self.wait_for_item(&format!("/tasks/{key}/activity?limit=200"), |entry| {
            entry["text"] == line
        })
        .await;
    }
}

#[derive(Debug)]
pub struct Reply {
    /// The method and the URL, for failure messages.
    description: String,
    pub status: u16,
    pub headers: HeaderMap,
    /// A body that is not JSON is stored as a string.
    pub body: Value,
}

impl Reply {
    pub async fn send(request: RequestBuilder) -> Self {
        Self::try_send(request)
            .await
            .unwrap_or_else(|error| panic!("no reply: {error:?}"))
    }

    pub async fn try_send(request: RequestBuilder) -> reqwest::Result<Self> {
        let (http, request) = request.timeout(WAIT_TIMEOUT).build_split();
        let request = request?;
        let description = format!("{} {}", request.method(), request.url());
        let response = http.execute(request).await?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let bytes = response.bytes().await?;
        let body = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Self {
            description,
            status,
            headers,
            body,
        })
    }

    /// Asserts success, and returns the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(
            (200..300).contains(&self.status),
            "{} answered {}: {:#}",
            self.description,
            self.status,
            self.body
        );
        self.body
    }

    /// Asserts an error response with this code, and returns its detail.
    #[track_caller]
    pub fn expect_error(self, code: &str) -> String {
        let Self {
            description,
            status,
            body,
            ..
        } = self;
        assert!(
            status >= 400 && body["code"] == code,
            "{description} should fail with {code}, but answered {status}: {body:#}"
        );
        text(&body["detail"])
    }
}
