//! What a buyer is mailed: a receipt for a correct payment, and a notice of each refund.

use gangway_core::mail::{Address, Email};

use super::record::CheckoutRecord;
use crate::{Fact, Refund};

/// The mail that `fact` calls for, and what the console calls it. It goes to the user who bought,
/// or, if the app named none, to the address that the `payer` gave the provider.
pub(crate) fn about(
    fact: &Fact,
    record: &CheckoutRecord,
    payer: Option<&Address>,
) -> Option<(&'static str, Email)> {
    let begin = |kind: &str| {
        let what = Some(&*record.description).filter(|it| !it.is_empty());
        let subject = format!("{kind} for {}", what.unwrap_or("your order"));
        match record.buyer() {
            Some(user) => Some(Email::to_user(user, subject)),
            None => Some(Email::new(payer?.clone(), subject)),
        }
    };
    let (kind, email) = match fact {
        Fact::Paid(payment) if payment.flaw.is_none() => {
            let email = begin("Receipt")?
                .paragraph("Thank you. We have received your payment.")
                .field("Amount", payment.amount.to_string())
                .field("Date", payment.paid_at.strftime("%-d %b %Y, %H:%M UTC").to_string());
            ("Receipt", email)
        }
        Fact::RefundSucceeded(refund) | Fact::RefundedAtProvider(refund) => {
            let email = begin("Refund")?
                .field("Refunded", refund.amount.to_string())
                .field("You paid", record.payment(refund.payment)?.amount.to_string());
            ("Refund notice", with_next_step(email, refund))
        }
        _ => return None,
    };
    let email = email.field("Paid through", record.checkout.provider.name());
    Some((kind, email.field("Reference", record.checkout.id.to_string())))
}

fn with_next_step(email: Email, refund: &Refund) -> Email {
    let Some(url) = &refund.claim_url else {
        return email.paragraph(
            "Your refund is on its way back to where you paid from. It may take a few days to show.",
        );
    };
    let email = email.paragraph(
        "Your refund is ready for you to claim. Keep the link to yourself, since anyone who has it \
         can claim the money.",
    );
    match url.parse() {
        Ok(link) => email.action("Claim the refund", link),
        Err(_) => email.paragraph(url),
    }
}
