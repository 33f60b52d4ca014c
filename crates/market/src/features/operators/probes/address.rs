//! Anyone can list an origin, and any name can resolve to anything. So a probe is allowed by the
//! address that it is about to connect to, and by nothing else.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// What IANA's special-purpose registries do not call globally reachable, with multicast, and the
/// IPv6 ranges that tunnel to an IPv4 address.
static RESERVED: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
        192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24
        203.0.113.0/24 224.0.0.0/3 ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2
        8000::/1";
    ranges.split_whitespace().map(|range| range.parse().expect("a range")).collect()
});

/// How DNS64 spells an IPv4 address, which is how an IPv6-only server reaches most of the web.
const NAT64_PREFIX: [u8; 12] = [0, 0x64, 0xff, 0x9b, 0, 0, 0, 0, 0, 0, 0, 0];

/// Whether `address` is on the public internet.
pub(crate) fn is_public(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        IpAddr::V6(v6) => match v6.octets() {
            [prefix @ .., a, b, c, d] if prefix == NAT64_PREFIX => Ipv4Addr::new(a, b, c, d).into(),
            _ => v6.into(),
        },
        v4 => v4,
    };
    !RESERVED.iter().any(|range| range.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::is_public;

    fn check(addresses: &str, expected: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn the_host_its_networks_and_reserved_ranges_are_not_public() {
        check(
            "0.0.0.0 0.1.2.3 127.0.0.1 127.255.255.255 10.0.0.1 172.16.0.0 172.31.255.255",
            false,
        );
        check("192.168.1.1 169.254.0.1 100.64.0.0 100.127.255.255 192.0.0.8 198.19.0.1", false);
        check("192.0.2.1 203.0.113.9 224.0.0.1 240.0.0.1 255.255.255.255", false);
        check(":: ::1 fc00::1 fdff::1 fe80::1 febf::1 fec0::1 ff02::1 2001:db8::1 100::1", false);
    }

    #[test]
    fn an_ipv4_address_cannot_hide_in_an_ipv6_one() {
        check("::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1", false);
        check("64:ff9b:1::1.2.3.4 2002:7f00:1:: 2001:0:7f00:1::", false);
        check("::ffff:1.2.3.4 64:ff9b::1.2.3.4", true);
    }

    #[test]
    fn the_neighbours_of_reserved_ranges_are_public() {
        check("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255", true);
        check("172.32.0.0 169.253.255.255 192.169.0.0 223.255.255.255 2001:200::1 2a00::1", true);
    }
}
