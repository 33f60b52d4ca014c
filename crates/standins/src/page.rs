//! What a buyer sees.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use serde::Deserialize;

use crate::server::Shared;

type Refusal = (StatusCode, &'static str);

const UNKNOWN: Refusal = (StatusCode::NOT_FOUND, "This demo stand-in knows no such checkout.");

#[derive(Template)]
#[template(path = "checkout.html")]
struct Page<'a> {
    provider: &'a str,
    description: &'a str,
    amount: String,
    is_open: bool,
    can_decline: bool,
}

pub(crate) async fn show(
    State(shared): State<Shared>,
    Path(id): Path<String>,
) -> Result<Html<String>, Refusal> {
    let world = shared.world();
    let checkout = &world.checkouts[world.find(&id).ok_or(UNKNOWN)?];
    let page = Page {
        provider: world.dialect.name(),
        description: &checkout.description,
        amount: format!("{} {}", checkout.show(checkout.price), checkout.currency),
        is_open: checkout.is_payable(),
        can_decline: world.dialect.name() == "PayPal",
    };
    Ok(Html(page.to_string()))
}

#[derive(Deserialize)]
pub(crate) struct Button {
    choice: String,
}

pub(crate) async fn choose(
    State(shared): State<Shared>,
    Path(id): Path<String>,
    Form(Button { choice }): Form<Button>,
) -> Result<Redirect, Refusal> {
    let mut world = shared.world();
    let at = world.find(&id).ok_or(UNKNOWN)?;
    let checkout = world.checkouts[at].clone();
    if !matches!(&*choice, "pay" | "decline") {
        return Ok(Redirect::to(&checkout.cancel_url));
    }
    if !checkout.is_payable() {
        return Ok(Redirect::to(&world.page_of(&checkout)));
    }
    match &*choice {
        "decline" => world.pay_refused(at, "INSTRUMENT_DECLINED"),
        _ if checkout.capture_issue.is_some() => world.pay(at, checkout.price),
        _ => world.pay(at, checkout.price - checkout.received),
    }
    drop(world);
    // The webhook and the buyer race, as they do at the real providers.
    tokio::spawn(shared.flush());
    Ok(Redirect::to(&checkout.return_url))
}

pub(crate) async fn claim() -> &'static str {
    "Demo stand-in, no real money. At a real BTCPay Server, the buyer claims the refund here."
}
