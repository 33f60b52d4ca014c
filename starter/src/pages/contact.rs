//! The form at `/contact`, which mails the primary contact in `customer.json`.

use std::time::Duration;

use askama::Template;
use gangway_kernel::core::mail::{Address, Email};
use gangway_kernel::core::outbox::Intent;
use gangway_kernel::web::axum::response::Redirect;
use gangway_kernel::web::{Error, Fields, Gate, IntoResponse, Page, Parts, Query, RateLimit};
use gangway_kernel::web::{Response, Route, State, TypedForm};
use serde::Deserialize;

use crate::app::Site;

const RATE: RateLimit = RateLimit::new("contact", 10, Duration::from_mins(10));

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let [show, send] = Route::get("/contact", Gate::Form, contact).form();
    let show = show.public("Contact", "Send us a message.");
    parts.routes(site.clone(), [show, send.rate_limit(RATE)])
}

#[derive(Clone, Fields)]
struct Message {
    #[field(label = "Your name", max = 100, autocomplete = "name")]
    name: String,
    #[field(label = "Your e-mail address", autocomplete = "email")]
    email: Address,
    #[field(long, max = 5_000)]
    message: String,
}

#[derive(Template)]
#[template(path = "contact.html")]
struct View {
    site: Site,
    form: TypedForm<Message>,
    is_sent: bool,
}

#[derive(Deserialize)]
struct Outcome {
    #[serde(default)]
    sent: bool,
}

async fn contact(
    State(site): State<Site>,
    Query(Outcome { sent }): Query<Outcome>,
    mut form: TypedForm<Message>,
) -> Result<Response, Error> {
    let Some(Message { name, email, message }) = form.valid() else {
        return Ok((form.status(), Page(View { site, form, is_sent: sent })).into_response());
    };
    let owner =
        site.owner().ok_or_else(|| Error::internal("customer.json has no contact e-mail"))?;
    let mail = Email::new(owner.parse().map_err(Error::internal)?, format!("Message from {name}"));
    let mail = mail.paragraph(message).field("From", email.to_string()).reply_to(email);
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
        assert!(
            page.text.contains("Enter one e-mail address") && page.text.contains("Are you open")
        );
    }
}
