//! Serves the console's built files, which are embedded in the binary. This crate knows nothing
//! about the API or authentication.

use axum::Router;
use axum::extract::Path;
use axum::http::header::*;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

const INDEX_HTML: &str = include_str!(concat!(env!("OUT_DIR"), "/app/dist/index.html"));

/// File names and contents. Each name includes a content hash, and each text file also has a
/// gzipped copy whose name ends in `.gz`.
const ASSETS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// Forbids inline scripts and styles, and all content from other hosts.
const SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Handles every path outside the API. Any path that is not an asset gets `index.html`, and the
/// console routes it in the browser.
pub fn router() -> Router {
    Router::new()
        .route("/assets/{*name}", get(serve_asset))
        .fallback_service(get(serve_index))
}

async fn serve_index() -> impl IntoResponse {
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CACHE_CONTROL, "no-cache"),
        (CONTENT_SECURITY_POLICY, SECURITY_POLICY),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, INDEX_HTML)
}

async fn serve_asset(Path(name): Path<String>, request_headers: HeaderMap) -> Response {
    let Some(plain) = find_asset(&name) else {
        return (
            StatusCode::NOT_FOUND,
            "This release of the console has no such file.",
        )
            .into_response();
    };
    let headers = [
        (CONTENT_TYPE, media_type(&name)),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    if accepts_gzip(&request_headers)
        && let Some(compressed) = find_asset(&format!("{name}.gz"))
    {
        return (headers, [(CONTENT_ENCODING, "gzip")], compressed).into_response();
    }
    (headers, plain).into_response()
}

fn find_asset(name: &str) -> Option<&'static [u8]> {
    ASSETS
        .iter()
        .find(|(asset_name, _)| *asset_name == name)
        .map(|(_, bytes)| *bytes)
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let values = headers
        .get_all(ACCEPT_ENCODING)
        .iter()
        .filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, ""));
        coding.trim() == "gzip" && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
