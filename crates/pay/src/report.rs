//! What each fact leaves behind: a ledger entry, an outbox intent, a log record or an alert.

use gangway_core::alert::Severity;
use gangway_core::db::WriteTx;
use gangway_core::ledger::Event;
use gangway_core::outbox::{Intent, Outbox};

use crate::{Fact, Notice, Pay, Payment};

/// Its payload is the app's name and the notice.
pub(crate) const CHANNEL: &str = "pay.paid";

fn kind(fact: &Fact) -> &'static str {
    match fact {
        Fact::Pending => "pay.pending",
        Fact::Paid(_) => "pay.paid",
        Fact::Closed => "pay.closed",
        Fact::RefundSucceeded(_) => "pay.refund.succeeded",
        Fact::RefundFailed(_) => "pay.refund.failed",
        Fact::RefundedAtProvider(_) => "pay.refund.outside",
        Fact::Disputed(_) => "pay.disputed",
    }
}

pub(crate) async fn write(pay: &Pay, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()> {
    let event = Event::new(kind(&notice.fact), notice.checkout.id);
    let event = match &notice.fact {
        Fact::Pending | Fact::Closed => event,
        Fact::Paid(payment) | Fact::Disputed(payment) => event
            .with("payment", payment.id)
            .with("provider_id", payment.provider_id.as_str())
            .with("amount", payment.amount.to_string())
            .with("flaw", payment.flaw.map_or("none", |flaw| flaw.as_str())),
        Fact::RefundSucceeded(it) | Fact::RefundFailed(it) | Fact::RefundedAtProvider(it) => event
            .with("payment", it.payment)
            .with("refund", it.id)
            .with("amount", it.amount.to_string()),
    };
    pay.ledger.append(tx, event).await?;
    if let Fact::Paid(_) = notice.fact {
        let intent = Intent::new(CHANNEL, &(pay.app, notice))?.about(notice.checkout.id);
        Outbox::new(pay.clock.clone(), pay.random.clone()).enqueue(tx, intent).await?;
    }
    Ok(())
}

/// After the commit.
pub(crate) fn announce(pay: &Pay, Notice { checkout, fact }: &Notice) {
    let (id, provider) = (checkout.id, checkout.provider.name());
    tracing::info!(checkout.id = %id, provider, fact = kind(fact), "A checkout has news");
    let (severity, code, what) = match fact {
        Fact::Paid(Payment { flaw: Some(flaw), amount, .. }) => {
            let what = format!("{amount} arrived for a price of {} ({flaw})", checkout.amount);
            (Severity::Warning, "PAY-MISMATCH", what)
        }
        Fact::RefundFailed(refund) => {
            let why = refund.failure.as_deref().unwrap_or_default();
            let what = format!("A refund of {} failed: {why}", refund.amount);
            (Severity::Warning, "PAY-REFUND-FAILED", what)
        }
        Fact::RefundedAtProvider(refund) => {
            let what = format!("{} was refunded at the provider", refund.amount);
            (Severity::Warning, "PAY-REFUNDED-OUTSIDE", what)
        }
        Fact::Disputed(Payment { amount, provider_id, .. }) => {
            (Severity::Critical, "PAY-DISPUTED", format!("{amount} is disputed ({provider_id})"))
        }
        _ => return,
    };
    let message = format!("{what}; {provider}, {} {}", pay.app, checkout.reference);
    pay.alerts.raise_as(severity, code, id, message);
}
