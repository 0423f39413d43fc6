//! A scripted model on loopback, for the real agent CLIs to talk to. It speaks Anthropic's Messages
//! API, OpenAI's Responses and Chat Completions APIs and the Gemini API. One script suits them all.
//!
//! A request takes the next step of the first script that has steps left and whose marker is
//! anywhere in the request. So a word in an agent's instructions picks a script for that agent, and
//! a task's title picks one for that task. With no such script, the model says "ok".

mod anthropic;
mod gemini;
mod openai;
mod script;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::script::Action;
pub use self::script::{ResponseGate, Step, Tokens};
use super::WAIT_TIMEOUT;

pub struct Model {
    /// Such as `http://127.0.0.1:4711`.
    pub url: String,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    scripts: Mutex<Vec<(String, VecDeque<Step>)>>,
    log: watch::Sender<Vec<Arc<Request>>>,
}

/// One request for a completion.
#[derive(Debug)]
pub struct Request {
    /// The Gemini API names the model here.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    /// Every string in the body, one after another: prompts, history, tool results.
    pub text: String,
    /// The usage that the reply reported. `None` for an error.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

impl Model {
    pub async fn start() -> Model {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0")
            .await
            .expect("a loopback port");
        let url = format!(
            "http://{}",
            listener.local_addr().expect("the port's address")
        );
        let shared = Arc::new(Shared::default());
        let app = Router::new()
            .fallback(serve)
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let server =
            tokio::spawn(async { axum::serve(listener, app).await.expect("the model serves") });
        Model {
            url,
            shared,
            server,
        }
    }

    /// Replaces the steps for requests that contain `marker`. `""` matches every request.
    pub fn script(&self, marker: &str, steps: impl IntoIterator<Item = Step>) {
        let mut scripts = self.shared.scripts.lock().unwrap();
        let steps = steps.into_iter().collect();
        match scripts.iter_mut().find(|(known, _)| known == marker) {
            Some((_, remaining)) => *remaining = steps,
            None => scripts.push((marker.into(), steps)),
        }
    }

    /// The requests so far, oldest first. A request is logged on arrival, even if its reply is
    /// delayed.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.log.borrow().clone()
    }

    /// Waits for the first request that contains `text`.
    pub async fn request_with(&self, text: &str) -> Arc<Request> {
        let find = |log: &[Arc<Request>]| {
            log.iter()
                .find(|request| request.text.contains(text))
                .cloned()
        };
        self.wait(&format!("a request with {text:?}"), find).await
    }

    /// Waits for the request with this index, counted from 0.
    pub async fn request(&self, index: usize) -> Arc<Request> {
        self.wait(&format!("request {index}"), |log| log.get(index).cloned())
            .await
    }

