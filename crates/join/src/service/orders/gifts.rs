//! What the buyer of a gift can do besides paying: order it, and get its link.

use gangway_graphene::AccountName;
use jiff::SignedDuration;

use super::{OrderAccess, Orders, opened_by};
use crate::domain::{
    Attribution, GiftStatus, Intent, InvitationCode, Keys, Order, Reference, Token,
};
use crate::service::error::OrderError;
use crate::store;

/// A gift does not expire, and its buyer has no backup, so the token must last.
const TOKEN_LIFETIME: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);

const CAMPAIGN: &str = "gift";

impl Orders {
    /// Opens an order for a gift. It is paid like any other. `buyer` becomes the referrer of the
    /// account.
    ///
    /// # Errors
    ///
    /// [`OrderError::UnknownAccount`] if `buyer` has no account, [`OrderError::RailOff`] if nothing
    /// is sold, and [`OrderError::Busy`] or [`OrderError::OverQuota`] if there are too many open
    /// orders.
    pub async fn open_gift(&self, buyer: Option<&AccountName>) -> Result<OrderAccess, OrderError> {
        if let Some(buyer) = buyer
            && !self.has_account(buyer).await?
        {
            return Err(OrderError::UnknownAccount);
        }
        let referrer = buyer.unwrap_or(&self.join.settings.provisioner);
        let attribution =
            Attribution { referrer: referrer.clone(), campaign: CAMPAIGN.parse().ok() };
        let change = self.join.change(None).await?;
        let (reference, now) = (Reference::generate(&self.join.random), change.now);
        let order = Order::new(reference, Intent::Gift, (referrer, Keys::NONE), attribution, now);
        self.open_new(change, Order { readable_until: now + TOKEN_LIFETIME, ..order }).await
    }

    /// The gift that `token` opens, for a buyer who has kept the token and lost the cookie.
    ///
    /// # Errors
    ///
    /// [`OrderError::NoOrder`] if it opens no gift.
    pub async fn resume_gift(&self, token: &Token) -> Result<OrderAccess, OrderError> {
        let mut tx = self.join.db.read().await?;
        let details = opened_by(&mut tx, token, self.join.clock.now()).await?;
        let details = details.filter(|it| it.order.is_gift()).ok_or(OrderError::NoOrder)?;
        Ok(OrderAccess {
            view: self.view(&mut tx, &details).await?,
            token: token.clone(),
            readable_until: details.order.readable_until,
        })
    }

    /// The code of the gift that `token` opens. With `is_renewed`, it makes a new code and voids
    /// the previous one.
    ///
    /// # Errors
    ///
    /// [`OrderError::NotOffered`] unless the gift is paid for and unused.
    pub async fn gift_code(
        &self,
        token: &Token,
        is_renewed: bool,
    ) -> Result<InvitationCode, OrderError> {
        let mut change = self.join.change(None).await?;
        let details =
            opened_by(&mut change.tx, token, change.now).await?.ok_or(OrderError::NoOrder)?;
        if details.gift.is_none_or(|it| it.status != GiftStatus::Unused) {
            return Err(OrderError::NotOffered);
        }
        let gift = details.order.reference;
        let count = store::invitations::count_codes(&mut change.tx, gift).await?;
        let last = InvitationCode::of_gift(token, count);
        if !is_renewed && store::invitations::by_code(&mut change.tx, &last).await?.is_some() {
            return Ok(last);
        }
        let next = InvitationCode::of_gift(token, count + 1);
        store::invitations::set_code(&mut change.tx, gift, &next).await?;
        change.journal(gift, "join.gift.link_issued", |it| it).await?;
        change.commit().await?;
        Ok(next)
    }
}
