//! Calls the API of Gitea or Forgejo, with the credentials that git has for its host.

use std::time::Duration;

use anyhow::Context;
use belay_protocol::limits::truncate;
use belay_protocol::tls;
use reqwest::{Certificate, NoProxy, Proxy, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::address::Address;
use crate::environment::Environment;
use crate::json::{items, text};
use crate::workspaces::jobs::pull_requests::forge::{Error, FailureClass, Result};
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::refused;
use crate::workspaces::process::MAX_TEXT_OUTPUT_BYTES;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_SIZE: u32 = 50;
/// Later pages of a list are ignored.
const MAX_PAGES: u32 = 100;
const MAX_MESSAGE_BYTES: usize = 500;

pub struct Client {
    pub address: Address,
    pub username: String,
    password: String,
    http: reqwest::Client,
    runtime: Runtime,
}

impl Client {
    pub fn new(mirror: &Mirror, address: Address) -> Result<Self> {
        let (username, password) = read_credentials(mirror, &address)?;
        let cannot_start = |error: anyhow::Error| {
            refused(format!(
                "The worker cannot start an HTTP client: {error:#}."
            ))
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| cannot_start(error.into()))?;

        let http =
            build_http_client(&mirror.git.context.env, address.root()).map_err(cannot_start)?;
        Ok(Self {
            address,
            username,
            password,
            http,
            runtime,
        })
    }

    /// `route` is relative to the repository.
    pub fn get(&self, route: &str) -> Result<Value> {
        self.send(self.http.get(self.address.api_url(route)), route)
    }

    pub fn post(&self, route: &str, body: &Value) -> Result<Value> {
        self.send(
            self.http.post(self.address.api_url(route)).json(body),
            route,
        )
    }

    /// Reads every page of a list, which is the reply itself or its field `field`.
    pub fn list(&self, route: &str, field: Option<&str>) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let request = self.http.get(self.address.api_url(route));
            let reply = self.send(
                request.query(&[("limit", PAGE_SIZE), ("page", page)]),
                route,
            )?;
            let listed = items(field.map_or(&reply, |field| &reply[field])).as_slice();
            // A short page need not be the last, because the forge can have a lower limit.
            if listed.is_empty() {
                break;
            }
            all.extend_from_slice(listed);
        }
        Ok(all)
    }

    fn send(&self, request: RequestBuilder, route: &str) -> Result<Value> {
        let url = self.address.api_url(route);
        let request = request.basic_auth(&self.username, Some(&self.password));
        let (status, body) = self
            .runtime
            .block_on(read_reply(request))
            .map_err(|error| {
                let cause = format!("{:#}", anyhow::Error::from(error.without_url()));
                let class = if cause.contains("certificate") {
                    FailureClass::Access
                } else {
                    FailureClass::Transient
                };
                Error::Forge(class, format!("The worker cannot reach {url}: {cause}"))
            })?;
        let reply = serde_json::from_slice::<Value>(&body);
        if status.is_success() {
            return reply.map_err(|_| {
                let message =
                    format!("{url} did not answer with JSON. Check the project's `forge_url`.");
                Error::Forge(FailureClass::Other, message)
            });
        }
        let reply = reply.unwrap_or_default();
        let explanation = truncate(text(&reply["message"]), MAX_MESSAGE_BYTES);
        let mut message = format!("{url} answered {status}. {explanation}");
        if status.is_redirection() {
            message += "If the repository has moved, change the project's `repo`.";
        }
        Err(Error::Forge(classify(status), message))
    }
}

/// The machine's proxy and certificate variables are in `env`, and not in this process's own
/// environment, where reqwest would look for them.
fn build_http_client(env: &Environment, root: &str) -> anyhow::Result<reqwest::Client> {
    let variable = |name: &str| {
        let value = env.get(&name.to_lowercase()).or(env.get(name));
        value.filter(|value| !value.is_empty())
    };
    let is_https = root.starts_with("https:");
    let _ = tls::provider().as_ref().clone().install_default();
    let mut builder = reqwest::Client::builder()
        .timeout(REQUEST_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());

    let proxy_variable = if is_https {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    if let Some(proxy) = variable(proxy_variable).or(variable("ALL_PROXY")) {
        let exceptions = variable("NO_PROXY").and_then(|hosts| NoProxy::from_string(hosts));
        builder = builder.proxy(Proxy::all(proxy)?.no_proxy(exceptions));
    }
    if !is_https {
        builder = builder.tls_certs_only([]);
    } else if let Some(path) = variable("GIT_SSL_CAINFO").or(variable("SSL_CERT_FILE")) {
        let bundle = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
        builder = builder.tls_certs_merge(Certificate::from_pem_bundle(&bundle)?);
    }
    Ok(builder.build()?)
}

/// Stops reading at the size limit, after which the body is no longer valid JSON.
async fn read_reply(request: RequestBuilder) -> reqwest::Result<(StatusCode, Vec<u8>)> {
    let mut response = request.send().await?;
    let mut body = Vec::new();
    while body.len() < MAX_TEXT_OUTPUT_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok((response.status(), body))
}

fn classify(status: StatusCode) -> FailureClass {
    match status.as_u16() {
        401 | 403 => FailureClass::Access,
        408 | 429 | 500.. => FailureClass::Transient,
        _ => FailureClass::Other,
    }
}

/// Returns a user name, and a password or token.
fn read_credentials(mirror: &Mirror, address: &Address) -> Result<(String, String)> {
    let git = mirror.git.clone().with_limit(REQUEST_TIMEOUT.into());
    let query = git.stdin(format!("url={}\n\n", address.credential_url))?;
    let answer = git
        .try_run_with_stdin(&["credential", "fill"], query)?
        .text()?;
    let field = |prefix: &str| answer.lines().find_map(|line| line.strip_prefix(prefix));
    match (field("username="), field("password=")) {
        (Some(username), Some(password)) => Ok((username.to_owned(), password.to_owned())),
        _ => Err(Error::Forge(
            FailureClass::NoLogin,
            format!(
                "Git on the worker has no credentials for {}. Store an access token with the scope \
                 `write:repository` in a git credential helper there.",
                address.root()
            ),
        )),
    }
}
