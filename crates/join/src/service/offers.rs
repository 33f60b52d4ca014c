//! What an account costs on each rail, and whether it can be sold there now.

use std::time::Duration;

use gangway_core::db::ReadTx;
use gangway_graphene::Asset;

use super::alerts;
use super::error::{ChainOrDbError, OrderError};
use super::state::JoinState;
use super::terms::Terms;
use crate::domain::{
    Amount, Funds, Obligation, PriceLines, Provisions, Quote, Rail, TOP_UP_MEMO, Unquotable,
};
use crate::settings::Settings;
use crate::store;

/// How old a reading may be when it is only displayed.
const FOR_DISPLAY: Duration = Duration::from_secs(3);

const FUNDS_ARE_LOW: &str = "funds are low";

/// What a newcomer would be offered now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offer {
    pub rail: Rail,
    /// Whether instructions would be issued.
    pub is_available: bool,
    /// Why it is unavailable, as a message for an operator.
    pub trouble: Option<String>,
    /// All that the buyer pays. `None` while it cannot be worked out.
    pub price: Option<Amount>,
    /// The surcharge and the margin within `price`.
    pub lines: PriceLines,
    pub starting_balance: Asset,
}

impl Offer {
    pub(crate) fn lacks_funds(&self) -> bool {
        self.trouble.as_deref() == Some(FUNDS_ARE_LOW)
    }
}

impl JoinState {
    /// One for each rail that is on, with BLURT's first. Only Blurt's nodes are asked, so no other
    /// rail's outage delays it.
    pub async fn offers(&self) -> Result<Vec<Offer>, OrderError> {
        let terms = match self.terms(FOR_DISPLAY).await {
            Err(ChainOrDbError::Database(error)) => return Err(error.into()),
            terms => terms.ok(),
        };
        self.offers_on(&mut self.db.read().await?, terms).await
    }

