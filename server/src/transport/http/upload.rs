//! Hands a request's body on as a stream, so that memory stays flat whatever its size.

use std::time::Duration;

use axum::body::BodyDataStream;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, EXPECT};
use futures_util::{StreamExt, stream};

use crate::Error;
use crate::api::core::request::Body;

/// A body that is silent for this long is given up.
const SILENCE: Duration = Duration::from_secs(120);
/// A refused body is read and thrown away for this long, since a client that is cut off while sending hears no reply.
const LINGER: Duration = Duration::from_secs(2);

struct Unread {
    rest: Option<BodyDataStream>,
    /// A client that asked whether to go on sends nothing until the first read.
    flowing: bool,
}

impl Drop for Unread {
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take().filter(|_| self.flowing)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let drain = async move { while let Some(Ok(_)) = rest.next().await {} };
            runtime.spawn(async { tokio::time::timeout(LINGER, drain).await });
        }
    }
}

pub fn body(headers: &HeaderMap, body: axum::body::Body) -> Body {
    let unread = Unread { rest: Some(body.into_data_stream()), flowing: !headers.contains_key(EXPECT) };
    let bytes = stream::try_unfold(unread, async |mut unread| {
        let Some(rest) = &mut unread.rest else { return Ok(None) };
        unread.flowing = true;
        match tokio::time::timeout(SILENCE, rest.next()).await {
            Ok(Some(Ok(piece))) => Ok(Some((piece, unread))),
            Ok(Some(Err(error))) => Err(Error::invalid_input(format!("The body was cut off: {error}."))),
            Ok(None) => {
                unread.rest = None;
                Ok(None)
            }
            Err(_) => Err(Error::invalid_input(format!("The body stopped for {} seconds.", SILENCE.as_secs()))),
        }
    });
    let length = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    Body { length, bytes: bytes.boxed() }
}
