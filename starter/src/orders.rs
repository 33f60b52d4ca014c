//! What the site sells. The kernel keeps the orders, mails the receipts, and shows the payments in
//! the console, where they can be refunded.

use gangway_kernel::core::Id;
use gangway_kernel::core::db::DbError;
use gangway_kernel::pay::{Item, Seller};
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
    pub fn item(&self) -> Result<Item, Error> {
        Ok(Item::new(self.id, self.name, self.price.parse().map_err(Error::internal)?))
    }

    pub async fn is_owned_by(&self, site: &Site, user: Id) -> Result<bool, DbError> {
        site.pay.has_bought(user, self.id).await
    }
}

/// To act when an order is paid, write `fulfil` here, and `revoke` for when it is refunded.
impl Seller for Site {}
