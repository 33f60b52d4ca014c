//! Tells a newcomer how to pay, once it is certain that the payment will be seen and can be honoured.
//!
//! The obligation and the cursor from which its blocks will be scanned commit together, before the
//! instructions are shown. So no payment can fall into a block that the scan skips.

use std::time::Duration;

use gangway_chain::{ChainError, Heads, Position};
use gangway_core::db::ReadTx;
use gangway_core::ledger::Event;
use gangway_graphene::Asset;

use super::lookups::{PATIENCE, Terms};
use super::{Desk, DeskError, opened_by};
use crate::context::Change;
use crate::dossier::Dossier;
use crate::funds::{Funds, Provisions, TOP_UP_MEMO};
use crate::obligation::{Obligation, Quote};
use crate::store::scans::Scan;
use crate::{Rail, Token, View, alerts, store};

/// How old a reading may be when a quote is made from it, and when it is only displayed.
const FOR_A_QUOTE: Duration = Duration::from_secs(1);
const FOR_DISPLAY: Duration = Duration::from_secs(3);

/// A scan that trails the last final block by more than this may be stuck.
const MAX_SCAN_LAG_BLOCKS: u32 = 100;

/// What a newcomer would be offered now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offer {
    /// Whether instructions would be issued.
    pub is_available: bool,
    pub starting_balance: Asset,
}

impl Desk {
    pub async fn offer(&self) -> Result<Offer, DeskError> {
        let quote = match self.lookups.terms(FOR_DISPLAY).await {
            Ok(terms) => self.affordable_quote(&mut self.context.db.read().await?, terms).await?,
            Err(_) => None,
        };
        Ok(Offer {
            is_available: quote.is_some() && self.context.pool.looks_healthy(),
            starting_balance: self.context.settings.starting_balance,
        })
    }

    /// The price by the last fee that was read. It asks no node, so a page never waits for one.
    pub(crate) fn last_quote(&self) -> Option<Quote> {
        self.quote(self.lookups.last_terms()?)
    }

    /// Binds the order to a rail. Asking again gives the same instructions.
    pub async fn choose_rail(&self, token: &Token, rail: Rail) -> Result<View, DeskError> {
        let mut tx = self.context.db.read().await?;
        let dossier = self.payable(&mut tx, token).await?;
        if dossier.obligation.is_some() {
            return Ok(self.view(&mut tx, &dossier).await?);
        }
        drop(tx);

        let closed = |error: ChainError| DeskError::RailClosed(error.to_string());
        let (heads, last_final) = self.lookups.footing(FOR_A_QUOTE).await.map_err(closed)?;
        let terms = self.lookups.terms(FOR_A_QUOTE).await.map_err(closed)?;
        if self.lookups.exists(&dossier.order.username, PATIENCE).await? {
            return Err(DeskError::NameTaken);
        }

        let mut change = self.context.change(None).await?;
        let mut dossier = self.payable(&mut change.tx, token).await?;
        let mut was_idle = false;
        if dossier.obligation.is_none() {
            was_idle = self.ready_scan(&mut change, rail, &heads, last_final).await?;
            let quote = self.affordable_quote(&mut change.tx, terms).await?;
            let obligation = Obligation {
                reference: dossier.order.reference,
                rail,
                collector: self.context.settings.collector.clone(),
                quote: quote.ok_or(DeskError::RailClosed("funds are low".to_owned()))?,
                deadline: dossier.order.expires_at,
                closure_block: None,
                is_open: true,
            };
            store::obligations::insert(&mut change.tx, &obligation, change.now).await?;
            let amount = obligation.quote.amount.to_string();
            let details = |event: Event| event.with("rail", rail.as_str()).with("amount", amount);
            change.journal(obligation.reference, "join.instructions.issued", details).await?;
            dossier.obligation = Some(obligation);
        }
        let view = self.view(&mut change.tx, &dossier).await?;
        change.commit().await?;
        if was_idle {
            self.context.wake.wake();
        }
        Ok(view)
    }

