//! One attempt to collect one amount through one provider.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Money, Provider, store};

/// What an app wants collected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sale {
    /// The app's own opaque id for it, up to 128 bytes. It has one checkout with each provider.
    pub reference: String,
    /// Who collects it.
    pub provider: Provider,
    /// The price, which the provider must [be able to charge](Provider::round_up).
    pub amount: Money,
    /// What the provider's page shows, up to 127 characters.
    pub description: String,
    /// Where the buyer goes afterwards: the absolute URL of a page that this deployment serves.
    pub return_url: String,
    /// Where the buyer goes on giving up. BTCPay has no such link.
    pub cancel_url: String,
    /// When it closes. One more than 6 hours away is brought forward to that.
    pub deadline: Timestamp,
}

crate::text::words! {
    /// How far a checkout has come.
    pub enum CheckoutState {
        /// The provider has not confirmed it, so no buyer has its address.
        Opening = "opening",
        /// It can be paid.
        Open = "open",
        /// A payment that takes time is under way.
        Pending = "pending",
        /// Money has arrived, though not always the right amount.
        Paid = "paid",
        /// It can no longer be paid.
        Closed = "closed",
    }
}

crate::text::words! {
    /// Why the provider refused a payment that the buyer had approved. No money has moved. The
    /// checkout stays open, and is tried again once the buyer has been back to its page.
    pub enum Decline {
        /// The buyer's card or account was refused.
        Buyer = "buyer",
        /// The cause is not the buyer's, so another way to pay is the better choice.
        Seller = "seller",
    }
}

/// A stored checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkout {
    /// Its id.
    pub id: Id,
    /// The app's reference.
    pub reference: String,
    /// Who collects it.
    pub provider: Provider,
    /// The price.
    pub amount: Money,
    /// The platform's part of the price, if it is split.
    pub commission: Option<Money>,
    /// What was bought, if it came from a [`Catalogue`](crate::Catalogue).
    pub purchase: Option<Purchase>,
    /// When it was first asked for.
    pub created_at: Timestamp,
    /// When it closes.
    pub deadline: Timestamp,
    /// How far it has come.
    pub state: CheckoutState,
    /// The provider's page for it, once it has opened.
    pub url: Option<String>,
    /// Set while it is open and its last payment was refused. Tell the buyer.
    pub decline: Option<Decline>,
}

impl Checkout {
    /// The checkouts that the app called `app` has for `reference`, oldest first. It is
    /// [`Pay::checkouts`](crate::Pay::checkouts) for code that has only a transaction.
    pub async fn of(tx: &mut ReadTx, app: &str, reference: &str) -> Result<Vec<Self>, DbError> {
        let dossiers = store::by_reference(tx, app, reference).await?;
        Ok(dossiers.into_iter().map(|dossier| dossier.checkout).collect())
    }
}

/// What a caller picked from a catalogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Purchase {
    /// The product's id.
    pub product: String,
    /// How many.
    pub quantity: u32,
    /// Who was signed in, if the catalogue's gate has sessions.
    pub buyer: Option<Id>,
}
