//! The form at `/contact`, which mails the primary contact in `customer.json`.

use std::time::Duration;

use askama::Template;
use gangway_kernel::core::mail::{Address, Email};
use gangway_kernel::core::outbox::Intent;
use gangway_kernel::web::axum::response::Redirect;
use gangway_kernel::web::{CsrfToken, Error, Form, Gate, IntoResponse, Page, Parts, Query};
use gangway_kernel::web::{RateLimit, Response, Route, State, StatusCode};
use serde::Deserialize;

use crate::app::Site;

const MAX_NAME_CHARS: usize = 100;
const MAX_MESSAGE_CHARS: usize = 5_000;
/// Room for the longest message in any script, once a browser has escaped it.
const MAX_BODY_BYTES: usize = 64 * 1024;
const RATE: RateLimit = RateLimit::new("contact", 10, Duration::from_mins(10));

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let routes = [
        Route::get("/contact", Gate::Form, show).page(),
        Route::post("/contact", Gate::Form, send)
            .page()
            .rate_limit(RATE)
            .body_limit(MAX_BODY_BYTES),
    ];
    parts.routes(site.clone(), routes)
}

#[derive(Template)]
#[template(path = "contact.html")]
struct View {
    site: Site,
    csrf_token: CsrfToken,
    typed: Fields,
    problem: Option<String>,
    is_sent: bool,
}

#[derive(Default, Deserialize)]
struct Fields {
    name: String,
    email: String,
    message: String,
}

#[derive(Deserialize)]
struct Outcome {
    #[serde(default)]
    sent: bool,
}

impl Fields {
    /// The mail to `owner`, or what the visitor must correct.
    fn to_mail(&self, owner: Address) -> Result<Email, String> {
        let (name, message) = (self.name.trim(), self.message.trim().replace("\r\n", "\n"));
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
            return Err(format!("Give your name, in up to {MAX_NAME_CHARS} characters."));
        }
        let sender: Address = self.email.parse().map_err(|why| format!("Your address {why}."))?;
        if !(1..=MAX_MESSAGE_CHARS).contains(&message.chars().count()) {
            return Err(format!("Write a message of up to {MAX_MESSAGE_CHARS} characters."));
        }
        let mail = Email::new(owner, format!("Message from {name}")).paragraph(message);
        Ok(mail.field("From", sender.to_string()).reply_to(sender))
    }
}

async fn show(
    State(site): State<Site>,
    csrf_token: CsrfToken,
    Query(Outcome { sent }): Query<Outcome>,
) -> Page<View> {
    Page(View { site, csrf_token, typed: Fields::default(), problem: None, is_sent: sent })
}

async fn send(
    State(site): State<Site>,
    csrf_token: CsrfToken,
    Form(typed): Form<Fields>,
) -> Result<Response, Error> {
    let owner =
        site.owner().ok_or_else(|| Error::internal("customer.json has no contact e-mail"))?;
    let mail = match typed.to_mail(owner.parse().map_err(Error::internal)?) {
        Ok(mail) => mail,
        Err(problem) => {
            let view = View { site, csrf_token, typed, problem: Some(problem), is_sent: false };
            return Ok((StatusCode::UNPROCESSABLE_ENTITY, Page(view)).into_response());
        }
    };
    // Once it is in the outbox, it survives a restart and a provider's outage.
    let intent = Intent::email(&mail).map_err(Error::internal)?.kind("Contact form");
    let mut tx = site.context.db.write().await?;
    site.context.outbox.enqueue(&mut tx, intent).await?;
    tx.commit().await?;
    Ok(Redirect::to("/contact?sent=true").into_response())
}

#[cfg(test)]
mod tests {
    use gangway_kernel::project::TestSite;

    fn form(email: &str) -> [(&str, &str); 3] {
        [("name", "Bo"), ("email", email), ("message", "Are you open <today>?")]
    }

    #[tokio::test]
    async fn a_message_is_mailed_to_the_owner_as_text() {
        let site = TestSite::start(crate::kernel()).await;
        let owner = site.context().brand.contact().unwrap().email.clone().unwrap();

        let page = site.visitor().submit("/contact", &form("bo@example.com")).await;

        assert_eq!(page.url.query(), Some("sent=true"));
        let mail = site.mail_to(&owner).await;
        assert_eq!(mail.reply_to.as_deref(), Some("bo@example.com"));
        assert!(mail.html.contains("Are you open") && !mail.html.contains("<today>"));
    }

    #[tokio::test]
    async fn a_mistyped_address_loses_no_message() {
        let site = TestSite::start(crate::kernel()).await;

        let page = site.visitor().submit("/contact", &form("bo.example.com")).await;

        assert_eq!(page.status, 422);
        assert!(page.text.contains("Your address must be") && page.text.contains("Are you open"));
    }
}