    /// A token's say over payment ends at the deadline, though it may still read.
    async fn payable(&self, tx: &mut ReadTx, token: &Token) -> Result<Dossier, DeskError> {
        let now = self.context.clock.now();
        opened_by(tx, token, now).await?.filter(|it| it.is_live(now)).ok_or(DeskError::NoOrder)
    }

    /// Moves an idle scan up to the last final block, since what lies before it can pay no order.
    /// Returns whether it was idle.
    async fn ready_scan(
        &self,
        change: &mut Change<'_>,
        rail: Rail,
        heads: &Heads,
        last_final: Position,
    ) -> Result<bool, DeskError> {
        let stopped_at =
            store::scans::get(&mut change.tx, rail).await?.map(|it| it.cursor.number());
        if !heads.are_current(change.now) || stopped_at > Some(heads.head_number()) {
            return Err(DeskError::RailClosed("the nodes are not current".to_owned()));
        }
        let is_idle = !store::scans::is_wanted(&mut change.tx, rail).await?;
        if !is_idle && stopped_at < last_final.number().checked_sub(MAX_SCAN_LAG_BLOCKS) {
            return Err(DeskError::RailClosed("the scan is behind".to_owned()));
        }
        if is_idle && stopped_at < Some(last_final.number()) {
            let scan = Scan {
                chain_id: self.context.pool.chain_id(),
                cursor: last_final,
                tip_block: last_final.number(),
                unfinal_inflow: 0,
            };
            store::scans::put(&mut change.tx, rail, &scan).await?;
            let skip = Event::new("join.scan.skipped", rail.as_str());
            let skip = skip.with("after", stopped_at.unwrap_or(0)).with("through", scan.tip_block);
            change.record(skip).await?;
        }
        Ok(is_idle)
    }

    fn quote(&self, terms: Terms) -> Option<Quote> {
        Quote::in_blurt(terms.fees.account_creation_fee, self.context.settings.starting_balance)
    }

    /// By the fee and the balance as they are now.
    pub(crate) async fn read_funds(&self) -> Result<Funds, DeskError> {
        let terms = self.lookups.terms(FOR_DISPLAY).await?;
        let funds = self.funds(&mut self.context.db.read().await?, terms).await?;
        funds.ok_or(DeskError::RailClosed("the creation fee is out of range".to_owned()))
    }

    /// By the fee and the balance that were last read. It asks no node.
    pub(crate) async fn last_funds(&self, tx: &mut ReadTx) -> store::Result<Option<Funds>> {
        let Some(terms) = self.lookups.last_terms() else { return Ok(None) };
        self.funds(tx, terms).await
    }

    async fn funds(&self, tx: &mut ReadTx, terms: Terms) -> store::Result<Option<Funds>> {
        let claims = store::funds::claims(tx, &self.context.settings.provisioner).await?;
        Ok(self.quote(terms).map(|quote| Funds {
            available: claims.available(terms.balance, &terms.fees),
            needed: Provisions { count: 1, worth: quote.amount.units }.cost(&terms.fees),
        }))
    }

    /// `None`, and an alert, if the funds that no one has a claim on do not cover one more account.
    async fn affordable_quote(
        &self,
        tx: &mut ReadTx,
        terms: Terms,
    ) -> store::Result<Option<Quote>> {
        let Some(Funds { available, needed }) = self.funds(tx, terms).await? else {
            return Ok(None);
        };
        let account = &self.context.settings.provisioner;
        if available >= needed {
            return Ok(self.quote(terms));
        }
        let (available, needed) = (Asset::blurt(available), Asset::blurt(needed));
        self.context.alerts.raise(
            alerts::LOW_FUNDS,
            format_args!(
                "No new payments are taken: {available} is available, and one account takes \
                 {needed}. Send BLURT to {account} with the memo {TOP_UP_MEMO}"
            ),
        );
        Ok(None)
    }
}
