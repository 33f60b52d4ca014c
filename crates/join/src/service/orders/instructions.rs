//! Tells a newcomer how to pay, once the payment is certain to be seen and can be honoured.
//!
//! The obligation and the cursor from which its blocks will be scanned commit together, before the
//! instructions are shown. So no payment can fall into a block that the scan skips. A provider's
//! page is likewise opened only for an obligation that is stored.

use std::time::Duration;

use gangway_chain::{Heads, Position};
use gangway_core::db::ReadTx;
use gangway_core::ledger::Event;
use gangway_graphene::Network;
use gangway_pay::{OpenError, Sale};

use super::{Orders, PAYMENT_PAGE, opened_by};
use crate::domain::{Method, Obligation, OrderDetails, OrderState, Rail, Share, Token, View};
use crate::service::chain::{Chain, MAX_SCAN_LAG_BLOCKS};
use crate::service::change::Change;
use crate::service::error::{ChainOrDbError, OrderError};
use crate::service::idle;
use crate::service::lookups::Lookup;
use crate::service::offers;
use crate::service::reservations::{self, Room};
use crate::service::terms::Terms;
use crate::store;

/// How old a reading may be when a quote is made from it.
const FOR_A_QUOTE: Duration = Duration::from_secs(1);

fn closed(why: impl ToString) -> OrderError {
    OrderError::RailClosed(why.to_string())
}

impl Orders {
    /// Chooses how the order is paid, and returns it with the instructions. Asking again gives the
    /// same instructions, and those of a rail that was chosen earlier stay valid.
    ///
    /// # Errors
    ///
    /// [`OrderError::RailClosed`] if a payment could not be detected or honoured now,
    /// [`OrderError::NoOrder`] after the deadline, and [`OrderError::OverQuota`] if the client's
    /// unpaid orders reserve too much. If only the provider's page fails to open, the quote stays
    /// stored.
    pub async fn choose_rail(&self, token: &Token, rail: Rail) -> Result<View, OrderError> {
        if !self.join.settings.rails.contains(&rail) {
            return Err(OrderError::RailOff);
        }
        let mut tx = self.join.db.read().await?;
        let mut details = self.payable(&mut tx, token).await?;
        if details.order.state != OrderState::Open || details.order.rail == Some(rail) {
            return Ok(self.view(&mut tx, &details).await?);
        }
        drop(tx);

        if details.obligation(rail).is_none() {
            let (change, quoted) = self.create_obligation(token, &details, rail).await?;
            if quoted.order.rail == Some(rail) {
                return Ok(self.commit_and_view(change, &quoted).await?);
            }
            change.commit().await?;
            details = quoted;
        }
        let page = self.open_checkout(&details, rail).await?;

        let mut change = self.join.change(None).await?;
        let order = self.payable(&mut change.tx, token).await?.order;
        if let Some(url) = &page {
            store::obligations::set_checkout(&mut change.tx, order.reference, rail, url).await?;
        }
        if order.state == OrderState::Open {
            store::orders::set_rail(&mut change.tx, order.reference, rail).await?;
            change.touch(order.reference);
        }
        let details = self.payable(&mut change.tx, token).await?;
        Ok(self.commit_and_view(change, &details).await?)
    }

    /// Quotes the order on `rail`, and reserves its BLURT. A transfer needs no provider's page, so
    /// its rail is chosen in the same change. Returns that change for the caller to commit, and the
    /// order as it then stands.
    async fn create_obligation(
        &self,
        token: &Token,
        details: &OrderDetails,
        rail: Rail,
    ) -> Result<(Change<'_>, OrderDetails), OrderError> {
        // Without a checkout, a quote would reserve funds and part of the daily cap for nothing.
        if let Some(trouble) = rail.provider().and_then(|it| self.join.pay.trouble(it)) {
            return Err(closed(trouble));
        }
        let chain = self.join.chain_of(rail);
        let of_blurt = self.join.finality(Network::Blurt, FOR_A_QUOTE).await.map_err(closed)?;
        let finality = match chain {
            Some(chain) if rail != Rail::BLURT => {
                if !chain.collector_exists().await.map_err(closed)? {
                    return Err(closed("its collector does not exist"));
                }
                self.join.finality(chain.network, FOR_A_QUOTE).await.map_err(closed)?
            }
            Some(_) | None => of_blurt.clone(),
        };
        self.require_name(details).await?;
        let terms = self.terms_for(rail).await?;

        let mut change = self.join.change(None).await?;
        let mut details = self.payable(&mut change.tx, token).await?;
        if details.order.state != OrderState::Open || details.obligation(rail).is_some() {
            return Ok((change, details));
        }
        offers::require_unpaused(&mut change.tx).await?;
        of_blurt.0.check(change.now).map_err(closed)?;
        if let Some(chain) = chain {
            ready_scan(&mut change, chain, &finality.0, finality.1).await?;
        }
        let quote = self.join.quote(rail, terms);
        let quote = quote.map_err(|why| closed(self.join.report_closed(rail, why)))?;
        let obligation = Obligation {
            reference: details.order.reference,
            method: match rail {
                Rail::Chain(network) => {
                    let collector = self.join.chain(network).collector.clone();
                    Method::Transfer { network, collector, closure_block: None }
                }
                Rail::Provider(provider) => {
                    Method::Checkout { provider, url: None, is_pending: false }
                }
            },
            quote,
            reserved: self.join.reserve(rail, &quote),
            deadline: details.order.expires_at,
            is_open: true,
        };
        reserve(&mut change, &obligation, &details.obligations, terms).await?;
        let describe =
            |it: Event| it.with("rail", rail.as_str()).with("amount", quote.amount.to_string());
        change.journal(obligation.reference, "join.instructions.issued", describe).await?;
        details.obligations.push(obligation);
        if rail.provider().is_none() {
            store::orders::set_rail(&mut change.tx, details.order.reference, rail).await?;
            details.order.rail = Some(rail);
            store::update_for_shown_rail(&mut change.tx, &mut details).await?;
        }
        Ok((change, details))
    }

