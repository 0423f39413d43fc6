//! Sends stored bytes, never as anything that a browser would run.

use std::io::SeekFrom;
use std::ops::Range;

use axum::body::Body;
use axum::http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_SECURITY_POLICY,
    CONTENT_TYPE, ETAG, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use belay_protocol::api::File;
use belay_protocol::errors::Code;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::headers::header;
use super::responses::Refusal;
use super::self_binary::Program;
use crate::api::core::request::{Content, Request};
use crate::api::files::handlers as file_handlers;
use crate::app::App;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 256 * 1024;
const INERT: [(HeaderName, &str); 4] = [
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    // Access can end, so a browser asks each time.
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
    Ok((INERT, [(CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}

pub fn program(program: &'static Program) -> Response {
    let about = [(CONTENT_TYPE, "application/octet-stream".to_owned()), (CONTENT_LENGTH, program.size.to_string())];
    (INERT, about, Body::from_stream(program.bytes())).into_response()
}

pub async fn file(app: &App, request: Request, headers: &HeaderMap) -> Result<Response> {
    let (file, mut content) = file_handlers::file_content(app, request).await?;
    let (tag, size) = (format!("\"{}\"", file.sha256), file.size);
    if header(headers, "if-none-match").is_some_and(|tags| tags.contains(&tag)) {
        return Ok((StatusCode::NOT_MODIFIED, INERT, [(ETAG, tag)]).into_response());
    }
    let asked = header(headers, "range").filter(|_| header(headers, "if-range").is_none_or(|only| only == tag));
    let range = asked.and_then(|asked| range(&asked, size));
    if range.as_ref().is_some_and(Range::is_empty) {
        let error = Error::new(Code::RangeNotSatisfiable, format!("The file has only {size} bytes."));
        return Ok(([(CONTENT_RANGE, format!("bytes */{size}"))], Refusal(error)).into_response());
    }
    let part = range.as_ref().map(|it| [(CONTENT_RANGE, format!("bytes {}-{}/{size}", it.start, it.end - 1))]);
    let status = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let Range { start, end } = range.unwrap_or(0..size);
    content.seek(SeekFrom::Start(start)).await?;
    let about = [
        (CONTENT_DISPOSITION, disposition(&file)),
        (CONTENT_TYPE, file.media_type),
        (CONTENT_LENGTH, (end - start).to_string()),
        (ACCEPT_RANGES, "bytes".to_owned()),
        (ETAG, tag),
    ];
    Ok((status, INERT, about, part, streamed(content.take(end - start))).into_response())
}

/// Empty if it lies beyond the file. `None` if it is anything but one range of bytes, which gets the whole file.
fn range(asked: &str, size: u64) -> Option<Range<u64>> {
    let number = |text: &str| text.parse::<u64>().ok();
    match asked.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", count) => Some(size.saturating_sub(number(count)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then_some(first..last.saturating_add(1).min(size))
        }
    }
}

/// RFC 6266: the name in full, and a tame one for clients that know no better.
fn disposition(file: &File) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    let how = if file.media_type.starts_with("image/") { "inline" } else { "attachment" };
    let tame = file.name.replace(|it: char| !it.is_ascii_alphanumeric() && !" .-".contains(it), "_");
    format!("{how}; filename=\"{tame}\"; filename*=UTF-8''{}", utf8_percent_encode(&file.name, ESCAPED))
}
