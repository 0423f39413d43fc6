//! The API's client. Routes come from the declarations, so it knows no operation by name.

mod credentials;
pub mod events;
mod transfers;

use std::error::Error;
use std::time::{Duration, Instant};

use anyhow::Context;
use belay_protocol::api::{BINARY_ROUTE, Declaration, Method, Operation, PREFIX};
use belay_protocol::errors::{Code, Problem};
use belay_protocol::tls;
use reqwest::{RequestBuilder, Response, Url};
use serde_json::{Map, Value};

pub use self::credentials::Credentials;
use crate::local::inside_run;

/// A reply that takes longer is taken for lost, and asked for again.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: String,
    /// How long a call waits for a server that is away.
    patience: Duration,
}

/// Why one try at a request failed.
enum Failure {
    /// The same request may work later.
    Outage(Problem),
    Final(Problem),
}

impl Client {
    /// An agent's calls wait through any outage. A person's are soon given up.
    pub fn new(credentials: &Credentials) -> anyhow::Result<Self> {
        let url = Url::parse(&credentials.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("`{}` is not a URL such as https://host:7420", credentials.url))?;
        let _ = tls::provider().as_ref().clone().install_default();
        let mut http =
            reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        http = match (url.scheme(), &credentials.fingerprint) {
            (_, Some(pin)) => http.tls_backend_preconfigured(tls::pinned(pin.parse().map_err(anyhow::Error::msg)?)),
            ("http", None) => http.tls_certs_only([]),
            (_, None) => http,
        };
        if is_loopback(&url) {
            http = http.no_proxy();
        }
        let patience = if inside_run() { Duration::MAX } else { Duration::from_secs(2) };
        Ok(Self { http: http.build()?, url, token: credentials.token.clone(), patience })
    }

    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience: patience.max(self.patience), ..self.clone() }
    }

    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub async fn call<O: Operation>(&self, input: O::Input) -> Result<O::Output, Problem> {
        decode(self.call_json(&O::DECLARATION, fields_of(&input)).await?)
    }

    /// Every try carries the same idempotency key, so the operation happens once.
    pub async fn call_json(&self, operation: &Declaration, input: Map<String, Value>) -> Result<Value, Problem> {
        let request = self.request(operation, input)?.timeout(REPLY_TIMEOUT);
        let reply = self.persist(|| async {
            let response = self.try_send(copy(&request)?).await?;
            response.bytes().await.map_err(|error| self.unreachable(&error))
        });
        serde_json::from_slice(&reply.await?).map_err(|_| self.not_belay("something that is not JSON"))
    }

    /// For an operation whose reply is a stream of bytes.
    pub async fn open(&self, operation: &Declaration, input: Map<String, Value>) -> Result<Response, Problem> {
        let request = self.request(operation, input)?;
        self.persist(|| async { self.try_send(copy(&request)?).await }).await
    }

    /// The binary that the server runs.
    pub async fn binary(&self) -> Result<Response, Problem> {
        let request = self.http.get(format!("{}{BINARY_ROUTE}", self.url()));
        self.persist(|| async { self.try_send(copy(&request)?).await }).await
    }

    /// For an operation that takes a stream of bytes, which can be tried only once.
    pub async fn upload(
        &self,
        operation: &Declaration,
        input: Map<String, Value>,
        body: reqwest::Body,
    ) -> Result<Value, Problem> {
        let response = self.try_send(self.request(operation, input)?.body(body)).await;
        let response = response.map_err(|(Failure::Outage(problem) | Failure::Final(problem))| problem)?;
        response.json().await.map_err(|_| self.not_belay("something that is not JSON"))
    }

    fn request(&self, operation: &Declaration, mut input: Map<String, Value>) -> Result<RequestBuilder, Problem> {
        input.retain(|_, value| !value.is_null());
        let mut url = self.url.clone();
        for segment in PREFIX.split('/').chain(operation.path.split('/')).filter(|segment| !segment.is_empty()) {
            let segment = match segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(field) => path_segment(operation, field, input.shift_remove(field))?,
                None => segment.to_owned(),
            };
            url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push(&segment);
        }
        let method = operation.method.as_str().parse().expect("a declared method is valid");
        let mut request = self.http.request(method, url);
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        if operation.method != Method::Get {
            request = request.header("Idempotency-Key", uuid::Uuid::new_v4().to_string());
        }
        if operation.has_json_body() {
            return Ok(request.json(&input));
        }
        let pairs = input.iter().flat_map(|(name, value)| {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            values.iter().map(move |value| (name, as_text(value)))
        });
        Ok(request.query(&pairs.collect::<Vec<_>>()))
    }

    async fn persist<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, Problem>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(Failure::Outage(_)) if started.elapsed() < self.patience => tokio::time::sleep(pause).await,
                Err(Failure::Outage(problem) | Failure::Final(problem)) => return Err(problem),
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn try_send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let mut request = request.build().map_err(|error| self.unreachable(&error))?;
        if let Some(mut moved) = self.moved() {
            moved.set_path(request.url().path());
            moved.set_query(request.url().query());
            *request.url_mut() = moved;
        }
        let response = self.http.execute(request).await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        Err(match serde_json::from_slice::<Problem>(&body) {
            Ok(problem) if problem.code.is_transient() => Failure::Outage(problem),
            Ok(problem) => Failure::Final(problem),
            // A proxy answers for a server that is away.
            Err(_) if status.is_server_error() => Failure::Outage(self.not_belay(status)),
            Err(_) => Failure::Final(self.not_belay(status)),
        })
    }

    /// A run's environment cannot change, so its worker lists the server's addresses in a file, the present one last.
    fn moved(&self) -> Option<Url> {
        let moves = std::fs::read_to_string(std::env::var_os("BELAY_MOVES")?).ok()?;
        moves.lines().find(|former| *former == self.url())?;
        moves.lines().next_back()?.parse().ok()
    }

    fn unreachable(&self, error: &reqwest::Error) -> Failure {
        let (url, cause) = (self.url(), root_cause(error));
        let problem = |detail| Code::Unavailable.because(detail);
        match cause.downcast_ref::<rustls::Error>() {
            Some(rustls::Error::InvalidCertificate(_)) => Failure::Final(problem(format!(
                "The certificate of {url} is not trusted ({cause}). If the server made its own, give the fingerprint \
                 that it prints on starting, with `belay login --fingerprint` or in BELAY_FINGERPRINT."
            ))),
            Some(_) => Failure::Final(problem(format!("Cannot make a secure connection to {url}: {cause}."))),
            None => Failure::Outage(problem(format!("Cannot reach Belay at {url}: {cause}."))),
        }
    }

    fn not_belay(&self, answer: impl std::fmt::Display) -> Problem {
        Code::Unavailable.because(format!("{} answered with {answer}. Is that Belay's address?", self.url()))
    }
}

