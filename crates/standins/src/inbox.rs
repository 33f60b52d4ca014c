//! A mail provider that delivers nothing. It speaks Plunk's API, and shows each mail as a page.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use askama::Template;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gangway_core::Clock;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::server;

const API_KEY: &str = "sk_stand-in";
/// Plunk's limits.
const MAX_ATTACHMENTS: usize = 10;
const MAX_ATTACHED_BYTES: usize = 10 * 1024 * 1024;
const NO_SUCH_MAIL: (StatusCode, &str) = (StatusCode::NOT_FOUND, "This stand-in has no such mail.");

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
    /// Its files.
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

/// A file that came with a mail.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// Its name.
    #[serde(rename = "filename")]
    pub name: String,
    /// Its media type.
    #[serde(rename = "contentType")]
    pub content_type: String,
    /// What it holds.
    #[serde(rename = "content", deserialize_with = "from_base64")]
    pub bytes: Vec<u8>,
}

fn from_base64<'de, D: Deserializer<'de>>(text: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(text)?).map_err(serde::de::Error::custom)
}

/// Whether Plunk would take these files.
fn are_allowed(files: &[Attachment]) -> bool {
    let is_allowed = |file: &Attachment| {
        (1..=255).contains(&file.name.chars().count())
            && !file.name.contains(['\r', '\n', '"'])
            && !file.bytes.is_empty()
    };
    files.len() <= MAX_ATTACHMENTS
        && files.iter().map(|file| file.bytes.len()).sum::<usize>() <= MAX_ATTACHED_BYTES
        && files.iter().all(is_allowed)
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
        let router = Router::new()
            .route("/v1/send", post(take).layer(DefaultBodyLimit::max(2 * MAX_ATTACHED_BYTES)))
            .route("/{number}", get(show))
            .route("/{number}/{file}", get(download));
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
    if !are_allowed(&mail.attachments) {
        let error = json!({"message": "An attachment is invalid, or they are over a limit"});
        return Err(refusal(StatusCode::UNPROCESSABLE_ENTITY, error));
    }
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
    let mails = mailbox.mails.borrow();
    let mail = mails.get(number.wrapping_sub(1)).ok_or(NO_SUCH_MAIL)?;
    Ok(Html(Shown { number, mail }.to_string()))
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{{ mail.html|safe }}{% for file in mail.attachments %}
<p align="center">Attached: <a href="/{{ number }}/{{ loop.index }}" download="{{ file.name }}">{{ file.name }}</a></p>
{%- endfor %}"#
)]
struct Shown<'a> {
    number: usize,
    mail: &'a Mail,
}

async fn download(
    State(mailbox): State<Mailbox>,
    Path((number, file)): Path<(usize, usize)>,
) -> Result<impl IntoResponse, (StatusCode, &'static str)> {
    let mails = mailbox.mails.borrow();
    let mail = mails.get(number.wrapping_sub(1));
    let file = mail.and_then(|it| it.attachments.get(file.wrapping_sub(1))).ok_or(NO_SUCH_MAIL)?;
    Ok(([(header::CONTENT_DISPOSITION, "attachment")], file.bytes.clone()))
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
