//! What a real SMTP server is told, and what its bad habits cost. The binary's tests cover TLS.

use gangway_core::mail::{Email, Mailer};
use gangway_core::outbox::{Handler, Intent, Undelivered};
use gangway_core::testing::{SmtpFault, SmtpOptions, SmtpServer};
use sha2::{Digest, Sha256};

use crate::providers::{email, mailer};

async fn server_that(fault: SmtpFault) -> (SmtpServer, Mailer) {
    let server = SmtpServer::start_with(SmtpOptions::default().fault(fault)).await;
    let mailer = mailer(&[("SMTP_URL", server.url())]);
    (server, mailer)
}

#[tokio::test]
async fn the_greeting_names_the_sites_host() {
    let mut server = SmtpServer::start().await;
    for (origin, path, greeting) in [
        ("https://Join.Example.org:8443", "", "join.example.org"),
        ("https://bücher.example", "/", "xn--bcher-kva.example"),
        ("http://127.0.0.2:4000", "", "[127.0.0.2]"),
        ("http://[::1]:4000", "", "[IPv6:::1]"),
        ("https://join.example.org", "/mail.example.org", "mail.example.org"),
    ] {
        let url = format!("{}{path}", server.url());
        let mailer = mailer(&[("SMTP_URL", &url), ("PUBLIC_ORIGIN", origin)]);
        mailer.deliver(&email("Hi")).await.unwrap();
        assert_eq!(server.next().await.greeting, greeting);
    }
}

#[tokio::test]
async fn a_server_that_ends_a_session_rudely_costs_no_mail_and_gets_none_twice() {
    for fault in [SmtpFault::HangsUp, SmtpFault::IgnoresQuit] {
        let (mut server, mailer) = server_that(fault).await;
        for subject in ["First", "Second"] {
            assert_eq!(mailer.deliver(&email(subject)).await, Ok(()), "{fault:?}");
            assert_eq!(server.next().await.headers["subject"], subject);
        }
    }
}

#[tokio::test]
async fn a_refused_greeting_is_no_fault_of_the_message() {
    let (_server, mailer) = server_that(SmtpFault::RefusesGreeting).await;
    let outcome = mailer.deliver(&email("Hi")).await;
    assert!(
        matches!(&outcome, Err(Undelivered::Unavailable(why)) if why.contains("this host may not send")),
        "{outcome:?}"
    );
}

fn ticket() -> Email {
    Email::new("bo@example.com".parse().unwrap(), "Your ticket").paragraph("It is attached.")
}

#[tokio::test]
async fn attachments_arrive_byte_for_byte_under_names_that_stay_names() {
    let mut server = SmtpServer::start().await;
    let long_name = format!("{}.pdf", "Grüße ".repeat(30));
    let files = [
        ("a.ics", "a.ics", "text/calendar", b"one\ntwo\r\n.\n".to_vec()),
        (&long_name, &long_name, "application/pdf", (0..=255).cycle().take(70_000).collect()),
        ("../\"x\"\r\nBcc: e\u{202e}.txt", "..__x___Bcc: e.txt", "text/plain", b"x".to_vec()),
    ];
    let email = files.iter().fold(ticket(), |email, it| email.attach(it.0, it.2, &it.3));
    mailer(&[("SMTP_URL", server.url())]).send_now(&email).await.unwrap();

    let mail = server.next().await;
    let expected = files.map(|(_, name, kind, bytes)| {
        [name.to_owned(), kind.to_owned(), const_hex::encode(Sha256::digest(bytes))]
    });
    assert_eq!(mail.attachments, expected);
    assert!(mail.text.starts_with("It is attached.") && mail.html.contains("It is attached."));
}

#[test]
fn an_attachment_that_no_provider_would_take_is_refused_before_it_is_stored() {
    let refusal = |email: Email| Intent::email(&email).err().map(|why| why.to_string());
    let full = ticket().attach("a", "image/png", vec![0; 5 * 1024 * 1024]);
    assert_eq!(refusal(full.clone()), None);
    for (email, why) in [
        (full.attach("b", "image/png", "1"), "5242881 bytes"),
        ((0..11).fold(ticket(), |it, _| it.attach("a", "image/png", "1")), "10 attachments"),
        (ticket().attach(" ", "image/png", "1"), "needs a name"),
        (ticket().attach("a", "image/png", ""), "empty attachment"),
        (ticket().attach("a", "png", "1"), "media type"),
        (ticket().attach("a", "image/png\r\nBcc: eve@example.com", "1"), "media type"),
        (ticket().attach("a", "image/png", "1").paragraph("x".repeat(300_000)), "262144 bytes"),
    ] {
        let refusal = refusal(email).unwrap_or_default();
        assert!(refusal.contains(why), "{why}: {refusal}");
    }
}
