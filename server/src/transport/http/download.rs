//! Sends stored files and long text, with headers that stop a browser from running them.

use std::io::SeekFrom;
use std::ops::Range;

use axum::body::Body;
use axum::http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE,
    CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use belay_protocol::api::File;
use belay_protocol::errors::Code;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::headers::header;
use super::responses::ErrorResponse;
use crate::api::core::request::{Content, Request};
use crate::api::files::handlers as file_handlers;
use crate::app::App;
use crate::self_binary::SelfBinary;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 256 * 1024;
const SAFETY_HEADERS: [(HeaderName, &str); 4] = [
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
    // Access can be revoked, so a browser must revalidate each time.
    (CACHE_CONTROL, "private, no-cache"),
];

fn streamed(bytes: impl AsyncRead + Send + 'static) -> Body {
    Body::from_stream(ReaderStream::with_capacity(bytes, CHUNK_BYTES))
}

pub async fn text(content: Content) -> Result<Response> {
    let body = match content {
        Content::Text(text) => Body::from(text),
        Content::File(file) => streamed(file),
    };
    Ok((
        SAFETY_HEADERS,
        [(CONTENT_TYPE, "text/plain; charset=utf-8")],
        body,
    )
        .into_response())
}

pub fn binary(binary: &'static SelfBinary) -> Response {
    let content_headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, binary.size.to_string()),
    ];
    (
        SAFETY_HEADERS,
        content_headers,
        Body::from_stream(binary.bytes()),
    )
        .into_response()
}

pub async fn file(app: &App, request: Request, headers: &HeaderMap) -> Result<Response> {
    let (file, mut content) = file_handlers::file_content(app, request).await?;
    let etag = format!("\"{}\"", file.sha256);
    let size = file.size;
    if header(headers, "if-none-match").is_some_and(|tags| tags.contains(&etag)) {
        return Ok((StatusCode::NOT_MODIFIED, SAFETY_HEADERS, [(ETAG, etag)]).into_response());
    }
    let range_applies = header(headers, "if-range").is_none_or(|expected| expected == etag);
    let range = match header(headers, "range") {
        Some(text) if range_applies => parse_range(&text, size),
        _ => None,
    };
    if range.as_ref().is_some_and(Range::is_empty) {
        let error = Error::new(
            Code::RangeNotSatisfiable,
            format!("The file has only {size} bytes."),
        );
        return Ok((
            [(CONTENT_RANGE, format!("bytes */{size}"))],
            ErrorResponse(error),
        )
            .into_response());
    }
    let content_range = range.as_ref().map(|range| {
        [(
            CONTENT_RANGE,
            format!("bytes {}-{}/{size}", range.start, range.end - 1),
        )]
    });
    let status = if content_range.is_some() {
        StatusCode::PARTIAL_CONTENT
    } else {
        StatusCode::OK
    };
    let Range { start, end } = range.unwrap_or(0..size);
    content.seek(SeekFrom::Start(start)).await?;
    let content_headers = [
        (CONTENT_DISPOSITION, disposition(&file)),
        (CONTENT_TYPE, file.media_type),
        (CONTENT_LENGTH, (end - start).to_string()),
        (ACCEPT_RANGES, "bytes".to_owned()),
        (ETAG, etag),
    ];
    Ok((
        status,
        SAFETY_HEADERS,
        content_headers,
        content_range,
        streamed(content.take(end - start)),
    )
        .into_response())
}

/// The range is empty if it lies beyond the file. Anything but a single byte range gives `None`,
/// and the client gets the whole file.
fn parse_range(text: &str, size: u64) -> Option<Range<u64>> {
    let number = |text: &str| text.parse::<u64>().ok();
    match text.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", count) => Some(size.saturating_sub(number(count)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let first = number(first)?;
            let last = number(last)?;
            (first <= last).then_some(first..last.saturating_add(1).min(size))
        }
    }
}

/// RFC 6266: the full name, and an ASCII fallback for clients that do not support `filename*`.
fn disposition(file: &File) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    let kind = if file.media_type.starts_with("image/") {
        "inline"
    } else {
        "attachment"
    };
    let fallback = file.name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !" .-".contains(c),
        "_",
    );
    format!(
        "{kind}; filename=\"{fallback}\"; filename*=UTF-8''{}",
        utf8_percent_encode(&file.name, ESCAPED)
    )
}
