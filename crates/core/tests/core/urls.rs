//! The rules for URLs, hosts and addresses. Nothing here opens a connection.

use gangway_core::urls;

#[test]
fn only_https_and_loopback_http_are_secure() {
    for text in ["https://example.org/v1", "http://localhost:1", "http://127.0.0.2", "http://[::1]"]
    {
        assert!(urls::parse_secure(text).is_ok(), "{text}");
    }
    for text in ["http://example.org", "http://a.localhost", "ftp://localhost", "example.org"] {
        assert!(urls::parse_secure(text).is_err(), "{text}");
    }
}

#[test]
fn an_origin_has_nothing_after_its_port() {
    let origin = |text| urls::parse_origin(text).map(|url| urls::origin(&url)).ok();
    assert_eq!(origin("HTTPS://Example.org:443/").as_deref(), Some("https://example.org"));
    assert_eq!(origin("http://example.org:81").as_deref(), Some("http://example.org:81"));
    for text in
        ["https://a.org/x", "https://a.org?x", "https://a.org#x", "https://u@a.org", "ws://a"]
    {
        assert_eq!(origin(text), None, "{text}");
    }
}

#[test]
fn a_browser_keeps_every_name_under_localhost() {
    for host in ["localhost", "Shop.LOCALHOST", "127.0.0.1", "[::1]", "::1"] {
        assert!(urls::is_local_host(host), "{host}");
    }
    for host in ["localhost.example.org", "notlocalhost", "0.0.0.0", ""] {
        assert!(!urls::is_local_host(host), "{host}");
    }
}

fn check(addresses: &str, expected: bool) {
    for address in addresses.split_whitespace() {
        assert_eq!(urls::is_public_address(address.parse().unwrap()), expected, "{address}");
    }
}

#[test]
fn the_host_its_networks_and_reserved_ranges_are_not_public() {
    check("0.0.0.0 0.1.2.3 127.0.0.1 127.255.255.255 10.0.0.1 172.16.0.0 172.31.255.255", false);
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
