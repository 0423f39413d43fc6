//! Sends requests, classifies their failures, and retries the transient ones with backoff.

use std::error::Error;
use std::fmt::Display;
use std::time::{Duration, Instant};

use belay_protocol::errors::{Code, Problem};
use reqwest::{RequestBuilder, Response, StatusCode, Url};

use super::Client;

const INITIAL_BACKOFF: Duration = Duration::from_millis(50);
pub(super) const MAX_BACKOFF: Duration = Duration::from_secs(2);

/// Why one attempt at a request failed.
pub(super) enum AttemptError {
    /// The same request may succeed later.
    Transient(Problem),
    Permanent(Problem),
}

impl AttemptError {
    pub(super) fn into_problem(self) -> Problem {
        match self {
            Self::Transient(problem) | Self::Permanent(problem) => problem,
        }
    }
}

impl Client {
    /// Repeats `attempt` until it succeeds, fails permanently, or the retry timeout has passed.
    pub(super) async fn retry<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, Problem>
    where
        F: Future<Output = Result<T, AttemptError>>,
    {
        let started = Instant::now();
        let mut backoff = INITIAL_BACKOFF;
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(AttemptError::Transient(_)) if started.elapsed() < self.retry_timeout => {}
                Err(error) => return Err(error.into_problem()),
            }
            tokio::time::sleep(backoff).await;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    pub(super) async fn send_once(
        &self,
        request: RequestBuilder,
    ) -> Result<Response, AttemptError> {
        let mut request = request
            .build()
            .map_err(|error| self.connection_error(&error))?;
        if let Some(mut url) = self.moved_server_url() {
            url.set_path(request.url().path());
            url.set_query(request.url().query());
            *request.url_mut() = url;
        }
        let response = self
            .http
            .execute(request)
            .await
            .map_err(|error| self.connection_error(&error))?;
        let status = response.status();
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response);
        }
        let body = response
            .bytes()
            .await
            .map_err(|error| self.connection_error(&error))?;
        Err(match serde_json::from_slice::<Problem>(&body) {
            Ok(problem) if problem.code.is_transient() => AttemptError::Transient(problem),
            Ok(problem) => AttemptError::Permanent(problem),
            // A reverse proxy responds like this while the server is down.
            Err(_) if status.is_server_error() => {
                AttemptError::Transient(self.unexpected_response(status))
            }
            Err(_) => AttemptError::Permanent(self.unexpected_response(status)),
        })
    }

    /// Returns the server's current address, if it has moved during an agent's run. A run's
    /// environment cannot change, so the worker lists the server's addresses in the file that
    /// `BELAY_MOVES` names, with the current one last.
    fn moved_server_url(&self) -> Option<Url> {
        let addresses = std::fs::read_to_string(std::env::var_os("BELAY_MOVES")?).ok()?;
        if !addresses.lines().any(|address| address == self.url()) {
            return None;
        }
        addresses.lines().next_back()?.parse().ok()
    }

    /// TLS errors are permanent. Other connection errors are transient.
    pub(super) fn connection_error(&self, error: &reqwest::Error) -> AttemptError {
        let url = self.url();
        let cause = root_cause(error);
        let unavailable = |detail| Code::Unavailable.with_detail(detail);
        match cause.downcast_ref::<rustls::Error>() {
            Some(rustls::Error::InvalidCertificate(_)) => {
                AttemptError::Permanent(unavailable(format!(
                    "The certificate of {url} is not trusted ({cause}). If it is self-signed, pass the \
                 fingerprint that the server prints at startup to `belay login --fingerprint`, or \
                 set BELAY_FINGERPRINT."
                )))
            }
            Some(_) => AttemptError::Permanent(unavailable(format!(
                "Cannot make a secure connection to {url}: {cause}."
            ))),
            None => AttemptError::Transient(unavailable(format!(
                "Cannot reach Belay at {url}: {cause}."
            ))),
        }
    }

    /// The error for a response that a Belay server would not send.
    pub(super) fn unexpected_response(&self, description: impl Display) -> Problem {
        Code::Unavailable.with_detail(format!(
            "{} answered with {description}. Is that Belay's address?",
            self.url()
        ))
    }
}

/// Cloning fails only if the request is invalid. The token is the only part that is not encoded,
/// so it must be the cause.
pub(super) fn clone_request(request: &RequestBuilder) -> Result<RequestBuilder, AttemptError> {
    request.try_clone().ok_or_else(|| {
        AttemptError::Permanent(Code::Unauthenticated.with_detail("The token is malformed."))
    })
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // `io::Error::source` skips the wrapped error itself, so unwrap it here.
    if let Some(wrapped) = error
        .downcast_ref::<std::io::Error>()
        .and_then(|error| error.get_ref())
    {
        return root_cause(wrapped);
    }
    match error.source() {
        Some(source) => root_cause(source),
        None => error,
    }
}
