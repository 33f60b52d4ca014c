//! Selling an item to a signed-in user, with no table of the app's own.

use std::fmt::Display;

use askama::Template;
use gangway_core::Id;
use gangway_core::db::{DbError, WriteTx};
use gangway_core::text::one_line;
use gangway_web::axum::response::Redirect;
use gangway_web::{Error, IntoResponse, Page, Response, StatusCode};

use super::opening::{MAX_DESCRIPTION_CHARS, is_reference};
use crate::domain::order::{Admission, OrderState};
use crate::domain::record::CheckoutRecord;
use crate::{Item, Money, OpenError, Order, Pay, Provider, Sale, store};

/// The security policy lets no form redirect to another site, so this page goes on from there.
#[derive(Template)]
#[template(path = "to_checkout.html")]
struct ToCheckout {
    url: String,
}

impl Pay {
    /// Orders `item` for the user `buyer`, and returns the response that takes their browser to the
    /// provider's page. Asking again leads to the same page while it is open. Once the order is
    /// paid, the buyer gets a receipt and [`Seller::fulfil`](crate::Seller::fulfil) is called.
    ///
    /// This calls the provider, so hold no transaction.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use gangway_core::db::WriteTx;
    /// use gangway_core::mail::Email;
    /// use gangway_core::outbox::Intent;
    /// use gangway_core::async_trait;
    /// use gangway_pay::{Item, Order, Pay, Seller};
    /// use gangway_web::{Context, Error, Principal, Response, State};
    ///
    /// #[derive(Clone)]
    /// struct Site {
    ///     context: Context,
    ///     pay: Pay,
    /// }
    ///
    /// async fn book(State(site): State<Site>, user: Principal) -> Result<Response, Error> {
    ///     let price = "12.00 USD".parse().map_err(Error::internal)?;
    ///     let seat = Item::new("yoga", "Yoga on Monday", price).stock(8).once().back_to("/yoga");
    ///     site.pay.sell(user.id, seat).await
    /// }
    ///
    /// #[async_trait]
    /// impl Seller for Site {
    ///     async fn fulfil(&self, tx: &mut WriteTx, order: &Order) -> anyhow::Result<()> {
    ///         let email = Email::to_user(order.buyer, &order.name).paragraph("It is tomorrow.");
    ///         let time = self.context.clock.after(Duration::from_hours(48));
    ///         self.context.outbox.enqueue(tx, Intent::email(&email)?.at(time).key(order.id)).await?;
    ///         Ok(())
    ///     }
    ///
    ///     async fn revoke(&self, tx: &mut WriteTx, order: &Order) -> anyhow::Result<()> {
    ///         self.context.outbox.cancel(tx, order.id).await?;
    ///         Ok(())
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// 409 `sold_out` if its stock is taken, 503 `no_provider` if no provider is set up, and
    /// otherwise what [`OpenError`] becomes. The buyer then has nothing to pay, and holds no stock
    /// once the worker has run.
    pub async fn sell(&self, buyer: Id, item: Item) -> Result<Response, Error> {
        let new = CheckoutRecord {
            buyer: Some(buyer),
            product: Some(item.product.clone()),
            order_state: Some(OrderState::Reserved),
            is_once: item.is_once,
            ..self.draft(self.sale_of(&item)?, None)?
        };
        // Writers take turns, so no other order comes between the count and the insert.
        let mut tx = self.db.write().await?;
        let own = store::orders_of(&mut tx, self.app, buyer, &item.product).await?;
        let taken = store::taken(&mut tx, self.app, &item.product).await?;
        let (order, is_retry) = match item.admit(&new, &own, taken, self.clock.now()) {
            Admission::Owned => return Ok(Redirect::to(&new.return_url).into_response()),
            Admission::SoldOut => {
                let error = Error::new(StatusCode::CONFLICT, "sold_out");
                return Err(error.message("Sorry, this is sold out."));
            }
            Admission::Resume(order) => (order.clone(), true),
            Admission::New => {
                for earlier in &own {
                    self.close(&mut tx, &earlier.checkout.reference).await?;
                }
                self.insert(&mut tx, &new).await?;
                (new, false)
            }
        };
        tx.commit().await?;

        let reference = order.checkout.reference.clone();
        let opened = self.open_stored(order, is_retry).await;
        if opened.is_err() {
            let mut tx = self.db.write().await?;
            self.close(&mut tx, &reference).await?;
            tx.commit().await?;
        }
        let url = opened?.url;
        Ok(([("refresh", format!("0; url={url}"))], Page(ToCheckout { url })).into_response())
    }