    /// Raises the alert for low funds at start-up. It checks only BLURT, because no price has been
    /// fetched yet.
    pub(crate) async fn warn_of_low_funds(&self) -> Result<(), OrderError> {
        let terms = self.terms(FOR_DISPLAY).await?;
        match self.sellable_quote(&mut self.db.read().await?, Rail::BLURT, terms, &[]).await {
            Ok(_) | Err(OrderError::RailClosed(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Uses the fee and the balance that were last read. It asks no node.
    pub(crate) async fn last_offers(&self, tx: &mut ReadTx) -> Result<Vec<Offer>, OrderError> {
        self.offers_on(tx, self.last_terms()).await
    }

    async fn offers_on(
        &self,
        tx: &mut ReadTx,
        terms: Option<Terms>,
    ) -> Result<Vec<Offer>, OrderError> {
        let mut offers = Vec::new();
        for &rail in &self.settings.rails {
            let quote = terms.and_then(|terms| self.quote(rail, terms).ok());
            let trouble = match (terms, self.outage(rail)) {
                (_, Some(outage)) => Some(outage),
                (None, None) => Some("Blurt's nodes cannot be read".to_owned()),
                (Some(terms), None) => match self.sellable_quote(tx, rail, terms, &[]).await {
                    Err(OrderError::RailClosed(why)) => Some(why),
                    other => other.map(|_| None)?,
                },
            };
            offers.push(Offer {
                rail,
                is_available: trouble.is_none(),
                trouble,
                price: quote.map(|it| it.amount),
                lines: quote.map(|it| it.lines()).unwrap_or_default(),
                starting_balance: quote
                    .map_or(self.settings.starting_balance, |it| it.starting_balance),
            });
        }
        Ok(offers)
    }

    fn outage(&self, rail: Rail) -> Option<String> {
        let of_chains = self.chain_trouble(rail).map(|trouble| trouble.to_string());
        of_chains.or_else(|| match rail {
            Rail::Chain(_) => None,
            Rail::Provider(provider) => self.pay.trouble(provider),
        })
    }

    /// The price in BLURT by the last fee that was read. It asks no node, so a page never waits.
    pub(crate) fn last_quote(&self) -> Option<Quote> {
        self.quote(Rail::BLURT, self.last_terms()?).ok()
    }

    pub(crate) fn quote(&self, rail: Rail, terms: Terms) -> Result<Quote, Unquotable> {
        let fee = terms.fees.account_creation_fee;
        let in_blurt = Quote::in_blurt(fee, self.settings.starting_balance);
        let rate_of = |coin| self.prices.rate(coin, self.clock.now());
        let Settings { currency, pay, .. } = &self.settings;
        let rates = self.settings.markup_rates(rail);
        in_blurt.ok_or(Unquotable::OutOfRange)?.on(rail, *currency, pay, rates, rate_of)
    }

    /// The BLURT to reserve for `quote`. On a rail other than BLURT this includes the allowed
    /// overpayment, because an excess there buys more BLURT and brings none in.
    pub(crate) fn reserve(&self, rail: Rail, quote: &Quote) -> Asset {
        let leeway = if rail == Rail::BLURT { 0 } else { self.settings.leeway(rail).units };
        Asset::blurt(quote.worth().units.saturating_add(leeway))
    }

    /// The quote on `rail`, if it can be honoured. BLURT that the order's `earlier` obligations
    /// have reserved is not needed again, because an order is settled only once.
    ///
    /// # Errors
    ///
    /// [`OrderError::RailClosed`] if there is no price, funds are low, or the daily cap is reached.
    /// Each also raises an alert.
    pub(crate) async fn sellable_quote(
        &self,
        tx: &mut ReadTx,
        rail: Rail,
        terms: Terms,
        earlier: &[Obligation],
    ) -> Result<Quote, OrderError> {
        let closed = |why: String| {
            self.alerts.raise_about(
                alerts::RAIL_CLOSED,
                rail,
                format_args!("No payments are taken by {rail}: {why}"),
            );
            OrderError::RailClosed(why)
        };
        let quote = self.quote(rail, terms).map_err(|why| closed(why.to_string()))?;
        let reserve = self.reserve(rail, &quote).units;
        let set_aside = |is_counted: fn(Rail) -> bool| {
            earlier
                .iter()
                .filter(|it| it.is_open && is_counted(it.rail()))
                .map(|it| it.reserved.units)
                .max()
        };

        let cost = |worth| Provisions { count: 1, worth }.cost(&terms.fees);
        let needed = cost(reserve) - set_aside(|_| true).map_or(0, cost);
        let available = self.available(tx, terms).await?;
        if needed > 0 && available < needed {
            let (available, needed) = (Asset::blurt(available), Asset::blurt(needed));
            let account = &self.settings.provisioner;
            let message = format!(
                "No new payments are taken by {rail}: {available} is available, and one account takes \
                 {needed}. Send BLURT to {account} with the memo {TOP_UP_MEMO}"
            );
            self.alerts.raise(alerts::LOW_FUNDS, message);
            return Err(OrderError::RailClosed(FUNDS_ARE_LOW.to_owned()));
        }
        if rail.is_reversible() {
            let needed = reserve - set_aside(Rail::is_reversible).unwrap_or(0);
            if self.left_of_daily_cap(tx).await? < needed {
                let cap = self.settings.reversible_cap;
                return Err(closed(format!(
                    "cards and PayPal have reached their cap of {cap} a day"
                )));
            }
        }
        Ok(quote)
    }

    /// What cards and PayPal may still buy, in units.
    pub(crate) async fn left_of_daily_cap(&self, tx: &mut ReadTx) -> store::Result<i64> {
        let since = self.clock.now() - Duration::from_hours(24);
        Ok(self.settings.reversible_cap.units - store::funds::reversible(tx, since).await?)
    }

    /// The available funds, from the current fee and balance.
    pub(crate) async fn read_funds(&self) -> Result<Funds, OrderError> {
        let terms = self.terms(FOR_DISPLAY).await?;
        let funds = self.funds(&mut self.db.read().await?, terms).await?;
        funds.ok_or(OrderError::RailClosed("the creation fee is out of range".to_owned()))
    }

    /// Uses the fee and the balance that were last read. It asks no node.
    pub(crate) async fn last_funds(&self, tx: &mut ReadTx) -> store::Result<Option<Funds>> {
        let Some(terms) = self.last_terms() else { return Ok(None) };
        self.funds(tx, terms).await
    }

    async fn funds(&self, tx: &mut ReadTx, terms: Terms) -> store::Result<Option<Funds>> {
        let available = self.available(tx, terms).await?;
        Ok(self.quote(Rail::BLURT, terms).ok().map(|quote| Funds {
            available,
            needed: Provisions { count: 1, worth: quote.worth().units }.cost(&terms.fees),
        }))
    }

    /// The BLURT that is available for new orders, in units.
    pub(crate) async fn available(&self, tx: &mut ReadTx, terms: Terms) -> store::Result<i64> {
        let claims = store::funds::claims(tx, &self.settings.provisioner).await?;
        Ok(terms.available(&claims))
    }
}
