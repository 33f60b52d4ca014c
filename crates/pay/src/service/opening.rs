//! Opening a checkout: store the request, send it, store the answer.
//!
//! A page's URL is handed out only after it is stored. So if a lost response or a race leaves a
//! second checkout at the provider, no one can pay it, and it expires there.

use std::time::Duration;

use gangway_core::db::{DbError, WriteTx};
use gangway_core::ledger::Event;
use gangway_core::{Id, Timestamp, urls};
use url::Url;

use crate::domain::record::CheckoutRecord;
use crate::gateway::{Draft, GatewayError, web_url};
use crate::{Checkout, CheckoutState, Money, Pay, Provider, Purchase, Sale, store};

/// PayPal keeps neither an order nor its idempotency key for longer.
const LONGEST: Duration = Duration::from_hours(6);
const MAX_REFERENCE_BYTES: usize = 128;
pub(crate) const MAX_DESCRIPTION_CHARS: usize = 127;

/// A checkout that can be paid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opened {
    /// Its id.
    pub id: Id,
    /// The provider's page, to send the buyer to.
    pub url: String,
    /// When it closes.
    pub deadline: Timestamp,
}

/// Why a checkout could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The provider's keys are not set.
    #[error("{} is not set up", .0.name())]
    Off(Provider),
    /// The sale is malformed.
    #[error("{0}")]
    Invalid(&'static str),
    /// The amount is outside the provider's [`Terms`](crate::Terms).
    #[error("{} cannot charge {}", .0.name(), .1)]
    Unchargeable(Provider, Money),
    /// The reference has a checkout with this provider for something else.
    #[error("the reference is already in use for another amount or product")]
    Conflict,
    /// Its checkout is paid, being paid, closed or past its deadline.
    #[error("the checkout is over")]
    Over,
    /// The provider did not answer, or is [closed](Pay::trouble). The same call may be made again.
    #[error("{0}")]
    Unavailable(String),
    /// The provider refused, and an alert says why.
    #[error("{0}")]
    Refused(String),
    /// The database failed.
    #[error(transparent)]
    Db(#[from] DbError),
}

impl Pay {
    /// Opens a checkout for `sale`. A reference has one checkout with each provider, so repeating
    /// the call returns the same checkout. This calls the provider, so hold no transaction.
    ///
    /// The receipt goes to the address that the buyer gives Stripe or PayPal. If the buyer is one
    /// of the site's users, call [`open_for`](Self::open_for) instead.
    ///
    /// # Errors
    ///
    /// - [`OpenError::Off`], [`OpenError::Invalid`], [`OpenError::Unchargeable`],
    ///   [`OpenError::Conflict`] and [`OpenError::Over`]: no checkout was created.
    /// - [`OpenError::Unavailable`] and [`OpenError::Refused`]: the checkout is stored but cannot
    ///   be paid. Repeat the call, or the app gets [`Fact::Closed`](crate::Fact::Closed) at the
    ///   deadline.
    /// - [`OpenError::Db`]: the checkout may be stored, and it is safe to repeat the call.
    pub async fn open(&self, sale: Sale) -> Result<Opened, OpenError> {
        self.open_draft(self.draft(sale, None)?).await
    }

    /// As [`open`](Self::open), for one of the site's users. The receipt goes to the address of
    /// their account, and the console names them.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub async fn open_for(&self, buyer: Id, sale: Sale) -> Result<Opened, OpenError> {
        self.open_draft(CheckoutRecord { buyer: Some(buyer), ..self.draft(sale, None)? }).await
    }

    pub(crate) async fn open_draft(&self, draft: CheckoutRecord) -> Result<Opened, OpenError> {
        let (record, is_retry) = self.reserve(draft).await?;
        self.open_stored(record, is_retry).await
    }

    /// Has the provider open a stored checkout, unless it has done so already.
    pub(crate) async fn open_stored(
        &self,
        mut record: CheckoutRecord,
        is_retry: bool,
    ) -> Result<Opened, OpenError> {
        let provider = record.checkout.provider;
        let connection = self.connections.get(&provider).ok_or(OpenError::Off(provider))?;
        let gateway = &*connection.gateway;
        if record.checkout.state == CheckoutState::Opening && !record.is_over(self.clock.now()) {
            if let Some(why) = connection.closure() {
                return Err(OpenError::Unavailable(format!("{} {why}", provider.name())));
            }
            let created = gateway.create(&record, is_retry).await;
            self.note_opening(connection, &record, created.as_ref().err());
            let mut tx = self.db.write().await?;
            record = store::get(&mut tx, record.checkout.id).await?;
            if record.checkout.state == CheckoutState::Opening {
                match &created {
                    Ok(page) => record.open(page, self.clock.now()),
                    Err(GatewayError::Unanswered(_)) => {}
                    // Stripe would replay its error for as long as it remembers the key, so a retry
                    // gets a new key.
                    Err(_) => record.idempotency_key = self.new_id(),
                }
                store::update(&mut tx, &record).await?;
                tx.commit().await?;
                created.map_err(|fault| self.explain(provider, fault))?;
            }
        }
        let is_over = record.is_over(self.clock.now());
        match record.checkout {
            Checkout { state: CheckoutState::Open, url: Some(url), id, deadline, .. }
                if !is_over =>
            {
                Ok(Opened { id, url, deadline })
            }
            _ => Err(OpenError::Over),
        }
    }

    pub(crate) fn draft(
        &self,
        sale: Sale,
        purchase: Option<Purchase>,
    ) -> Result<CheckoutRecord, OpenError> {
        let gateway = self.gateway(sale.provider).ok_or(OpenError::Off(sale.provider))?;
        let (return_url, cancel_url) = check(&sale)?;
        let Sale { reference, provider, amount, description, deadline, .. } = sale;
        let checkout = Checkout {
            id: self.new_id(),
            commission: self.split.as_ref().map(|split| split.commission(amount, provider)),
            created_at: self.clock.now(),
            deadline: deadline.min(self.clock.after(LONGEST)),
            state: CheckoutState::Opening,
            url: None,
            decline: None,
            reference,
            provider,
            amount,
            purchase,
        };
        let origin = urls::origin(&return_url);
        let request = gateway.request(&Draft {
            checkout: &checkout,
            description: &description,
            return_url: &format!("{origin}/v1/pay/checkouts/{}/return", checkout.id),
            cancel_url: cancel_url.as_str(),
        });
        Ok(CheckoutRecord::new(checkout, description, return_url.into(), request))
    }

    /// Stores `new`, unless its reference already has a checkout with this provider. Returns the
    /// stored checkout, and whether it existed before.
    async fn reserve(&self, new: CheckoutRecord) -> Result<(CheckoutRecord, bool), OpenError> {
        let Checkout { reference, provider, amount, purchase, .. } = &new.checkout;
        let mut tx = self.db.write().await?;
        let earlier = store::by_reference(&mut tx, self.app, reference).await?;
        if let Some(old) = earlier.into_iter().find(|it| it.checkout.provider == *provider) {
            let is_same = old.checkout.amount == *amount
                && old.checkout.purchase == *purchase
                && old.buyer.zip(new.buyer).is_none_or(|(old, new)| old == new);
            return is_same.then_some((old, true)).ok_or(OpenError::Conflict);
        }
        if new.is_over(self.clock.now()) {
            return Err(OpenError::Over);
        }
        self.insert(&mut tx, &new).await?;
        tx.commit().await?;
        Ok((new, false))
    }

    /// Stores `new` with its ledger entry.
    pub(crate) async fn insert(
        &self,
        tx: &mut WriteTx,
        new: &CheckoutRecord,
    ) -> Result<(), DbError> {
        let Checkout { id, reference, provider, amount, .. } = &new.checkout;
        store::insert(tx, self.app, new).await?;
        let event = Event::new("pay.opened", id)
            .with("app", self.app)
            .with("reference", reference.as_str())
            .with("provider", provider.as_str())
            .with("amount", amount.to_string());
        self.ledger.append(tx, event).await.map(drop)
    }

    fn explain(&self, provider: Provider, fault: GatewayError) -> OpenError {
        let why = format!("{} opened no checkout: {fault}", provider.name());
        self.alerts.raise_about("PAY-NOT-OPENED", provider, &why);
        match fault {
            GatewayError::Refused { .. } => OpenError::Refused(why),
            _ => OpenError::Unavailable(why),
        }
    }
}

fn is_line(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(char::is_control)
}

/// Whether `text` can name a sale or a product.
pub(crate) fn is_reference(text: &str) -> bool {
    is_line(text) && text.len() <= MAX_REFERENCE_BYTES
}

/// Validates `sale`, and returns its return URL and its cancel URL.
pub(crate) fn check(sale: &Sale) -> Result<(Url, Url), OpenError> {
    if !is_reference(&sale.reference) {
        return Err(OpenError::Invalid("the reference must be one line of 1 to 128 bytes"));
    }
    if !is_line(&sale.description) || sale.description.chars().count() > MAX_DESCRIPTION_CHARS {
        return Err(OpenError::Invalid("the description must be one line of 1 to 127 characters"));
    }
    let urls = web_url(&sale.return_url).zip(web_url(&sale.cancel_url));
    let urls = urls.ok_or(OpenError::Invalid(
        "the return and cancel URLs must be absolute, http or https, and up to 2,000 bytes",
    ))?;
    if !sale.provider.can_charge(sale.amount) {
        return Err(OpenError::Unchargeable(sale.provider, sale.amount));
    }
    Ok(urls)
}