    /// Whether `buyer` has an order for `product` that is fulfilled, and has not been revoked.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn has_bought(&self, buyer: Id, product: impl Display) -> Result<bool, DbError> {
        let product = product.to_string();
        let own = store::orders_of(&mut self.db.read().await?, self.app, buyer, &product).await?;
        Ok(own.iter().any(|order| order.order_state == Some(OrderState::Fulfilled)))
    }

    /// How many of a [`stock`](Item::stock) of `product` are neither sold nor held by an open
    /// checkout.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn left(
        &self,
        product: impl Display,
        stock: impl TryInto<u64>,
    ) -> Result<u64, DbError> {
        let (product, stock) = (product.to_string(), stock.try_into().unwrap_or(0));
        let taken = store::taken(&mut self.db.read().await?, self.app, &product).await?;
        Ok(stock.saturating_sub(taken))
    }

    /// As [`left`](Self::left), but one that `buyer` holds in an open checkout counts too, since
    /// they can go back to it. Use it to decide whether to offer them the item.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn left_for(
        &self,
        buyer: Id,
        product: impl Display,
        stock: impl TryInto<u64>,
    ) -> Result<u64, DbError> {
        let (product, now) = (product.to_string(), self.clock.now());
        let own = store::orders_of(&mut self.db.read().await?, self.app, buyer, &product).await?;
        let holds_one = own.iter().any(|order| order.is_unpaid() && !order.is_over(now));
        Ok(self.left(product, stock).await?.saturating_add(holds_one.into()))
    }

    /// Ends the buyer's other orders for the item of `paid`, and frees their stock. Their pages may
    /// still take money, which then delivers nothing.
    pub(crate) async fn end_others(&self, tx: &mut WriteTx, paid: &Order) -> Result<(), DbError> {
        for mut other in store::orders_of(tx, self.app, paid.buyer, &paid.product).await? {
            if other.order_state == Some(OrderState::Reserved) {
                other.order_state = Some(OrderState::Ended);
                store::update(tx, &other).await?;
                self.close(tx, &other.checkout.reference).await?;
            }
        }
        Ok(())
    }

    fn sale_of(&self, item: &Item) -> Result<Sale, Error> {
        if !is_reference(&item.product) {
            return Err(OpenError::Invalid("a product must be one line of 1 to 128 bytes").into());
        }
        let origin = self.origin.as_deref().filter(|_| item.back_to.starts_with('/'));
        let origin = origin.ok_or(OpenError::Invalid(
            "PUBLIC_ORIGIN must be set, and the path to go back to must start with a slash",
        ))?;
        let provider =
            item.provider.or_else(|| self.best_provider(item.price)).ok_or_else(|| {
                let error = Error::new(StatusCode::SERVICE_UNAVAILABLE, "no_provider");
                error.message("We cannot take payments just now.")
            })?;
        let back = format!("{origin}{}", item.back_to);
        Ok(Sale {
            reference: self.new_id().to_string(),
            provider,
            amount: item.price,
            description: one_line(&item.name).chars().take(MAX_DESCRIPTION_CHARS).collect(),
            return_url: back.clone(),
            cancel_url: back,
            deadline: self.clock.after(item.time_to_pay),
        })
    }

    /// If none will do, it is one whose error says why.
    fn best_provider(&self, price: Money) -> Option<Provider> {
        self.providers().min_by_key(|it| (!it.can_charge(price), !self.is_reachable(*it)))
    }
}
