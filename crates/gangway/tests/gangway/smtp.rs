//! `gangway outbox test` against a real SMTP server that wants TLS and a password.

use gangway_core::testing::{SmtpOptions, SmtpServer, TestDatabase};

use crate::support::{Certificate, Site, outcome};

const USER: &str = "shop@example.org";
const PASSWORD: &str = "p@ss w+rd/é";
const LOGIN: &str = "shop%40example.org:p%40ss%20w+rd%2F%C3%A9";

/// A server for each way to encrypt, with the form of its URL.
async fn servers(certificate: &Certificate) -> [(SmtpServer, &'static str); 2] {
    let Certificate { file, key, .. } = certificate;
    let starttls = SmtpServer::start_with(signing_in().starttls(file, key)).await;
    let implicit = SmtpServer::start_with(signing_in().implicit_tls(file, key)).await;
    [(starttls, "smtp://{server}?tls=required"), (implicit, "smtps://{server}")]
}

fn signing_in() -> SmtpOptions {
    SmtpOptions::default().login(USER, PASSWORD)
}

async fn send(url: &str, trusted: &Certificate) -> Result<String, String> {
    let site = Site::new(TestDatabase::sqlite()).await;
    let mut command = site.subcommand("outbox");
    command.args(["test", "bo@example.com"]).envs(trusted.as_system_root());
    command.env("MAIL_FROM", "hi@example.org").env("PUBLIC_ORIGIN", "https://join.example.org");
    outcome(command.env("SMTP_URL", url)).await
}

fn url(form: &str, login: &str, host: &str, server: &SmtpServer) -> String {
    form.replace("{server}", &format!("{login}@{host}:{}", server.port()))
}

#[track_caller]
fn assert_only_greeted_in_the_clear(server: &SmtpServer) {
    let cleartext = server.cleartext();
    let is_harmless = |line: &str| ["EHLO join.example.org", "STARTTLS"].contains(&line);
    assert!(cleartext.lines().all(is_harmless), "{cleartext}");
}

#[tokio::test]
async fn mail_goes_out_over_starttls_and_implicit_tls_after_a_sign_in() {
    let certificate = Certificate::for_localhost().await;
    for (mut server, form) in servers(&certificate).await {
        let said = send(&url(form, LOGIN, "localhost", &server), &certificate).await;
        assert_eq!(said.as_deref(), Ok("SMTP took the message.\n"));
        let mail = server.next().await;
        assert_eq!(mail.greeting, "join.example.org");
        assert_eq!(mail.recipients, ["bo@example.com"]);
        assert_only_greeted_in_the_clear(&server);
    }
}

#[tokio::test]
async fn a_wrong_password_or_certificate_is_named_and_nothing_goes_in_the_clear() {
    let (certificate, other) =
        tokio::join!(Certificate::for_localhost(), Certificate::for_localhost());
    for (server, form) in servers(&certificate).await {
        for (login, host, trusted, cause) in [
            ("shop:hunter2", "localhost", &certificate, "cannot sign in"),
            (LOGIN, "localhost", &other, "invalid peer certificate"),
            (LOGIN, "127.0.0.1", &certificate, "certificate not valid for name"),
        ] {
            let complaint = send(&url(form, login, host, &server), trusted).await.unwrap_err();
            assert!(complaint.contains(cause), "{form}: {complaint}");
            assert!(!complaint.contains("hunter2") && !complaint.contains("w+rd"), "{complaint}");
        }
        assert_only_greeted_in_the_clear(&server);
    }
}

#[tokio::test]
async fn a_server_that_offers_a_sign_in_and_no_starttls_gets_no_password() {
    let (server, trusted) =
        tokio::join!(SmtpServer::start_with(signing_in()), Certificate::for_localhost());
    let url = format!("smtp://{LOGIN}@127.0.0.1:{}", server.port());

    let complaint = send(&format!("{url}?tls=required"), &trusted).await.unwrap_err();
    assert!(complaint.contains("does not offer STARTTLS"), "{complaint}");
    assert_only_greeted_in_the_clear(&server);

    // Loopback needs no encryption, which shows that the server would have seen the password.
    send(&url, &trusted).await.unwrap();
    assert!(server.cleartext().contains("AUTH PLAIN"));
}
