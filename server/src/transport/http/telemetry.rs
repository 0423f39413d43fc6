//! What an operator sees of HTTP: each request's id, log line and count, and `/metrics`.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use belay_protocol::errors::Problem;
use tracing::Instrument;

use super::headers::{bearer, header};
use super::responses::Refusal;
use crate::Error;
use crate::app::App;
use crate::metrics::METRICS;

const REQUEST_ID: &str = "x-request-id";
const ID_BYTES: usize = 128;

tokio::task_local! {
    static CURRENT_REQUEST_ID: String;
}

/// The id of the request that this task is serving.
pub fn request_id() -> Option<String> {
    CURRENT_REQUEST_ID.try_with(String::clone).ok()
}

/// Turns an error into its reply. If the server is at fault, this logs the cause, which the reply
/// leaves out.
pub fn report(error: Error, request_id: Option<&str>) -> Problem {
    if error.is_server_fault() {
        tracing::error!(request_id, "{error:#}");
    }
    error.into_problem(request_id)
}

pub async fn metrics(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Response, Refusal> {
    let text = app.metrics(bearer(&headers)).await.map_err(Refusal)?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store")], text).into_response())
}

/// Logs the route and never the path or the query, which may hold a person's words or a one-time code.
pub async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let id = header(request.headers(), REQUEST_ID).filter(|id| is_plain(id));
    let id = id.unwrap_or_else(|| uuid::Uuid::now_v7().simple().to_string());
    let run = bearer(request.headers()).and_then(|token| app.run_of_token(&token));
    // At this level, no filter that lets a line through can strip it of its ids.
    let span = tracing::error_span!("request", request_id = id, run_id = run.map(tracing::field::display));
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method = request.method().clone();

    let mut response = CURRENT_REQUEST_ID.scope(id.clone(), next.run(request)).instrument(span.clone()).await;

    let (status, took) = (response.status().as_u16(), started.elapsed());
    let ms = took.as_micros() as f64 / 1000.0;
    span.in_scope(|| match status {
        500.. => tracing::warn!(target: "requests", %method, route, status, ms, "a request failed"),
        _ => tracing::debug!(target: "requests", %method, route, status, ms, "a request was answered"),
    });
    METRICS.request_time.observe(took.as_secs_f64());
    METRICS.requests.get_or_create(&vec![("route", route), ("status", status.to_string())]).inc();
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert(HeaderName::from_static(REQUEST_ID), id);
    }
    response
}

fn is_plain(id: &str) -> bool {
    (1..=ID_BYTES).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:=".contains(&it))
}
