//! What buyers do about a payment of theirs that bought nothing.

use std::sync::Arc;

use gangway_join::{JoinState, Rail, StatementLine, View};

use super::{People, WALLET};
use crate::action_log::{ActionLog, CaseId, public_keys};
use crate::counters::Heading;
use crate::faults::Fault;
use crate::history::Payment;
use crate::judge::{Rule, Verdict};
use crate::service::{Failure, Service};

impl People {
    /// Now and then uses a held payment or takes it back, if `view` offers that.
    pub(super) async fn settle_own_case(
        &self,
        case: CaseId,
        view: &View,
        service: &mut Service,
        action_log: &mut ActionLog,
    ) -> Verdict {
        // The judge knows today's rate on another rail only if it is still that of the quote.
        let is_rate_fixed = self.world.scenario.odds_of(Fault::FeeChange).is_none();
        let can_use = |it: &StatementLine| it.can_use && (it.rail == Rail::BLURT || is_rate_fixed);
        let mut lines = view.statement.payments.iter();
        let line = lines.find(|it| it.refund_offer.is_some() || can_use(it));
        let Some(line) = line.filter(|_| self.rng.one_in(2)) else { return Ok(()) };
        let is_use = can_use(line) && (self.rng.one_in(2) || line.refund_offer.is_none());

        let (token, id) = (self.token(case), Payment::id_of(line));
        let (owner, now) = (case.keys(view.username.as_str())[0], self.world.now().timestamp());
        if !is_use && case.place().is_multiple_of(2) {
            let key = public_keys("thief")[0];
            let steal = async |join: &Arc<JoinState>| {
                join.orders().refund_payment(&token, &line.id, key, now).await
            };
            let is_done = service.request("a thief", steal).await?.is_ok();
            self.world.count(Heading::People, "have their cookie stolen");
            Rule::NoStranger.require(
                !is_done,
                case,
                "a refund is ordered without the owner key",
            )?;
        }
        let request = async |join: &Arc<JoinState>| match is_use {
            true => join.orders().use_payment(&token, &line.id).await,
            false => join.orders().refund_payment(&token, &line.id, owner, now).await,
        };
        let what = if is_use { "use a held payment" } else { "take a payment back" };
        if let Err(Failure::Refused(why)) = service.request("a visitor", request).await? {
            self.world.note(Some(case), format_args!("may not {what}: {why}"));
            return Ok(());
        }
        self.world.count(Heading::People, what);
        self.world.note(Some(case), format_args!("asks to {what}: {id}"));
        action_log[case].is_disturbed = true;
        action_log[case].is_vouched_for |= is_use;
        if !is_use {
            action_log.taken_back.insert(id.clone());
            action_log.refunds_ordered.insert((id, WALLET.to_owned()));
        }
        Ok(())
    }
}
