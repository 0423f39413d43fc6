//! The cookie that carries a browser's session, and the check that keeps other sites from using it.

use axum::http::HeaderValue;
use axum::http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::Response;
use belay_protocol::api::{self, Callers, Declaration, Operation, SignedIn};
use belay_protocol::errors::Code;
use belay_protocol::tokens::{Fingerprint, SESSION_PREFIX};

use super::headers::{Peer, bearer, header};
use super::responses::json;
use crate::api::core::request::{Reply, reply};
use crate::db::identity::tokens::SESSION_TTL;
use crate::{Error, Result};

/// The operations whose reply may open a session.
const SIGN_IN_OPERATIONS: [&str; 5] = [
    api::FinishOidc::DECLARATION.name,
    api::SignIn::DECLARATION.name,
    api::SignInByLink::DECLARATION.name,
    api::AcceptInvitation::DECLARATION.name,
    api::SwitchOrganization::DECLARATION.name,
];

pub struct Cookie {
    name: String,
    secure: bool,
}

impl Cookie {
    /// Browsers store cookies by host and ignore the port, so the name includes the server's
    /// fingerprint. Plain HTTP cannot replace a secure cookie, so the secure one has a different name.
    pub fn for_request(server: Fingerprint, request: &Parts) -> Self {
        let secure = request
            .extensions
            .get::<Peer>()
            .is_some_and(|peer| peer.tls)
            || header(&request.headers, "x-forwarded-proto")
                .is_some_and(|proto| proto.starts_with("https"));
        let prefix = if secure { "__Secure-" } else { "" };
        Self {
            name: format!("{prefix}belay_{:.8}", server.to_string()),
            secure,
        }
    }

    /// The request's bearer token, or else its session. Only the console's own pages may use or open a session.
    pub fn credential(&self, operation: &Declaration, request: &Parts) -> Result<Option<String>> {
        if let Some(token) = bearer(&request.headers) {
            return Ok(Some(token));
        }
        let lines = request
            .headers
            .get_all(COOKIE)
            .iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let value_in = |line: &str| {
            line.split(';').find_map(|pair| {
                Some(
                    pair.trim()
                        .strip_prefix(&self.name)?
                        .strip_prefix('=')?
                        .to_owned(),
                )
            })
        };
        let session = lines.into_iter().find_map(|line| value_in(&line));
        if session.is_some() || operation.callers == Callers::Anyone {
            require_same_origin(request)?;
        }
        Ok(session)
    }

    /// Renders a reply. A session's secret goes into the cookie, where no script can read it.
    pub fn respond(&self, operation: &Declaration, text: Reply) -> Result<Response> {
        if operation.name == api::SignOut::DECLARATION.name {
            return Ok(self.set(json(text), "", 0));
        }
        if SIGN_IN_OPERATIONS.contains(&operation.name)
            && let Ok(mut signed_in) = serde_json::from_str::<SignedIn>(&text)
            && let Some(secret) = signed_in
                .token
                .take_if(|token| token.starts_with(SESSION_PREFIX))
        {
            return Ok(self.set(json(reply(&signed_in)?), &secret, SESSION_TTL.as_secs()));
        }
        Ok(json(text))
    }

    fn set(&self, mut response: Response, value: &str, seconds: u64) -> Response {
        let name = &self.name;
        let path = api::PREFIX;
        let secure = if self.secure { "; Secure" } else { "" };
        let cookie = format!(
            "{name}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"
        );
        response.headers_mut().insert(
            SET_COOKIE,
            HeaderValue::from_str(&cookie).expect("a token is ASCII"),
        );
        response
    }
}

pub fn require_same_origin(request: &Parts) -> Result<()> {
    if !is_cross_origin(request) {
        return Ok(());
    }
    Err(Error::new(
        Code::CrossSite,
        "This request came from another site's page. If a proxy is in front, it must pass on the `Host` \
         header, or set `X-Forwarded-Host`.",
    ))
}

/// `SameSite` admits other ports and sibling hosts, such as a page that an agent serves, so this
/// checks the origin. Browsers send `Sec-Fetch-Site` only over TLS or to localhost, but they send
/// `Origin` with every request that changes something.
fn is_cross_origin(request: &Parts) -> bool {
    if let Some(site) = request.headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = header(&request.headers, ORIGIN.as_str()) else {
        return false;
    };
    let hosts = [
        header(&request.headers, HOST.as_str()),
        request
            .uri
            .authority()
            .map(|authority| authority.to_string()),
        header(&request.headers, "x-forwarded-host"),
    ];
    let origin = origin.split_once("://").map(|(_, host)| host);
    !hosts
        .iter()
        .flatten()
        .any(|host| origin.is_some_and(|origin| origin.eq_ignore_ascii_case(host)))
}
