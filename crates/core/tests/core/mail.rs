//! Whatever goes into an e-mail stays text, and a malformed one is never stored.

use gangway_core::brand::Brand;
use gangway_core::mail::{Address, Email, Link, Phone, Sms};
use gangway_core::outbox::Intent;

const MARKUP: &str = r#""'><script>alert(1)</script>"#;

fn email(subject: &str) -> Email {
    Email::new("bo@example.com".parse().unwrap(), subject)
}

#[test]
fn every_text_is_escaped() {
    let full = email(MARKUP).preheader(MARKUP).paragraph(MARKUP).highlight(MARKUP).step(MARKUP);
    let link = "https://a.example/?a=1&b='".parse().unwrap();
    let full = full.field(MARKUP, MARKUP).action(MARKUP, link).signature(MARKUP);
    let body = full.render(&Brand::named(MARKUP));
    assert!(!body.html.contains("<script") && !body.html.contains("\"'"), "{}", body.html);
    assert_eq!(body.html.matches("alert(1)").count(), 12);
    assert_eq!(body.text.matches(MARKUP).count(), 8);
}

#[test]
fn a_part_that_is_not_given_leaves_no_trace() {
    let brand = r##"{"name":"Shop","color":"#aa0000","contacts":[{"email":"hi@shop.example"}]}"##;
    let body = email("Hi").paragraph("Welcome.").render(&Brand::parse(brand).unwrap());
    assert_eq!(body.text, "Welcome.\n\n-- \nShop · hi@shop.example\n");
    assert!(body.html.contains("#aa0000"));
    assert!(["<ol", "<a ", "display:none"].iter().all(|part| !body.html.contains(part)));
}

#[test]
fn the_footer_names_the_sender_and_its_domain() {
    let brand = r#"{"name":"Shop","legal_name":"Shop Ltd","domain":"shop.example"}"#;
    let body = email("Hi").paragraph("Welcome.").render(&Brand::parse(brand).unwrap());
    assert!([body.text, body.html].iter().all(|form| form.contains("Shop Ltd · shop.example")));
}

#[test]
fn an_address_or_link_cannot_carry_anything_else() {
    for text in
        ["", "bo", "a@b.example, c@d.example", "a@b.example\r\nBcc: c@d", "Bo <a@b.example>"]
    {
        assert!(text.parse::<Address>().is_err(), "{text:?}");
    }
    for text in [
        "javascript:alert(1)",
        "//a.example",
        "https://u@a.example",
        "https://a.example/\n.",
        "https://a.example/\"><b>",
    ] {
        assert!(text.parse::<Link>().is_err(), "{text:?}");
    }
    for text in ["020 7946 0000", "+0123456789", "+1", "+1500555000x"] {
        assert!(text.parse::<Phone>().is_err(), "{text:?}");
    }
    let domain = vec!["a".repeat(60); 4].join(".");
    for (extra, is_taken) in [(0, true), (1, false)] {
        let address = format!("{}@{domain}", "b".repeat(254 - 244 + extra));
        assert_eq!(address.parse::<Address>().is_ok(), is_taken);
        let link = format!("https://a.example/{}", "b".repeat(2_000 - 18 + extra));
        assert_eq!(link.parse::<Link>().is_ok(), is_taken);
    }
    assert_eq!(" bo@example.com\n".parse::<Address>().unwrap().to_string(), "bo@example.com");
}

#[test]
fn a_malformed_message_is_refused_with_its_reason() {
    let with_fields = |count| (0..count).fold(email("Hi"), |email, _| email.field("a", "b"));
    assert!(Intent::email(&with_fields(50)).is_ok());
    for (email, why) in [
        (email(" \n").paragraph("a"), "needs a subject"),
        (email("Hi"), "has nothing to say"),
        (email("Hi").action("", "https://a.example".parse().unwrap()), "no label"),
        (with_fields(51), "50 fields"),
        ((0..11).fold(email("Hi"), |email, _| email.step("a")), "10 steps"),
        (email(&"é".repeat(201)).paragraph("a"), "1 to 200 characters"),
    ] {
        assert!(Intent::email(&email).err().unwrap().to_string().contains(why), "{why}");
    }
    for text in [String::new(), "x".repeat(1_601)] {
        assert!(Intent::sms(&Sms::new("+15005550006".parse().unwrap(), text)).is_err());
    }
}
