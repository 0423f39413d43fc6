//! Which hosts and addresses the machine's owner lets a sandbox reach. These functions are pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use belay_protocol::hosts::HostPattern;
use url::Host;

pub fn is_listed(list: &[HostPattern], host: &Host, port: u16) -> bool {
    list.iter().any(|pattern| pattern.matches(host, port))
}

/// Whether a connection to `host` may go to `address`, which is the host itself or what it resolved
/// to. An address of this machine counts as private, whatever its range.
pub fn allows_address(
    bounds: &[HostPattern],
    host: &Host,
    port: u16,
    address: IpAddr,
    is_this_machine: bool,
) -> bool {
    let address = unwrap_ipv4(address);
    if is_public(address) && !is_this_machine {
        return true;
    }
    let literal = match address {
        IpAddr::V4(address) => Host::Ipv4(address),
        IpAddr::V6(address) => Host::Ipv6(address),
    };
    bounds
        .iter()
        .filter(|pattern| !pattern.is_wildcard())
        .any(|pattern| pattern.matches(host, port) || pattern.matches(&literal, port))
}

/// The IPv4 address that an IPv4-mapped, NAT64 or 6to4 address leads to. Others are unchanged.
fn unwrap_ipv4(address: IpAddr) -> IpAddr {
    let IpAddr::V6(ipv6) = address else {
        return address;
    };
    match ipv6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into()
        }
        _ => address,
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_ipv4(address),
        IpAddr::V6(address) => is_public_ipv6(address),
    }
}

fn is_public_ipv4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        // "This network", and multicast with everything above it.
        [0 | 224.., ..]
            // Carrier-grade NAT, which VPNs use too.
            | [100, 64..=127, ..]
            // Protocol assignments, and benchmarking.
            | [192, 0, 0, _]
            | [198, 18..=19, ..]
            // Azure's platform services, at an address that looks public.
            | [168, 63, 129, 16]
    );
    !(is_special || address.is_loopback() || address.is_private() || address.is_link_local())
}

/// Only 2000::/3 is global. Within it, Teredo's range tunnels to IPv4 addresses.
fn is_public_ipv6(address: Ipv6Addr) -> bool {
    match address.segments() {
        [0x2001, 0, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use belay_protocol::hosts::parse_host;

    use super::*;

    /// Whether `mirror.example.com:443` may resolve to `address`.
    fn check(bounds: &[&str], address: &str, is_this_machine: bool) -> bool {
        let bounds: Vec<HostPattern> = bounds.iter().map(|text| text.parse().unwrap()).collect();
        let host = parse_host("mirror.example.com").unwrap();
        let address = address.parse().unwrap();
        allows_address(&bounds, &host, 443, address, is_this_machine)
    }

    #[test]
    fn a_wildcard_allows_only_public_addresses() {
        let public = "203.0.113.7 100.63.0.1 100.128.0.1 172.32.0.1 223.1.1.1 2001:db8::1 \
                      ::ffff:203.0.113.7 64:ff9b::cb00:7107";
        for address in public.split_whitespace() {
            assert!(check(&["*"], address, false), "{address}");
            assert!(!check(&["*"], address, true), "{address}");
        }
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 \
                       192.168.1.1 169.254.1.1 100.64.0.1 100.127.0.1 192.0.0.8 198.18.0.1 \
                       224.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fc00::1 fd00::1 ff02::1 \
                       ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 \
                       2002:7f00:1::1 2001::1";
        for address in private.split_whitespace() {
            assert!(!check(&["*", "*.example.com"], address, false), "{address}");
        }
    }

    #[test]
    fn a_private_address_needs_an_entry_that_names_it() {
        for (entry, address, expected) in [
            ("mirror.example.com", "10.0.0.1", true),
            ("mirror.example.com:443", "10.0.0.1", true),
            ("mirror.example.com:80", "10.0.0.1", false),
            ("other.example.com", "10.0.0.1", false),
            ("10.0.0.1", "10.0.0.1", true),
            ("10.0.0.1", "10.0.0.2", false),
            ("10.0.0.0/8", "10.9.9.9", true),
            ("10.0.0.0/8", "::ffff:10.9.9.9", true),
            ("10.0.0.0/8", "127.0.0.1", false),
            ("::/0", "::ffff:127.0.0.1", false),
            ("fd00::/8", "fd00::1", true),
        ] {
            let allowed = check(&["*", entry], address, false);
            assert_eq!(allowed, expected, "{entry} and {address}");
        }
    }
}
