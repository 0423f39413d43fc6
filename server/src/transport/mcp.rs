//! The MCP transport: streamable HTTP with no sessions. The tools themselves come from `belay_protocol::mcp`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::ORIGIN;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use belay_protocol::api::{Declaration, GetMe, Operation};
use belay_protocol::errors::Problem;
use belay_protocol::limits::MAX_JSON_REQUEST_BYTES;
use belay_protocol::mcp::{Backend, Tools};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Map, Value};
use url::{Host, Url};

use super::http::{ErrorResponse, bearer, input, telemetry};
use crate::api::core::request::Request;
use crate::app::App;
use crate::{Error, Result, api};

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route(
            "/mcp",
            any(async |State(app), request| serve(app, request).await.map_err(ErrorResponse)),
        )
        .with_state(app)
}

async fn serve(app: Arc<App>, request: axum::extract::Request) -> Result<Response> {
    if !request.headers().get_all(ORIGIN).iter().all(is_loopback) {
        return Err(Error::forbidden(
            "A web page may call /mcp only from a loopback address.",
        ));
    }
    let backend = McpBackend {
        app,
        token: bearer(request.headers()),
        request_id: telemetry::request_id(),
    };
    // Even a request that calls no tool needs a valid token, so that a client learns of a bad one at once.
    backend
        .call_operation(&GetMe::DECLARATION, Map::new())
        .await?;
    let (parts, body) = request.into_parts();
    let (body, _permit) = input::read_body(
        body,
        MAX_JSON_REQUEST_BYTES,
        backend
            .app
            .body_permit_for(&GetMe::DECLARATION, backend.token.clone()),
    )
    .await?;
    let request = axum::extract::Request::from_parts(parts, axum::body::Body::from(body));

    // The server answers to any host name. The token and the origin checks prevent DNS rebinding.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_JSON_REQUEST_BYTES);
    let tools = move || {
        Ok(Tools::new(
            backend.clone(),
            backend.token.as_deref().unwrap_or_default(),
        ))
    };
    let service =
        StreamableHttpService::new(tools, Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.into_response())
}

fn is_loopback(origin: &HeaderValue) -> bool {
    let url = origin
        .to_str()
        .ok()
        .and_then(|origin| Url::parse(origin).ok());
    match url.as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[derive(Clone)]
struct McpBackend {
    app: Arc<App>,
    token: Option<String>,
    request_id: Option<String>,
}

impl Backend for McpBackend {
    async fn call(
        &self,
        operation: &'static Declaration,
        input: Map<String, Value>,
    ) -> Result<Value, Problem> {
        let result = self.call_operation(operation, input).await;
        result.map_err(|error| telemetry::report(error, self.request_id.as_deref()))
    }
}

impl McpBackend {
    async fn call_operation(
        &self,
        operation: &'static Declaration,
        input: Map<String, Value>,
    ) -> Result<Value> {
        let request = Request {
            operation,
            token: self.token.clone(),
            idempotency_key: None,
            input: Ok(input.into()),
        };
        let reply = api::call(&self.app, request).await?;
        serde_json::from_str(&reply).map_err(Error::internal)
    }
}