    async fn wait(
        &self,
        what: &str,
        find: impl Fn(&[Arc<Request>]) -> Option<Arc<Request>>,
    ) -> Arc<Request> {
        let mut log = self.shared.log.subscribe();
        match tokio::time::timeout(WAIT_TIMEOUT, log.wait_for(|log| find(log).is_some())).await {
            Ok(Ok(log)) => find(&log).expect("it was just found"),
            _ => panic!(
                "the model got {} requests, but not {what}",
                self.requests().len()
            ),
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Request {
    /// The number of times that `text` occurs in the request.
    pub fn count(&self, text: &str) -> usize {
        self.text.matches(text).count()
    }

    /// The number of PNG images in the request.
    pub fn count_images(&self) -> usize {
        // The format's signature, in base64.
        self.count("iVBORw0KGgo")
    }

    fn tool_definitions(&self) -> impl Iterator<Item = &Value> {
        let offered_in_input =
            list(&self.body["input"]).filter(|item| item["type"] == "additional_tools");
        list(&self.body["tools"])
            .chain(list(&self.body["tools"][0]["functionDeclarations"]))
            .chain(offered_in_input.flat_map(|item| list(&item["tools"])))
    }

    /// The size of Belay's tools in the request: their definitions as JSON, and the lines on which
    /// Claude Code names those that it defers.
    pub fn belay_tool_bytes(&self) -> usize {
        let definitions = self
            .tool_definitions()
            .filter(|tool| tool_name(tool).is_some_and(|name| name.contains("belay")))
            .map(|tool| tool.to_string().len() + 1);
        let mut messages = String::new();
        collect_strings(&self.body["messages"], &mut messages);
        let names = messages
            .lines()
            .filter(|line| line.starts_with("mcp__belay__"));
        definitions.chain(names.map(|name| name.len() + 1)).sum()
    }

    /// The names of the tools that the model can call directly, without a tool search.
    pub fn tools(&self) -> Vec<String> {
        let mut names = Vec::new();
        for tool in self
            .tool_definitions()
            .filter(|tool| tool["defer_loading"] != true)
        {
            let Some(outer) = tool_name(tool) else {
                continue;
            };
            names.extend(
                list(&tool["tools"])
                    .filter_map(tool_name)
                    .map(|inner| format!("{outer}__{inner}")),
            );
            names.push(outer);
        }
        names
    }
}

fn tool_name(tool: &Value) -> Option<String> {
    let name = tool["name"].as_str().or(tool["function"]["name"].as_str());
    name.map(str::to_owned)
}

fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn collect_strings(value: &Value, into: &mut String) {
    match value {
        Value::String(text) => into.extend([text, "\n"]),
        Value::Array(items) => {
            for item in items {
                collect_strings(item, into);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                collect_strings(field, into);
            }
        }
        _ => {}
    }
}

impl Shared {
    fn next_step(&self, text: &str) -> Step {
        let mut scripts = self.scripts.lock().unwrap();
        let script = scripts
            .iter_mut()
            .find(|(marker, steps)| !steps.is_empty() && text.contains(marker.as_str()));
        let step = script.and_then(|(_, steps)| {
            if steps[0].forever {
                steps.front().cloned()
            } else {
                steps.pop_front()
            }
        });
        step.unwrap_or_else(|| Step::say("ok"))
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let api = match uri.path() {
        "/v1/messages" => Api::Messages,
        "/v1/responses" => Api::Responses,
        "/v1/chat/completions" => Api::Chat,
        path if path.ends_with(":streamGenerateContent") => Api::Gemini,
        "/v1/messages/count_tokens" => {
            return Json(json!({"input_tokens": body.len() / 4})).into_response();
        }
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let body: Value = serde_json::from_slice(&body).expect("a CLI sends JSON");
    let mut request = Request {
        path: uri.path().to_owned(),
        headers,
        body,
        text: String::new(),
        tokens: None,
    };
    collect_strings(&request.body, &mut request.text);
    // A request with no tools is the CLI's own housekeeping, such as naming the session.
    let step = if request.tools().is_empty() {
        Step::say("ok")
    } else {
        shared.next_step(&request.text)
    };
    if !matches!(step.action, Action::Fail { .. }) {
        request.tokens = Some(step.tokens);
    }
    let request = Arc::new(request);
    shared.log.send_modify(|log| log.push(request.clone()));
    if let Some(gate) = &step.gate {
        gate.wait_for_release().await;
    }

    if let Action::Fail {
        status,
        error,
        headers,
    } = step.action
    {
        let status = StatusCode::from_u16(status).expect("a status");
        return (
            status,
            headers,
            Json(json!({"type": "error", "error": error})),
        )
            .into_response();
    }
    let id = uuid::Uuid::new_v4().simple().to_string();
    let events = match api {
        Api::Messages if request.body["stream"] != true => {
            return Json(anthropic::complete_message(&request, &step, &id)).into_response();
        }
        Api::Messages => anthropic::events(&request, &step, &id),
        Api::Responses => openai::response_events(&request, &step, &id),
        Api::Chat => openai::chat_chunks(&request, &step, &id),
        Api::Gemini => vec![gemini::response(&step)],
    };
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    let end = if api == Api::Chat {
        "data: [DONE]\n\n"
    } else {
        ""
    };
    let (first, rest) = events.split_at(if matches!(api, Api::Chat | Api::Gemini) {
        1
    } else {
        3
    });
    let first = first.iter().map(frame).collect::<String>();
    let rest = rest.iter().map(frame).collect::<String>() + end;
    let rest = async move {
        if let Some(stream_gate) = step.stream_gate {
            stream_gate.wait_for_release().await;
        }
        rest
    };
    let stream = stream::iter([first])
        .chain(stream::once(rest))
        .map(Ok::<_, Infallible>);
    (
        [(header::CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(stream),
    )
        .into_response()
}
