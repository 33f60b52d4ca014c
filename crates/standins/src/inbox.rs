//! A mail provider that delivers nothing. It speaks Plunk's API, and shows each mail as a page.

use std::io;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::server;

/// Keeps the mail that a service sends, and logs where each can be read. It stops when dropped.
pub struct Inbox {
    shelf: Shelf,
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
struct Shelf {
    url: String,
    mails: watch::Sender<Vec<Mail>>,
}

impl Inbox {
    /// Starts it on a free port.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let shelf = Shelf { url, mails: watch::Sender::default() };
        let router = Router::new().route("/v1/send", post(take)).route("/{number}", get(show));
        Ok(Self { _stop: server::spawn(listener, router.with_state(shelf.clone())), shelf })
    }

    /// The settings that point a service at it. The service also needs a `MAIL_FROM`.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        vec![("PLUNK_URL", self.shelf.url.clone()), ("PLUNK_API_KEY", "stand-in".to_owned())]
    }

    /// The newest mail to `address`, once there is one.
    pub async fn newest_to(&self, address: &str) -> Mail {
        let mut mails = self.shelf.mails.subscribe();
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

async fn take(State(Shelf { url, mails }): State<Shelf>, Json(mail): Json<Mail>) -> Json<Value> {
    mails.send_modify(|mails| {
        let read = format!("{url}/{}", mails.len() + 1);
        tracing::info!(to = mail.to, subject = mail.subject, read, "Mail was kept, and not sent");
        mails.push(mail);
    });
    Json(json!({"success": true}))
}

async fn show(
    State(shelf): State<Shelf>,
    Path(number): Path<usize>,
) -> Result<Html<String>, (StatusCode, &'static str)> {
    let mail = shelf.mails.borrow().get(number.wrapping_sub(1)).map(|mail| mail.html.clone());
    mail.map(Html).ok_or((StatusCode::NOT_FOUND, "This stand-in has no such mail."))
}
