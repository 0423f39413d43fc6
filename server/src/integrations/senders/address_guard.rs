//! Keeps notifications away from the server's own networks, unless the operator allows them.
//!
//! Senders connect to exactly the IP addresses that were checked here, so a host name cannot
//! resolve to another address between the check and the connection.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::SendError;

/// Which IP addresses a destination may have.
#[derive(Clone, Copy)]
pub struct AddressPolicy {
    pub allow_internal: bool,
}

impl AddressPolicy {
    /// Resolves a host name, and fails if any of its addresses is not allowed.
    pub(super) async fn resolve(self, host: &str, port: u16) -> Result<Vec<SocketAddr>, SendError> {
        let addresses: Vec<_> = tokio::net::lookup_host((host, port))
            .await
            .map_err(|error| SendError::temporary(format!("Cannot resolve {host}: {error}.")))?
            .collect();
        for address in &addresses {
            self.check(host, address.ip())
                .map_err(SendError::permanent)?;
        }
        Ok(addresses)
    }

    pub(super) fn check(self, host: &str, ip: IpAddr) -> Result<(), String> {
        let is_public = match ip {
            IpAddr::V4(ip) => is_public_v4(ip),
            IpAddr::V6(ip) => is_public_v6(ip),
        };
        if is_public || self.allow_internal {
            return Ok(());
        }
        Err(format!(
            "{host} is an internal address. The server's operator can permit it with \
             --allow-internal-destinations."
        ))
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // "This network", multicast and above, carrier-grade NAT, IETF assignments, and benchmarking.
    let reserved = matches!(
        ip.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..]
    );
    !(reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    let embeds_public_v4 = |high: u16, low: u16| {
        is_public_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
    };
    match ip.segments() {
        // Mapped, NAT64 and 6to4 addresses embed an IPv4 address.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => embeds_public_v4(high, low),
        // Teredo tunnels.
        [0x2001, 0, ..] => false,
        // Global unicast.
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_need_no_permission() {
        let policy = AddressPolicy {
            allow_internal: false,
        };
        let is_allowed = |ip: &str| policy.check("host", ip.parse().unwrap()).is_ok();
        let internal = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.0.1 \
            192.168.0.1 224.0.0.1 :: ::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: \
            fc00::1 fe80::1";
        for ip in internal.split(' ') {
            assert!(!is_allowed(ip), "{ip}");
        }
        for ip in [
            "100.128.0.1",
            "172.32.0.1",
            "203.0.113.7",
            "::ffff:203.0.113.7",
            "2001:db8::1",
        ] {
            assert!(is_allowed(ip), "{ip}");
        }
    }
}