/// Fails only if the request could not be built, and the token is the one part that is not encoded.
fn copy(request: &RequestBuilder) -> Result<RequestBuilder, Failure> {
    request.try_clone().ok_or_else(|| Failure::Final(Code::Unauthenticated.because("The token is malformed.")))
}

pub fn fields_of(input: &impl serde::Serialize) -> Map<String, Value> {
    match serde_json::to_value(input) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("an input is a struct"),
    }
}

pub fn decode<T: serde::de::DeserializeOwned>(reply: Value) -> Result<T, Problem> {
    serde_json::from_value(reply).map_err(|error| {
        Code::Internal.because(format!("Cannot read the server's reply ({error}). Is it newer than this command?"))
    })
}

fn path_segment(operation: &Declaration, field: &str, value: Option<Value>) -> Result<String, Problem> {
    let default = || operation.input_schema()["properties"][field].get("default").cloned();
    let value = value.or_else(default).ok_or_else(|| Code::InvalidInput.because(format!("`{field}` is missing.")))?;
    match as_text(&value) {
        // In a URL, these would name another route.
        text if matches!(&*text, "" | "." | "..") => {
            Err(Code::InvalidInput.because(format!("`{field}` cannot be \"{text}\".")))
        }
        text => Ok(text),
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // `source` skips the error that an I/O error wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref());
    wrapped.map(|inner| inner as &dyn Error).or(error.source()).map_or(error, root_cause)
}
