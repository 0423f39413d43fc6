//! `GET /healthz`. It needs no token, so it names no path and no content.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::responses::json;
use crate::app::App;
use crate::{Error, database_damage};

pub async fn health(State(app): State<Arc<App>>) -> Response {
    if database_damage::get().is_some() {
        let detail = Error::damaged_database().to_string();
        let body = serde_json::json!({ "status": "damaged", "detail": detail });
        return (StatusCode::SERVICE_UNAVAILABLE, json(body.to_string())).into_response();
    }
    // Everything else still works, so a load balancer should keep using the server.
    if app.damaged_blobs.load(Relaxed) > 0 {
        let detail = "Stored files are damaged or missing. `belay doctor` on the server's machine \
                      explains how to restore them.";
        return json(serde_json::json!({ "status": "degraded", "detail": detail }).to_string());
    }
    json(r#"{"status":"ok"}"#.to_owned())
}
