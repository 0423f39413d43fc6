//! The HTTP transport. Its routes come from the operations' declarations in `belay_protocol`.

mod download;
mod headers;
mod health;
pub mod input;
mod responses;
mod session;
mod sse;
pub mod telemetry;
mod tunnel;
mod upload;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::Uri;
use axum::response::Response;
use axum::routing::{MethodFilter, any, get, on};
use belay_protocol::api::{self, Declaration, Exchange, Method, Operation};
use belay_protocol::errors::Code;

use self::headers::header;
pub use self::headers::{Peer, bearer};
pub use self::responses::ErrorResponse;
use self::responses::json;
use crate::api::activity;
use crate::api::core::request;
use crate::api::files::{handlers as file_handlers, transfers};
use crate::api::repositories::handlers as repository_handlers;
use crate::api::triggers::webhook;
use crate::app::App;
use crate::{Error, Result, api as api_handlers};

/// `console` serves every path that the API does not.
pub fn router(app: Arc<App>, console: Router) -> Router {
    static OPENAPI: LazyLock<String> =
        LazyLock::new(|| belay_protocol::openapi::document().to_string());

    let mut router = Router::new()
        .route("/healthz", get(health::health))
        .route("/metrics", get(telemetry::metrics))
        .route(
            &format!("{}/openapi.json", api::PREFIX),
            get(async || json(OPENAPI.clone())),
        )
        .route(
            &format!("{}{}", api::PREFIX, api::TUNNEL_ROUTE),
            get(async |State(app), request| {
                tunnel::connect(app, request).await.map_err(ErrorResponse)
            }),
        )
        .route("/api/{*rest}", any(no_route));
    if let Some(binary) = crate::self_binary::get() {
        router = router.route(
            api::BINARY_ROUTE,
            get(move || async move { download::binary(binary) }),
        );
    }
    for (_, operation) in api::operations() {
        let handler = move |State(app), request| async move {
            serve(app, operation, request).await.map_err(ErrorResponse)
        };
        router = router.route(
            &format!("{}{}", api::PREFIX, operation.path),
            on(method_filter(operation.method), handler),
        );
    }
    router
        .method_not_allowed_fallback(wrong_method)
        .fallback_service(console)
        .with_state(app)
}

/// Gives each of the router's requests an id, a log line and a count.
pub fn with_telemetry(router: Router, app: Arc<App>) -> Router {
    router.layer(axum::middleware::from_fn_with_state(
        app,
        telemetry::observe,
    ))
}

fn method_filter(method: Method) -> MethodFilter {
    match method {
        Method::Get => MethodFilter::GET,
        Method::Post => MethodFilter::POST,
        Method::Put => MethodFilter::PUT,
        Method::Patch => MethodFilter::PATCH,
        Method::Delete => MethodFilter::DELETE,
    }
}

async fn serve(
    app: Arc<App>,
    operation: &'static Declaration,
    request: Request,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    // A JSON body is part of the input. Any other body is streamed to the handler.
    let (body, bytes) = if operation.has_json_body() {
        (body, Default::default())
    } else {
        (Default::default(), body)
    };
    let cookie = session::Cookie::for_request(app.fingerprint(), &parts);
    let token = cookie.credential(operation, &parts)?;
    let max_bytes = input::max_body_bytes(operation);
    let (input, _permit) = match input::read_body(
        body,
        max_bytes,
        app.body_permit_for(operation, token.clone()),
    )
    .await
    {
        Ok((body, permit)) => (
            input::parse_input(operation, &mut parts, body).await,
            permit,
        ),
        Err(error) => (Err(error), None),
    };
    let idempotency_key = header(&parts.headers, "idempotency-key");
    let request = request::Request {
        operation,
        token,
        idempotency_key,
        input,
    };

    // Operations that do not exchange plain JSON.
    const ACTIVITY_CONTENT: &str = api::GetActivityContent::DECLARATION.name;
    const FILE_CONTENT: &str = api::GetFileContent::DECLARATION.name;
    const CREATE_FILE: &str = api::CreateFile::DECLARATION.name;
    const WRITE_TRANSFER: &str = api::WriteTransfer::DECLARATION.name;
    const TASK_DIFF: &str = api::GetTaskDiff::DECLARATION.name;
    const FIRE_TRIGGER: &str = api::FireTrigger::DECLARATION.name;
    match (operation.exchange, operation.name) {
        (Exchange::Events, _) => {
            sse::stream(app, request, header(&parts.headers, "last-event-id")).await
        }
        (_, ACTIVITY_CONTENT) => {
            download::text(activity::activity_content(&app, request).await?).await
        }
        (_, TASK_DIFF) => {
            download::text(repository_handlers::task_diff(&app, request).await?).await
        }
        (_, FILE_CONTENT) => download::file(&app, request, &parts.headers).await,
        (_, CREATE_FILE) => {
            file_handlers::create_file(&app, request, upload::body(&parts.headers, bytes))
                .await
                .map(json)
        }
        (_, WRITE_TRANSFER) => {
            transfers::write_transfer(app, request, upload::body(&parts.headers, bytes))
                .await
                .map(json)
        }
        (_, FIRE_TRIGGER) => {
            let [signature, delivery, event] =
                ["x-hub-signature-256", "x-github-delivery", "x-github-event"]
                    .map(|name| header(&parts.headers, name));
            let github = webhook::GithubHeaders {
                signature,
                delivery,
                event,
            };
            webhook::fire_trigger(&app, request, github, upload::body(&parts.headers, bytes))
                .await
                .map(json)
        }
        _ => cookie.respond(operation, api_handlers::call(&app, request).await?),
    }
}

async fn no_route(uri: Uri) -> ErrorResponse {
    ErrorResponse(Error::not_found(format!(
        "There is no route {}. See {}/openapi.json.",
        uri.path(),
        api::PREFIX
    )))
}

async fn wrong_method(method: axum::http::Method, uri: Uri) -> ErrorResponse {
    ErrorResponse(Error::new(
        Code::MethodNotAllowed,
        format!("{} does not take {method}.", uri.path()),
    ))
}