    /// Refuses if the order's name has been registered, and then withdraws the order.
    pub(super) async fn require_name(&self, details: &OrderDetails) -> Result<(), OrderError> {
        let order = &details.order;
        if order.is_gift()
            || !self.join.name_exists(&order.username, self.client, Lookup::Binding).await?
        {
            return Ok(());
        }
        let change = self.join.change(None).await?;
        reservations::withdraw_for_lost_names(change, [order.reference]).await?;
        Err(OrderError::NameTaken)
    }

    /// Fresh terms, unless a chain that `rail` depends on is in trouble.
    pub(crate) async fn terms_for(&self, rail: Rail) -> Result<Terms, OrderError> {
        let terms = self.join.terms(FOR_A_QUOTE).await.map_err(|error| match error {
            ChainOrDbError::Chain(why) => closed(why),
            ChainOrDbError::Database(error) => error.into(),
        })?;
        self.join.chain_trouble(rail).map_or(Ok(terms), |trouble| Err(closed(trouble)))
    }

    /// The provider's page for the order's obligation on `rail`, if that is paid on one.
    async fn open_checkout(
        &self,
        details: &OrderDetails,
        rail: Rail,
    ) -> Result<Option<String>, OrderError> {
        let Some(obligation) = details.obligation(rail) else { return Ok(None) };
        let Some((provider, amount)) = rail.provider().zip(obligation.quote.amount.money()) else {
            return Ok(None);
        };
        let page =
            format!("{}{PAYMENT_PAGE}?order={}", self.join.settings.origin, obligation.reference);
        let sale = Sale {
            reference: obligation.reference.to_string(),
            provider,
            amount,
            description: match details.order.is_gift() {
                true => "A Blurt account as a gift".to_owned(),
                false => format!("The Blurt account @{}", details.order.username),
            },
            return_url: format!("{page}&checkout=returned"),
            cancel_url: format!("{page}&checkout=cancelled"),
            deadline: obligation.deadline,
        };
        match self.join.pay.open(sale).await {
            Ok(opened) => Ok(Some(opened.url)),
            Err(OpenError::Db(error)) => Err(error.into()),
            Err(refusal) => Err(closed(refusal)),
        }
    }

    /// The order of `token`, if it can still be paid. After the deadline the token can only read
    /// it.
    async fn payable(&self, tx: &mut ReadTx, token: &Token) -> Result<OrderDetails, OrderError> {
        let now = self.join.clock.now();
        opened_by(tx, token, now).await?.filter(|it| it.is_live(now)).ok_or(OrderError::NoOrder)
    }
}

/// Stores the obligation `new`, and sets aside what it needs beyond the order's `earlier` ones.
async fn reserve(
    change: &mut Change<'_>,
    new: &Obligation,
    earlier: &[Obligation],
    terms: Terms,
) -> Result<(), OrderError> {
    let (join, rail) = (change.join, new.rail());
    let mut room = Room::read(join, &mut change.tx, terms, Some(new.reference)).await?;
    let need = room.need(rail, new.reserved, earlier);
    let mut share = Share::reserved_by(earlier);
    share.include(rail, new.reserved.units);
    if let Err(shortage) = room.make(change, need).await? {
        // A busy client may be refused what a newcomer would get. That needs no alert.
        let mut of_newcomer = Room::read(join, &mut change.tx, terms, None).await?;
        return Err(match of_newcomer.find(&mut change.tx, need).await? {
            Ok(_) => OrderError::OverQuota,
            Err(_) => closed(join.report_shortage(rail, shortage)),
        });
    }
    room.check_quota(&mut change.tx, need, share).await?;
    Ok(store::obligations::insert(&mut change.tx, new, change.now).await?)
}

/// Makes sure that the scan of `chain` will read every block after `last_final`, and soon.
async fn ready_scan(
    change: &mut Change<'_>,
    chain: &Chain,
    heads: &Heads,
    last_final: Position,
) -> Result<(), OrderError> {
    let stopped_at =
        store::scans::get(&mut change.tx, chain.network).await?.map(|it| it.cursor.number());
    if !heads.are_current(change.now) || stopped_at > Some(heads.head_number()) {
        return Err(closed("the nodes are not current"));
    }
    let is_idle = idle::running_scan(&mut change.tx, chain).await?.is_none();
    if !is_idle && stopped_at >= last_final.number().checked_sub(MAX_SCAN_LAG_BLOCKS) {
        return Ok(());
    }
    if !is_idle && store::scans::is_wanted(&mut change.tx, chain.network).await? {
        return Err(closed("the scan is behind"));
    }
    Ok(idle::start_scan(change, chain, last_final).await?)
}
