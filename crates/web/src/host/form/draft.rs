//! Keeps what was typed into a refused form until the browser is back on the form's page. The text
//! can be too long for a cookie, so it is in the database, and the cookie holds its key.

use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use gangway_core::db::Database;
use gangway_core::{Id, Timestamp, sql};
use serde::{Deserialize, Serialize};

use super::refill::{Typed, with_notice};
use super::{RowKey, is_html, rewrite};
use crate::encoding::fingerprint;
use crate::host::multipart::FILES_DIGEST;
use crate::request::csrf::Tokens;
use crate::{Error, Reach};

/// Long enough to sign in with a mailed link.
const LIFETIME: Duration = Duration::from_mins(30);
/// Anyone can leave a draft, so beyond this many the oldest are dropped.
const MAX_DRAFTS: u32 = 1_000;
const NOTICE: &str =
    "Nothing was done, because the page was out of date. Check the form, and send it again.";
const NOTICE_OF_FILES: &str = "Nothing was done, because the page was out of date. Choose your files again, and send the form.";

#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    pub(super) typed: Typed,
    /// If someone who was signed in typed it, no one else may see it.
    pub(super) user: Option<Id>,
    /// Whether nothing else tells them that the form was refused.
    pub(super) needs_notice: bool,
}

impl Draft {
    pub(super) async fn keep(
        self,
        db: &Database,
        tokens: &Tokens,
        page: &str,
    ) -> Result<(), Error> {
        let (secret, expires) = (tokens.random_text(), tokens.clock.after(LIFETIME));
        let key = RowKey::new(&tokens.key, &secret);
        let mut tx = db.write().await?;
        tx.execute(sql!(
            "DELETE FROM web_drafts WHERE expires_at <= $1 OR id IN (
                 SELECT id FROM web_drafts ORDER BY expires_at DESC LIMIT $2 OFFSET $2)",
            tokens.clock.now(),
            MAX_DRAFTS - 1,
        ))
        .await?;
        tx.execute(sql!(
            "INSERT INTO web_drafts (id, sealed, expires_at) VALUES ($1, $2, $3)",
            key.id,
            key.seal(&self),
            expires
        ))
        .await?;
        tx.commit().await?;
        tokens.cookies.set_for(Reach::default(), &cookie_name(tokens, page), &secret, expires)
    }
}

/// A request for a page whose form has a draft.
pub(in crate::host) struct WaitingDraft<'a> {
    db: &'a Database,
    tokens: Tokens,
    path: String,
    key: RowKey,
}

impl<'a> WaitingDraft<'a> {
    pub(in crate::host) fn of(db: &'a Database, head: &Parts) -> Option<Box<Self>> {
        let tokens = head.extensions.get::<Tokens>();
        let tokens = tokens.filter(|it| it.page.is_some() && head.method == Method::GET)?;
        let path = head.uri.path();
        let key = RowKey::new(&tokens.key, tokens.cookies.get(&cookie_name(tokens, path))?);
        Some(Box::new(Self { db, tokens: tokens.clone(), path: path.to_owned(), key }))
    }

    /// Puts the draft in the page, once.
    pub(in crate::host) async fn restore(&self, response: Response) -> Result<Response, Error> {
        let Self { db, tokens, path, key } = self;
        if response.status() != StatusCode::OK || !is_html(&response) {
            return Ok(response);
        }
        let find = sql!(
            "SELECT sealed FROM web_drafts WHERE id = $1 AND expires_at > $2",
            key.id,
            tokens.clock.now()
        );
        let sealed: Option<Vec<u8>> = db.read().await?.optional(find).await?;
        let name = cookie_name(tokens, path);
        tokens.cookies.set_for(Reach::default(), &name, "", Timestamp::UNIX_EPOCH)?;
        let draft = sealed.and_then(|sealed| key.open::<Draft>(&sealed));
        let Some(draft) = draft.filter(|it| it.user.is_none() || it.user == tokens.user) else {
            return Ok(response);
        };
        rewrite(response, |html| {
            let html = draft.typed.refill(html, path);
            let mut names = draft.typed.fields.iter().map(|(name, _)| name);
            let had_files = names.any(|name| name == FILES_DIGEST || name.ends_with(".received"));
            let notice = if had_files { NOTICE_OF_FILES } else { NOTICE };
            if draft.needs_notice { with_notice(html, notice) } else { html }
        })
        .await
    }
}

/// Each page has its own, so that two stale tabs keep two drafts.
fn cookie_name(tokens: &Tokens, page: &str) -> String {
    let path = page.split('?').next().unwrap_or_default();
    let prefix = if tokens.cookies.are_secure() { "__Host-" } else { "" };
    format!("{prefix}draft-{}", fingerprint(path.as_bytes()))
}
