//! The endpoints that a CLI needs, with the keys and logins that belong to each.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use belay_protocol::hosts::parse_host;
use url::{Host, Url};

use super::keys::Key;
use super::login::Login;

#[derive(Clone, Default)]
pub struct ModelAccess {
    /// At most one for each host and port.
    pub endpoints: Vec<Endpoint>,
    pub logins: Vec<Arc<Login>>,
    /// The CLI's own variables for a file of certificate authorities.
    pub certificate_variables: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Endpoint {
    pub origin: Origin,
    pub keys: Vec<Key>,
    /// False if the agent's variables chose it. It is then subject to `allow_hosts`.
    pub is_always_allowed: bool,
    /// The login that is refreshed here.
    pub refreshes: Option<Arc<Login>>,
}

/// Displayed as `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub is_tls: bool,
    pub host: Host,
    pub port: u16,
}

impl ModelAccess {
    pub fn endpoint_at(&self, origin: &Origin) -> Option<&Endpoint> {
        self.endpoints
            .iter()
            .find(|endpoint| endpoint.is_at(origin))
    }

    pub(super) fn has_endpoint_for(&self, key: &Key) -> bool {
        let mut sent = self.endpoints.iter().flat_map(|endpoint| &endpoint.keys);
        sent.any(|other| other.placeholder == key.placeholder)
    }

    pub(super) fn add(&mut self, new: Endpoint) {
        let mut endpoints = self.endpoints.iter_mut();
        let Some(known) = endpoints.find(|endpoint| endpoint.is_at(&new.origin)) else {
            self.endpoints.push(new);
            return;
        };
        // An agent's variable must not choose the scheme by which the owner's key travels.
        if new.is_always_allowed && !known.is_always_allowed {
            known.origin = new.origin;
            known.is_always_allowed = true;
            known.refreshes = new.refreshes;
        }
        known.keys.extend(new.keys);
    }
}

impl Endpoint {
    /// Whether the gateway must end TLS to add a key.
    pub fn ends_tls(&self) -> bool {
        self.origin.is_tls && !self.keys.is_empty()
    }

    fn is_at(&self, origin: &Origin) -> bool {
        self.origin.host == origin.host && self.origin.port == origin.port
    }
}

impl Origin {
    pub fn parse(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let is_tls = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        Some(Self {
            is_tls,
            host: parse_host(url.host_str()?)?,
            port: url.port_or_known_default()?,
        })
    }

    pub fn url(&self) -> String {
        let scheme = if self.is_tls { "https" } else { "http" };
        format!("{scheme}://{self}")
    }

    /// `None` for a name.
    pub fn address(&self) -> Option<SocketAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some((address, self.port).into()),
            Host::Ipv6(address) => Some((address, self.port).into()),
        }
    }

    /// Without the brackets of an IPv6 address.
    pub fn bare_host(&self) -> String {
        match self.address() {
            Some(address) => address.ip().to_string(),
            None => self.host.to_string(),
        }
    }

    pub fn host_header(&self) -> String {
        match (self.is_tls, self.port) {
            (false, 80) | (true, 443) => self.host.to_string(),
            _ => self.to_string(),
        }
    }

    /// The entry of `allow_hosts` that would allow it.
    pub fn list_entry(&self) -> String {
        match self.port {
            80 | 443 => self.host.to_string(),
            _ => self.to_string(),
        }
    }

    /// Whether a program in the sandbox looks for it on the sandbox's own 127.0.0.1.
    pub fn is_localhost(&self) -> bool {
        match &self.host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED].contains(address),
            Host::Ipv6(_) => false,
        }
    }

    pub fn is_loopback(&self) -> bool {
        let address = self.address().map(|address| address.ip());
        self.is_localhost() || address.as_ref().is_some_and(IpAddr::is_loopback)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}
