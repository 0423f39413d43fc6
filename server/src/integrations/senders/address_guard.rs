//! Keeps notifications off the server's own networks, unless the operator allows it.
//! Senders connect to the very addresses that were checked here, so a name cannot change its mind in between.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::Failure;

pub async fn resolve(host: &str, port: u16, allow_internal: bool) -> Result<Vec<SocketAddr>, Failure> {
    let found = tokio::net::lookup_host((host, port)).await;
    let found: Vec<_> = found.map_err(|error| Failure::passing(format!("Cannot resolve {host}: {error}.")))?.collect();
    found.iter().try_for_each(|address| admit(host, address.ip(), allow_internal)).map_err(Failure::for_good)?;
    Ok(found)
}

pub fn admit(host: &str, ip: IpAddr, allow_internal: bool) -> Result<(), String> {
    let public = match ip {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    };
    if public || allow_internal {
        return Ok(());
    }
    Err(format!(
        "{host} is an internal address. The server's operator can permit it with --allow-internal-destinations."
    ))
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    let reserved = matches!(ip.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..]);
    !(reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match ip.segments() {
        // Mapped, NAT64 and 6to4 addresses stand for an IPv4 one.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            embedded(high, low)
        }
        // Teredo.
        [0x2001, 0, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_need_no_permission() {
        let admitted = |ip: &str| admit("host", ip.parse().unwrap(), false).is_ok();
        let internal = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.0.1 192.168.0.1 224.0.0.1 \
            :: ::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: fc00::1 fe80::1";
        for ip in internal.split(' ') {
            assert!(!admitted(ip), "{ip}");
        }
        for ip in ["100.128.0.1", "172.32.0.1", "203.0.113.7", "::ffff:203.0.113.7", "2001:db8::1"] {
            assert!(admitted(ip), "{ip}");
        }
    }
}
