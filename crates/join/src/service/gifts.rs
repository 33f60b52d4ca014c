//! What becomes of a gift's payments.
//!
//! They stay held until the gift is redeemed, with the standing `gift`. So they are in the books as
//! money that we hold, and can be refunded like any other. The code and the payments change in one
//! transaction, so a gift is never both redeemed and refunded.
//!
//! ```text
//!               redeemed                          refunded, disputed or revoked
//!   consumed ◀───────────── held for the gift ─────────────────────────────────▶ held, or refunded
//!       └──────────────────────────▲
//!        the account cannot be made
//! ```

use gangway_graphene::Asset;

use super::change::Change;
use crate::domain::{Disposition, Grant, Invitation, Order, Payment, PaymentMatch, Reference};
use crate::store::{self, Result};

/// Makes the invitation of `gift`, whose payments have just settled it as `worth`.
pub(crate) async fn issue(change: &mut Change<'_>, gift: &Order, worth: Asset) -> Result<()> {
    let invitation = Invitation {
        id: gift.reference,
        grant: Grant::Gift(worth),
        uses: 1,
        used: 0,
        attribution: gift.attribution.clone(),
        note: String::new(),
        created_at: change.now,
        expires_at: None,
        is_revoked: false,
    };
    store::invitations::put(&mut change.tx, &invitation, None).await?;
    let payments = store::payments::of_order(&mut change.tx, gift.reference).await?;
    for payment in payments.into_iter().filter(|it| it.is_counted) {
        let payment = Payment { standing: PaymentMatch::Gift, ..payment };
        store::payments::update(&mut change.tx, &payment).await?;
    }
    // After a restore, the chain may have shown its redemption before its payment.
    hold_unless_redeemed(change, gift.reference).await.map(drop)
}

/// Consumes the payments that are held for `gift`, and returns whether there were any.
pub(crate) async fn spend(change: &mut Change<'_>, gift: Reference) -> Result<bool> {
    let mut payments = store::payments::held_for(&mut change.tx, gift).await?;
    payments.retain(Payment::is_unused_gift);
    for payment in &mut payments {
        payment.disposition = Disposition::Consumed;
        store::payments::update(&mut change.tx, payment).await?;
    }
    if !payments.is_empty() {
        change.journal(gift, "join.gift.redeemed", |it| it).await?;
    }
    Ok(!payments.is_empty())
}

/// Holds the payments of `gift` again, after an account that it was to pay for has failed.
pub(crate) async fn give_back(change: &mut Change<'_>, gift: Reference) -> Result<()> {
    if hold_unless_redeemed(change, gift).await? {
        change.journal(gift, "join.gift.given_back", |it| it).await?;
    }
    Ok(())
}

async fn hold_unless_redeemed(change: &mut Change<'_>, gift: Reference) -> Result<bool> {
    let is_unused = store::sponsored::redeemer(&mut change.tx, gift).await?.is_none();
    if is_unused {
        store::payments::restore(&mut change.tx, gift).await?;
    }
    Ok(is_unused)
}

/// Voids the code of `gift`. Those of its payments that are still held then wait for a refund.
pub(crate) async fn revoke(change: &mut Change<'_>, gift: Reference) -> Result<()> {
    let payments = store::payments::of_order(&mut change.tx, gift).await?;
    for payment in payments.into_iter().filter(|it| it.standing == PaymentMatch::Gift) {
        let payment = Payment { standing: PaymentMatch::Completing, ..payment };
        store::payments::update(&mut change.tx, &payment).await?;
    }
    if store::invitations::revoke(&mut change.tx, gift, change.now).await? {
        change.journal(gift, "join.gift.revoked", |it| it).await?;
    }
    Ok(())
}
