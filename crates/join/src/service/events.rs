//! Tells the operator's own systems what happens to orders: a signed webhook, and a mail for each
//! sale. Both go through the outbox, in the transaction of the change that they describe.

use gangway_core::config::Secret;
use gangway_core::db::DbError;
use gangway_core::mail::Email;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::outbox::{Delivery, Handler, Intent, InvalidIntent, Outbox, Undelivered};
use gangway_core::{Clock, async_trait};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::change::Change;
use super::json;
use super::state::JoinState;
use crate::domain::{Amount, OrderSummary, Reference, Sponsor};
use crate::store::{self, Result};

pub(crate) const WEBHOOK_CHANNEL: &str = "join.webhook";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub(crate) enum EventKind {
    #[strum(serialize = "order.paid")]
    Paid,
    #[strum(serialize = "order.in_review")]
    InReview,
    #[strum(serialize = "order.completed")]
    Completed,
    #[strum(serialize = "order.failed")]
    Failed,
    #[strum(serialize = "payment.held")]
    Held,
    #[strum(serialize = "payment.disputed")]
    Disputed,
    #[strum(serialize = "payment.refunded")]
    Refunded,
}

impl EventKind {
    /// The event that a ledger entry of this kind stands for, if any. Opening an order is none,
    /// since it is free, and a stranger could fill the outbox with it.
    pub(crate) fn of_entry(kind: &str) -> Option<Self> {
        Some(match kind.strip_prefix("join.")? {
            "order.settled" => Self::Paid,
            "order.in_review" => Self::InReview,
            "payment.held_again" => Self::Failed,
            "payment.recorded" | "refund.failed" => Self::Held,
            "payment.disputed" => Self::Disputed,
            "refund.done"
            | "refund.adopted"
            | "refund.verified"
            | "payment.charged_back"
            | "payment.refunded_at_provider" => Self::Refunded,
            _ => return None,
        })
    }
}

pub(crate) struct OrderEvent {
    pub kind: EventKind,
    pub order: Option<Reference>,
    pub payment: Option<String>,
}

/// Queues the messages for `event`. Call it last in its transaction, since they describe the order
/// and the payment as they are committed.
pub(crate) async fn enqueue(change: &mut Change<'_>, event: OrderEvent) -> Result<()> {
    let (join, tx) = (change.join, &mut *change.tx);
    let (webhook, notices_to) = (&join.settings.order_webhook, &join.settings.sale_notices_to);
    if webhook.is_none() && (notices_to.is_none() || event.kind != EventKind::Completed) {
        return Ok(());
    }
    let payment = match &event.payment {
        Some(id) => store::listing::payment(tx, id).await?,
        None => None,
    };
    let is_waiting = payment
        .as_ref()
        .map(|it| &it.payment)
        .is_some_and(|it| it.is_held() && !it.is_dust() && !it.is_unused_gift());
    // A payment that has just been recorded may have settled its order.
    if event.kind == EventKind::Held && !is_waiting {
        return Ok(());
    }
    let order = match event.order {
        Some(reference) => store::listing::order(tx, reference).await?,
        None => None,
    };

    let mut intents = Vec::new();
    if webhook.is_some() {
        let body = json!({
            "type": <&str>::from(event.kind),
            "at": change.now,
            "order": order.as_ref().map(|it| json::order(it, change.now)),
            "payment": payment.as_ref().map(json::payment_without_memo),
        });
        intents.push(Intent::new(WEBHOOK_CHANNEL, &body));
    }
    if let (EventKind::Completed, Some(to), Some(order)) = (event.kind, notices_to, &order)
        && matches!(order.order.sponsor(), None | Some(Sponsor::Gift(_)))
    {
        let paid = store::books::paid_for(tx, order.order.payer()).await?;
        let mail = Email::new(to.clone(), format!("Sold: @{}", order.order.username));
        intents.push(Intent::email(&describe_sale(mail, order, paid)));
    }
    let outbox = Outbox::new(join.clock.clone(), join.random.clone());
    let subject = event.order.map(|it| it.to_string()).or(event.payment).unwrap_or_default();
    for intent in intents {
        let intent = intent.map_err(|why: InvalidIntent| DbError::Value(why.to_string()))?;
        outbox.enqueue(tx, intent.about(&subject)).await?;
    }
    Ok(())
}

fn describe_sale(mail: Email, sold: &OrderSummary, paid: Option<Amount>) -> Email {
    let order = &sold.order;
    let fields = [
        ("Paid", paid.zip(order.rail).map(|(amount, rail)| format!("{amount} by {rail}"))),
        ("Worth", sold.paid().map(|it| it.to_string())),
        ("Referrer", Some(format!("@{}", order.attribution.referrer))),
        ("Campaign", order.attribution.campaign.as_ref().map(|it| it.as_str().to_owned())),
        ("Order", Some(order.reference.to_string())),
    ];
    let mail = mail.paragraph(format!("The account @{} has been created.", order.username));
    let known = fields.into_iter().filter_map(|(label, value)| Some((label, value?)));
    known.fold(mail, |mail, (label, value)| mail.field(label, value))
}

/// Where the events are posted, and the secret that signs them.
pub(crate) struct Webhook {
    url: Secret,
    secret: Secret,
    outbound: Outbound,
    clock: Clock,
}

impl Webhook {
    /// `None` if none is set. Its posts go through the proxy, if there is one.
    pub(crate) fn of(join: &JoinState) -> Result<Option<Self>, OutboundError> {
        let Some((url, secret)) = join.settings.order_webhook.clone() else { return Ok(None) };
        let outbound = join.outbound.through(join.settings.http.proxy.as_ref())?;
        Ok(Some(Self { url, secret, outbound, clock: join.clock.clone() }))
    }
}

#[async_trait]
impl Handler for Webhook {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let mut event: serde_json::Map<String, Value> = delivery.read()?;
        event.shift_insert(0, "id".to_owned(), json!(delivery.id));
        let (body, time) = (Value::from(event).to_string(), self.clock.now().as_second());
        let mut mac = Hmac::<Sha256>::new_from_slice(self.secret.expose().as_bytes())
            .expect("HMAC takes a key of any length");
        mac.update(format!("{time}.{body}").as_bytes());
        let signature = format!("t={time},v1={}", const_hex::encode(mac.finalize().into_bytes()));
        let request = self.outbound.post(self.url.expose(), "application/json", body);
        let reply = request.header("gangway-signature", &signature).idempotent().send().await?;
        // A receiver that is being deployed may answer anything, so every status is tried again.
        match reply.is_success() {
            true => Ok(()),
            false => Err(Undelivered::Later(format!("the webhook answered {}", reply.status))),
        }
    }
}
