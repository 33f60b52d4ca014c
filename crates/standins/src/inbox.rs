//! A mail provider that delivers nothing. It speaks Plunk's API, and shows each mail as a page.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use gangway_core::Clock;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::server;

const API_KEY: &str = "sk_stand-in";

/// Keeps the mail that a service sends, and logs where each can be read. It stops when dropped.
pub struct Inbox {
    mailbox: Mailbox,
    _stop: DropGuard,
}

/// A mail that was sent.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Mail {
    /// Its recipient.
    pub to: String,
    /// Where an answer would go.
    #[serde(rename = "reply")]
    pub reply_to: Option<String>,
    /// Its subject.
    pub subject: String,
    /// Its body.
    #[serde(rename = "body")]
    pub html: String,
}

#[derive(Clone)]
struct Mailbox {
    url: String,
    mails: watch::Sender<Vec<Mail>>,
    /// The idempotency keys of the mails that were taken.
    used_keys: Arc<Mutex<HashSet<Vec<u8>>>>,
}

impl Inbox {
    /// Starts it on a free port.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let mailbox = Mailbox { url, mails: watch::Sender::default(), used_keys: Arc::default() };
        let router = Router::new().route("/v1/send", post(take)).route("/{number}", get(show));
        Ok(Self { _stop: server::spawn(listener, router.with_state(mailbox.clone())), mailbox })
    }

    /// The settings that point a service at it. The service also needs a `MAIL_FROM`.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        vec![("PLUNK_URL", self.mailbox.url.clone()), ("PLUNK_API_KEY", API_KEY.to_owned())]
    }

    /// Every mail so far, oldest first.
    pub fn all(&self) -> Vec<Mail> {
        self.mailbox.mails.borrow().clone()
    }

    /// The newest mail to `address`, once there is one.
    pub async fn newest_to(&self, address: &str) -> Mail {
        let mut mails = self.mailbox.mails.subscribe();
        loop {
            if let Some(mail) = mails.borrow_and_update().iter().rfind(|it| it.to == address) {
                return mail.clone();
            }
            mails.changed().await.expect("the inbox holds a sender");
        }
    }
}

impl Mail {
    /// Where its first link leads.
    pub fn link(&self) -> Option<String> {
        Some(self.html.split_once("href=\"")?.1.split_once('"')?.0.replace("&#38;", "&"))
    }
}

type Refusal = (StatusCode, Json<Value>);

async fn take(
    State(Mailbox { url, mails, used_keys }): State<Mailbox>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<Json<Value>, Refusal> {
    if headers.get(header::AUTHORIZATION).is_none_or(|it| *it != format!("Bearer {API_KEY}")) {
        return Err(refusal(StatusCode::UNAUTHORIZED, json!({"message": "The API key is wrong"})));
    }
    let Some(mail) = Mail::deserialize(&body).ok().filter(|_| body["from"].is_string()) else {
        let error = json!({"message": "`from`, one `to`, `subject` and `body` are required"});
        return Err(refusal(StatusCode::UNPROCESSABLE_ENTITY, error));
    };
    if let Some(key) = headers.get("idempotency-key")
        && !used_keys.lock().insert(key.as_bytes().to_vec())
    {
        let error =
            json!({"code": "IDEMPOTENCY_KEY_REUSED", "details": {"originalStatusCode": 200}});
        return Err(refusal(StatusCode::CONFLICT, error));
    }
    let emails = json!([{"contact": {"email": mail.to}}]);
    mails.send_modify(|mails| {
        let read = format!("{url}/{}", mails.len() + 1);
        tracing::info!(to = mail.to, subject = mail.subject, read, "Mail was kept, and not sent");
        mails.push(mail);
    });
    let data = json!({"emails": emails, "timestamp": Clock::system().now()});
    Ok(Json(json!({"success": true, "data": data})))
}

fn refusal(status: StatusCode, error: Value) -> Refusal {
    (status, Json(json!({"success": false, "error": error})))
}

async fn show(
    State(mailbox): State<Mailbox>,
    Path(number): Path<usize>,
) -> Result<Html<String>, (StatusCode, &'static str)> {
    let mail = mailbox.mails.borrow().get(number.wrapping_sub(1)).map(|mail| mail.html.clone());
    mail.map(Html).ok_or((StatusCode::NOT_FOUND, "This stand-in has no such mail."))
}

#[cfg(test)]
mod tests {
    use gangway_core::config::Secret;
    use gangway_core::outbound::Outbound;

    use super::*;

    #[tokio::test]
    async fn it_wants_its_key_and_a_sender_and_takes_a_mail_once() {
        let (inbox, outbound) = (Inbox::start().await.unwrap(), Outbound::new().unwrap());
        let url = format!("{}/v1/send", inbox.mailbox.url);
        for (api_key, from, status) in [
            ("sk_other", Some("hi@example.org"), 401),
            (API_KEY, None, 422),
            (API_KEY, Some("hi@example.org"), 200),
            (API_KEY, Some("hi@example.org"), 409),
        ] {
            let mail = json!({"from": from, "to": "bo@example.com", "subject": "Hi", "body": "Hi"});
            let request = outbound.post(&url, "application/json", mail.to_string());
            let request = request.bearer(&Secret::new(api_key)).header("idempotency-key", "1");
            assert_eq!(request.send().await.unwrap().status, status);
        }
        assert_eq!(inbox.mailbox.mails.borrow().len(), 1);
    }
}
