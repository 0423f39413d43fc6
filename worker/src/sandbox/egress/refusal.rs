//! Why a connection was not made, in words for the program that asked and for whoever reads its
//! output.

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};

use super::forward::Body;

pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    pub fn unreachable(host: &impl std::fmt::Display, cause: impl Into<anyhow::Error>) -> Self {
        let cause = cause.into();
        let message = format!("The sandbox's proxy cannot reach {host}: {cause:#}");
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    /// The message is the reason phrase too, since many programs show no more of a failed CONNECT.
    pub fn into_response(self) -> Response<Body> {
        let body = Full::new(Bytes::from(format!("{}\n", self.message)));
        let mut response = Response::new(Either::Right(body));
        *response.status_mut() = self.status;
        let plain_text = HeaderValue::from_static("text/plain; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, plain_text);
        if let Ok(reason) = ReasonPhrase::try_from(self.message) {
            response.extensions_mut().insert(reason);
        }
        response
    }
}
