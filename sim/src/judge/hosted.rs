//! The rules that only cards, PayPal and Lightning have.

use std::collections::{BTreeMap, BTreeSet};

use gangway_core::sql;
use gangway_graphene::{Asset, ChainTime};
use gangway_join::Rail;

use super::{Judge, Rule, Verdict};
use crate::action_log::{ActionLog, CaseId};
use crate::history::{Account, History};
use crate::service::Service;
use crate::world::World;

/// The accounts that only a card or PayPal can have bought: when Join sent each, and what it cost.
/// A run ends within the day that the cap covers.
#[derive(Default)]
pub(super) struct DailyCap(BTreeMap<CaseId, (ChainTime, i64)>);

impl DailyCap {
    pub(super) fn add(
        &mut self,
        case: CaseId,
        account: &Account,
        world: &World,
        history: &History,
    ) -> Verdict {
        let mut payments = history.payments_of(case).filter(|it| !it.is_dust());
        if !payments.all(|it| matches!(it.rail, Rail::CARD | Rail::PAYPAL)) {
            self.0.remove(&case);
            return Ok(());
        }
        self.0.insert(case, (world.now(), account.cost));
        let (bought, cap) =
            (Asset::blurt(self.0.values().map(|(_, cost)| cost).sum()), world.scenario.daily_cap);
        Rule::DailyCap.require(bought.units <= cap.units, case, format_args!("{bought} of {cap}"))
    }

    /// The chain does not say which rail bought an account, so a backup cannot count those since.
    pub(super) fn forget_since(&mut self, moment: ChainTime) {
        self.0.retain(|_, (sent_at, _)| *sent_at < moment);
    }
}

/// Each provider's payment in Join's books: its id, its amount, and whether any was taken back.
async fn recorded(service: &Service) -> Verdict<Vec<(String, i64, bool)>> {
    let query = sql!(
        "SELECT rail || ':' || transaction_id, amount, taken_back > 0 FROM join_payments
         WHERE block IS NULL ORDER BY 1"
    );
    service.list(query).await
}

impl Judge {
    /// A payment that a provider has taken, and that Join has yet to find.
    pub(crate) async fn unrecorded(
        &self,
        service: &Service,
        action_log: &ActionLog,
    ) -> Verdict<Option<String>> {
        if action_log.buyers.is_empty() {
            return Ok(None);
        }
        let known: BTreeSet<_> = recorded(service).await?.into_iter().map(|(id, ..)| id).collect();
        let mut taken = self.history.payments.values().filter(|it| it.rail.provider().is_some());
        let missing = taken.find(|it| !known.contains(&it.id) && !it.is_lost(action_log));
        Ok(missing.map(|it| it.id.clone()))
    }

    /// Join has each payment once and at its amount, and doubts only those that have gone back.
    pub(super) async fn agrees_with_providers(
        &self,
        service: &Service,
        action_log: &ActionLog,
    ) -> Verdict {
        let mut seen = BTreeSet::new();
        for (id, units, is_taken_back) in recorded(service).await? {
            let Some(payment) = self.history.payments.get(&id) else {
                return Rule::Finality.broken(None, format_args!("no provider has taken {id}"));
            };
            let (case, is_new) = (payment.sender.case, seen.insert(&payment.id));
            Rule::Covered.require(
                is_new && units == payment.amount.units,
                case,
                format_args!("{id} is booked twice, or not as {}", payment.amount),
            )?;
            let is_heard =
                action_log.disputes_heard.contains(&action_log[case].pages[&payment.rail]);
            let (holds, what) = match is_taken_back {
                true => (payment.is_reversed || payment.refund_made_at.is_some(), "is"),
                false => (!is_heard, "is not"),
            };
            Rule::Webhooks.require(
                holds,
                case,
                format_args!("{id} {what} booked as taken back"),
            )?;
        }
        Ok(())
    }
}
