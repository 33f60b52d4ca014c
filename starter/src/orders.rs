//! What the site sells, and who has paid for it.

use gangway_kernel::core::db::{DbError, WriteTx};
use gangway_kernel::core::ledger::{Eraser, Event};
use gangway_kernel::core::{Id, async_trait, sql};
use gangway_kernel::pay::{Fact, Notice, Provider, Sale, Seller};
use gangway_kernel::web::Error;

use crate::app::Site;

pub struct Product {
    /// Orders are stored under it, so it must never change.
    pub id: &'static str,
    pub name: &'static str,
    pub price: &'static str,
}

pub const MEMBERSHIP: Product =
    Product { id: "membership", name: "Lifetime membership", price: "12.00 USD" };

impl Product {
    /// Records an order, and returns the provider's page on which to pay it. The buyer comes back
    /// to the path `back`.
    pub async fn sell(
        &self,
        site: &Site,
        buyer: Id,
        provider: Provider,
        back: &str,
    ) -> Result<String, Error> {
        let context = &site.context;
        let order = Id::generate(&context.clock, &context.random);
        let amount = self.price.parse().map_err(Error::internal)?;

        let mut tx = context.db.write().await?;
        tx.execute(sql!(
            "INSERT INTO site_orders (id, buyer, product, price) VALUES ($1, $2, $3, $4)",
            order,
            buyer,
            self.id,
            self.price,
        ))
        .await?;
        let event = Event::new("site.ordered", order).with("product", self.id);
        context.ledger.append(&mut tx, event).await?;
        tx.commit().await?;

        let back = format!("{}{back}", site.origin);
        let sale = Sale {
            reference: order.to_string(),
            provider,
            amount,
            description: self.name.to_owned(),
            return_url: back.clone(),
            cancel_url: back,
            deadline: context.clock.after(site.time_to_pay),
        };
        Ok(site.pay.open(sale).await?.url)
    }

    pub async fn is_owned_by(&self, site: &Site, user: Id) -> Result<bool, DbError> {
        let query = sql!(
            "SELECT COUNT(paid_at) FROM site_orders WHERE buyer = $1 AND product = $2",
            user,
            self.id,
        );
        Ok(site.context.db.read().await?.one::<u64>(query).await? > 0)
    }
}

/// Hears of each payment exactly once, inside the transaction that records it.
pub struct Fulfilment;

#[async_trait]
impl Seller for Fulfilment {
    async fn record(&self, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()> {
        let Notice { checkout, fact, .. } = notice;
        let paid_at = match fact {
            // A flawed payment, such as a short one, delivers nothing. The kernel raises an alert.
            Fact::Paid(payment) if payment.flaw.is_none() => Some(payment.paid_at),
            Fact::Disputed(_) => None,
            Fact::RefundSucceeded(refund) | Fact::RefundedAtProvider(refund)
                if refund.amount == checkout.amount =>
            {
                None
            }
            _ => return Ok(()),
        };
        let order = &checkout.reference;
        tx.execute(sql!("UPDATE site_orders SET paid_at = $2 WHERE id = $1", order, paid_at))
            .await?;
        Ok(())
    }
}

/// Hears once of each user who is erased. Delete from every table that you add for their data.
pub struct Erasure;

#[async_trait]
impl Eraser for Erasure {
    const NAME: &'static str = "site.erasures";

    async fn erase(&self, tx: &mut WriteTx, user: Id) -> anyhow::Result<()> {
        // The checkout keeps the record of the money, and names only the order.
        tx.execute(sql!("DELETE FROM site_orders WHERE buyer = $1", user)).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gangway_kernel::core::ledger::USER_ERASED;
    use gangway_kernel::project::{TestSite, eventually};

    use super::*;

    #[tokio::test]
    async fn the_orders_of_an_erased_user_are_deleted_and_no_others() {
        let site = TestSite::start(crate::kernel()).await;
        for email in ["bo@example.com", "cy@example.com"] {
            site.sign_up(email).await.submit("/shop", &[("provider", "stripe")]).await;
        }
        let context = site.context();
        let buyers = async || -> Vec<Id> {
            let query = sql!("SELECT buyer FROM site_orders ORDER BY id");
            context.db.read().await.unwrap().all(query).await.unwrap()
        };
        let [bo, cy] = buyers().await[..] else { panic!("there are two orders") };

        let mut tx = context.db.write().await.unwrap();
        context.ledger.append(&mut tx, Event::new(USER_ERASED, bo)).await.unwrap();
        tx.commit().await.unwrap();

        eventually(async || (buyers().await == [cy]).then_some(())).await;
    }
}
