//! The entries of `allow_hosts`, which the server validates and the sandbox's proxy applies.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use url::Host;

/// `example.com`, `*.example.com`, `*`, an address or a range such as `10.0.0.0/8`. All but a range
/// may end in `:PORT`, and otherwise match every port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Any,
    SubdomainsOf(String),
    One(Host),
    Range(IpNet),
}

impl HostPattern {
    /// `host` must come from [`parse_host`].
    pub fn matches(&self, host: &Host, port: u16) -> bool {
        let matches_host = match (&self.hosts, host) {
            (Hosts::Any, _) => true,
            (Hosts::One(only), _) => only == host,
            (Hosts::SubdomainsOf(parent), Host::Domain(name)) => name
                .strip_suffix(parent)
                .is_some_and(|subdomain| subdomain.ends_with('.')),
            (Hosts::Range(range), Host::Ipv4(address)) => range.contains(&IpAddr::V4(*address)),
            (Hosts::Range(range), Host::Ipv6(address)) => range.contains(&IpAddr::V6(*address)),
            _ => false,
        };
        matches_host && self.port.is_none_or(|only| only == port)
    }

    /// Whether `entry` names one host, and this pattern matches it on each port that `entry` does.
    pub fn covers(&self, entry: &Self) -> bool {
        let Hosts::One(host) = &entry.hosts else {
            return false;
        };
        self.port.is_none_or(|port| entry.port == Some(port))
            && self.matches(host, entry.port.unwrap_or_default())
    }

    pub fn is_wildcard(&self) -> bool {
        matches!(self.hosts, Hosts::Any | Hosts::SubdomainsOf(_))
    }
}

/// Parses a name or an address into one spelling: lower case, ASCII, and without a final dot.
pub fn parse_host(text: &str) -> Option<Host> {
    let host = Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()?;
    let is_label = |label: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        (1..=63).contains(&label.len()) && label.bytes().all(is_allowed)
    };
    match &host {
        Host::Domain(name) if name.len() > 253 || !name.split('.').all(is_label) => None,
        _ => Some(host),
    }
}

fn parse_pattern(text: &str) -> Option<HostPattern> {
    if let Ok(range) = text.parse() {
        let hosts = Hosts::Range(range);
        return Some(HostPattern { hosts, port: None });
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (text, None),
    };
    let hosts = match host.strip_prefix("*.").map(parse_host) {
        _ if host == "*" => Hosts::Any,
        Some(Some(Host::Domain(parent))) => Hosts::SubdomainsOf(parent),
        Some(_) => return None,
        None => Hosts::One(parse_host(host)?),
    };
    Some(HostPattern { hosts, port })
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_pattern(text).ok_or_else(|| {
            format!(
                "`{text}` is not a host. Write a name such as example.com, *.example.com or \
                 example.com:8443, or an address, with no scheme or path"
            )
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => formatter.write_str("*")?,
            Hosts::SubdomainsOf(parent) => write!(formatter, "*.{parent}")?,
            Hosts::One(host) => host.fmt(formatter)?,
            Hosts::Range(range) => range.fmt(formatter)?,
        }
        match self.port {
            Some(port) => write!(formatter, ":{port}"),
            None => Ok(()),
        }
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_only_the_hosts_that_it_names() {
        for (pattern, host, port, expected) in [
            ("example.com", "EXAMPLE.com.", 443, true),
            ("example.com", "www.example.com", 443, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            ("*.example.com", "badexample.com", 443, false),
            ("example.com:8443", "example.com", 443, false),
            ("bücher.example", "xn--bcher-kva.example", 80, true),
            ("10.0.0.0/8", "10.1.2.3", 22, true),
            ("10.0.0.0/8", "11.1.2.3", 22, false),
            ("127.0.0.1", "0x7f.1", 80, true),
            ("[::1]:80", "[::1]", 80, true),
            ("*", "example.com", 1, true),
        ] {
            let parsed: HostPattern = pattern.parse().unwrap();
            let matches = parsed.matches(&parse_host(host).unwrap(), port);
            assert_eq!(matches, expected, "{pattern} and {host}:{port}");
            assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
    }

    #[test]
    fn other_text_is_not_a_pattern() {
        for text in [
            "",
            "https://example.com",
            "example.com/a",
            "a*.com",
            "*.",
            "a b",
            "a:99999",
        ] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
