//! Gives each HTTP request an id, a log line and a count, and serves `/metrics`.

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
use super::responses::ErrorResponse;
use crate::Error;
use crate::app::App;
use crate::metrics::METRICS;

const REQUEST_ID_HEADER: &str = "x-request-id";
const MAX_REQUEST_ID_BYTES: usize = 128;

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

pub async fn metrics(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, ErrorResponse> {
    let text = app.metrics(bearer(&headers)).await.map_err(ErrorResponse)?;
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok((
        [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-store")],
        text,
    )
        .into_response())
}

/// Logs the route and never the path or the query, which may contain user text or a one-time code.
pub async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let id = header(request.headers(), REQUEST_ID_HEADER).filter(|id| is_valid_request_id(id));
    let id = id.unwrap_or_else(|| uuid::Uuid::now_v7().simple().to_string());
    let run = bearer(request.headers()).and_then(|token| app.run_of_token(&token));
    // An error-level span passes every log filter, so each line keeps its ids.
    let span = tracing::error_span!(
        "request",
        request_id = id,
        run_id = run.map(tracing::field::display)
    );
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("other", MatchedPath::as_str)
        .to_owned();
    let method = request.method().clone();

    let mut response = CURRENT_REQUEST_ID
        .scope(id.clone(), next.run(request))
        .instrument(span.clone())
        .await;

    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    let ms = elapsed.as_micros() as f64 / 1000.0;
    span.in_scope(|| match status {
        500.. => tracing::warn!(target: "requests", %method, route, status, ms, "a request failed"),
        _ => tracing::debug!(target: "requests", %method, route, status, ms, "a request was answered"),
    });
    METRICS.request_time.observe(elapsed.as_secs_f64());
    METRICS
        .requests
        .get_or_create(&vec![("route", route), ("status", status.to_string())])
        .inc();
    if let Ok(id) = HeaderValue::try_from(id) {
        response
            .headers_mut()
            .insert(HeaderName::from_static(REQUEST_ID_HEADER), id);
    }
    response
}

fn is_valid_request_id(id: &str) -> bool {
    (1..=MAX_REQUEST_ID_BYTES).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:=".contains(&byte))
}
