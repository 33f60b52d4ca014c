//! What an account costs on each rail, and whether it can be sold there now.

use std::fmt::Display;
use std::time::Duration;

use gangway_core::db::ReadTx;
use gangway_graphene::Asset;

use super::alerts;
use super::error::{ChainOrDbError, OrderError};
use super::reservations::{Room, Shortage};
use super::state::JoinState;
use super::terms::Terms;
use crate::domain::{Amount, Funds, PriceLines, Provisions, Quote, Rail, TOP_UP_MEMO, Unquotable};
use crate::settings::Settings;
use crate::store;

/// How old a reading may be when it is only displayed.
const FOR_DISPLAY: Duration = Duration::from_secs(3);

const FUNDS_ARE_LOW: &str = "funds are low";
const SPONSORING: &str = "sponsoring";
const PAUSED: &str = "an operator has paused the sales";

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

    /// Whether it is unavailable because an operator has paused the sales.
    pub fn is_paused(&self) -> bool {
        self.trouble.as_deref() == Some(PAUSED)
    }
}

/// Call it in the transaction that sells, so that nothing is sold once a pause has committed.
pub(crate) async fn require_unpaused(tx: &mut ReadTx) -> Result<(), OrderError> {
    match store::pause::get(tx).await? {
        Some(_) => Err(OrderError::RailClosed(PAUSED.to_owned())),
        None => Ok(()),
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
        if self.settings.rails.is_empty() {
            return Ok(());
        }
        let mut tx = self.db.read().await?;
        let mut room = Room::read(self, &mut tx, terms, None).await?;
        Ok(self
            .closure(&mut tx, Rail::BLURT, self.quote(Rail::BLURT, terms), &mut room)
            .await
            .map(drop)?)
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
        let (mut offers, mut room) = (Vec::new(), None);
        if let Some(terms) = terms {
            room = Some(Room::read(self, tx, terms, None).await?);
        }
        let is_paused = store::pause::get(tx).await?.is_some();
        for &rail in &self.settings.rails {
            let quote = terms.map(|terms| self.quote(rail, terms));
            let trouble = match (self.outage(rail), quote.zip(room.as_mut())) {
                _ if is_paused => Some(PAUSED.to_owned()),
                (Some(outage), _) => Some(outage),
                (None, None) => Some("Blurt's nodes cannot be read".to_owned()),
                (None, Some((quote, room))) => self.closure(tx, rail, quote, room).await?,
            };
            let quote = quote.and_then(Result::ok);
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

    /// Why `quote` cannot be offered on `rail`, or `None` if it can. A reason also raises an alert.
    async fn closure(
        &self,
        tx: &mut ReadTx,
        rail: Rail,
        quote: Result<Quote, Unquotable>,
        room: &mut Room,
    ) -> store::Result<Option<String>> {
        Ok(match quote {
            Err(why) => Some(self.report_closed(rail, why)),
            Ok(quote) => {
                let need = room.need(rail, self.reserve(rail, &quote), &[]);
                room.find(tx, need).await?.err().map(|it| self.report_shortage(rail, it))
            }
        })
    }

    /// Raises the alert for a rail that is closed, and returns the reason.
    pub(crate) fn report_closed(&self, rail: Rail, why: impl Display) -> String {
        let message = format_args!("No payments are taken by {rail}: {why}");
        self.alerts.raise_about(alerts::RAIL_CLOSED, rail, message);
        why.to_string()
    }

    /// Raises the alert for a `shortage` that closes `rail`, and returns the reason.
    pub(crate) fn report_shortage(&self, rail: Rail, shortage: Shortage) -> String {
        let Settings { provisioner, reversible_cap: cap, .. } = &self.settings;
        match shortage {
            Shortage::Funds { left, needed } => {
                let message = format!(
                    "No new payments are taken by {rail}: {left} is available, and one account takes \
                     {needed}. Send BLURT to {provisioner} with the memo {TOP_UP_MEMO}"
                );
                self.alerts.raise(alerts::LOW_FUNDS, message);
                FUNDS_ARE_LOW.to_owned()
            }
            Shortage::DailyCap => self.report_closed(
                rail,
                format_args!("cards and PayPal have reached their cap of {cap} a day"),
            ),
            Shortage::Places => self.report_closed(rail, "too many orders are open"),
        }
    }

    /// Raises the alert for funds that cover no sponsored order or reward.
    pub(crate) fn report_no_funds_to_sponsor(&self) -> OrderError {
        let message = format_args!(
            "The funds do not cover a sponsored account or a reward. Send BLURT to {} with the memo \
             {TOP_UP_MEMO}",
            self.settings.provisioner
        );
        self.alerts.raise_about(alerts::LOW_FUNDS, SPONSORING, message);
        OrderError::OutOfFunds
    }

    pub(crate) fn clear_no_funds_to_sponsor(&self) {
        self.alerts.clear_about(alerts::LOW_FUNDS, SPONSORING, "the funds cover sponsoring again");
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

    /// The BLURT that no order, gift, refund or reward has a claim on.
    ///
    /// # Errors
    ///
    /// If the nodes or the database cannot be read.
    pub async fn available_funds(&self) -> Result<Asset, OrderError> {
        Ok(Asset::blurt(self.read_funds().await?.available))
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
