//! Passes a request's body on as a stream, so that memory use does not depend on its size.

use std::time::Duration;

use axum::body::BodyDataStream;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, EXPECT};
use futures_util::{StreamExt, stream};

use crate::Error;
use crate::api::core::request::Body;

/// The upload fails if no byte arrives for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// A rejected body is read and discarded for this long, because a client that is disconnected while
/// sending does not read the reply.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The unread part of a body. Dropping it drains the body in the background.
struct BodyReader {
    rest: Option<BodyDataStream>,
    /// False until the first read for a client that sent `Expect: 100-continue`.
    is_sending: bool,
}

impl Drop for BodyReader {
    fn drop(&mut self) {
        if self.is_sending
            && let Some(mut rest) = self.rest.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let drain = async move { while let Some(Ok(_)) = rest.next().await {} };
            runtime.spawn(async { tokio::time::timeout(DRAIN_TIMEOUT, drain).await });
        }
    }
}

pub fn body(headers: &HeaderMap, body: axum::body::Body) -> Body {
    let reader = BodyReader {
        rest: Some(body.into_data_stream()),
        is_sending: !headers.contains_key(EXPECT),
    };
    let bytes = stream::try_unfold(reader, async |mut reader| {
        let Some(rest) = &mut reader.rest else {
            return Ok(None);
        };
        reader.is_sending = true;
        match tokio::time::timeout(IDLE_TIMEOUT, rest.next()).await {
            Ok(Some(Ok(chunk))) => Ok(Some((chunk, reader))),
            Ok(Some(Err(error))) => Err(Error::invalid_input(format!(
                "The body was cut off: {error}."
            ))),
            Ok(None) => {
                reader.rest = None;
                Ok(None)
            }
            Err(_) => Err(Error::invalid_input(format!(
                "The body stopped for {} seconds.",
                IDLE_TIMEOUT.as_secs()
            ))),
        }
    });
    let length = headers
        .get(CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok());
    Body {
        length,
        bytes: bytes.boxed(),
    }
}
