//! One checkout's page: its facts, its money, and what the ledger says has happened to it.

use askama::Template;
use gangway_core::ledger::Entry;
use gangway_core::{Id, Timestamp};
use gangway_web::console::{Badge, Frame, Screen, Time, Tone};
use gangway_web::{Error, Path, State};
use serde_json::Value;

use super::{PAYMENTS, REFUND, Row, Sellers};
use crate::{Flaw, Refund, RefundState};

#[derive(Template)]
#[template(path = "payment.html")]
struct CheckoutPage<'a> {
    frame: &'a Frame,
    row: &'a Row<'a>,
    /// The app's own page for it, if refunds are made only there.
    own_page: Option<String>,
    history: Vec<HistoryEntry>,
}

struct HistoryEntry {
    at: Timestamp,
    tone: Tone,
    text: String,
    operator: Option<String>,
}

impl CheckoutPage<'_> {
    /// Whoever has the link can take the money, so it is shown only if the buyer cannot be mailed.
    fn claim_link<'a>(&self, refund: &'a Refund) -> Option<&'a str> {
        let is_mailed = self.row.cashier.mails_buyers && self.row.buyer.is_some();
        let is_needed = !is_mailed && self.own_page.is_none() && self.frame.may(REFUND);
        refund.claim_url.as_deref().filter(|_| is_needed)
    }
}

pub(super) async fn show(
    State(sellers): State<Sellers>,
    Path(id): Path<Id>,
    frame: Frame,
) -> Result<Screen, Error> {
    let row = sellers.find(id).await?;
    let pay = &row.cashier.pay;
    let entries = pay.ledger.about(&mut pay.db.read().await?, &id.to_string()).await?;
    let mut history = Vec::new();
    for entry in entries {
        let details: Value = serde_json::from_str(&entry.details).unwrap_or_default();
        let operator = match details["actor"].as_str().and_then(|it| it.parse::<Id>().ok()) {
            Some(user) => Some(frame.name_of(user).await?.unwrap_or_else(|| user.to_string())),
            None => None,
        };
        let (tone, text) = describe(&entry, &details);
        history.push(HistoryEntry { at: entry.at, tone, text, operator });
    }
    let own_page = row.cashier.own_page.map(|page| page(&row.record.checkout));
    let screen =
        frame.page(row.name(), &CheckoutPage { frame: &frame, row: &row, own_page, history });
    Ok(screen.parent("Payments", PAYMENTS).badge(row.badge()))
}

fn describe(entry: &Entry, details: &Value) -> (Tone, String) {
    let detail = |name: &str| details[name].as_str().unwrap_or_default();
    let amount = detail("amount");
    match &*entry.kind {
        "pay.opened" => (Tone::Neutral, format!("Checkout opened for {amount}")),
        "pay.withdrawn" => (Tone::Neutral, "Withdrawn by the site".to_owned()),
        "pay.declined" => (Tone::Warning, "Payment declined".to_owned()),
        "pay.pending" => (Tone::Busy, "Payment under way".to_owned()),
        "pay.closed" => (Tone::Neutral, "Closed without a payment".to_owned()),
        "pay.paid" if detail("flaw") == "none" => (Tone::Good, format!("Paid {amount}")),
        "pay.paid" => (Tone::Warning, format!("Paid {amount}, but not as ordered")),
        "pay.mailed" => (Tone::Neutral, format!("{} queued for the buyer", detail("mail"))),
        "pay.refund.requested" => (Tone::Busy, format!("Refund of {amount} requested")),
        "pay.refund.succeeded" => (Tone::Good, format!("Refunded {amount}")),
        "pay.refund.failed" => (Tone::Bad, format!("Refund of {amount} failed")),
        "pay.refund.outside" => (Tone::Warning, format!("Refunded {amount} at the provider")),
        "pay.disputed" => (Tone::Bad, format!("{amount} disputed")),
        kind => (Tone::Neutral, kind.to_owned()),
    }
}

fn explain(flaw: &Flaw) -> &'static str {
    match flaw {
        Flaw::Mode => "Test money and real money were mixed up.",
        Flaw::Reference => "The provider has it under another checkout.",
        Flaw::Currency => "It is in another currency.",
        Flaw::Unsettled => "The invoice is invalid, or was marked by hand.",
        Flaw::Late => "It came after the checkout had ended, or the buyer had paid another way.",
        Flaw::Short => "It is less than the price.",
        Flaw::Over => "It is more than the price.",
    }
}

fn refund_badge(refund: &Refund) -> Badge {
    match refund.state {
        RefundState::Requested | RefundState::Pending => Badge::new(Tone::Busy, "Under way"),
        RefundState::Succeeded => Badge::new(Tone::Good, "Done"),
        RefundState::Failed => Badge::new(Tone::Bad, "Failed"),
    }
}
