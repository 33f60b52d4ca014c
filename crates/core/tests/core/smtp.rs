//! What a real SMTP server is told, and what its bad habits cost. The binary's tests cover TLS.

use gangway_core::mail::Mailer;
use gangway_core::outbox::{Handler, Undelivered};
use gangway_core::testing::{SmtpFault, SmtpOptions, SmtpServer};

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
