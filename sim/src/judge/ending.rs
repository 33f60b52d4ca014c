//! How things must stand once faults have stopped and Join has had its time.

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_core::ledger::{self, Ledger};
use gangway_core::{Clock, Random, sql};
use gangway_graphene::Asset;
use gangway_join::{Admin, JoinState, Period, Reference};

use super::{Judge, Rule, Verdict, money};
use crate::action_log::{ActionLog, CaseId};
use crate::counters::Heading;
use crate::history::{History, Payment};
use crate::operator;
use crate::scenario::{MAX_OVERPAYMENT, PROVISIONER};
use crate::service::Service;
use crate::world::World;

/// Something that Join has yet to finish, and the order or payment that it is about.
pub(crate) async fn unfinished_work(service: &Service) -> Verdict<Option<(String, String)>> {
    let query = sql!(
        "SELECT 'a window is open for', reference FROM join_obligations WHERE closed_at IS NULL
         UNION ALL SELECT 'funds are reserved for', 'no order' FROM join_reservations
             WHERE orders <> 0 OR worth <> 0
         UNION ALL SELECT 'a transfer is sighted for', reference FROM join_sightings
         UNION ALL SELECT 'a ' || purpose || ' is unfinished for', subject
             FROM join_chain_transactions WHERE ending IS NULL
         UNION ALL SELECT 'blocks are unscanned on', rail FROM join_gaps
         UNION ALL SELECT 'a restore is unfinished for', app FROM core_restores WHERE app = 'join'
         UNION ALL SELECT 'a checkout is ' || state || ' for', reference FROM pay_checkouts
             WHERE state NOT IN ('paid', 'closed')
         UNION ALL SELECT 'a provider is still to refund', reference
             FROM join_refunds JOIN join_payments ON id = payment
             WHERE state = 'pending' AND block IS NULL
         UNION ALL SELECT 'a refund is pending at its provider:', id FROM pay_refunds
             WHERE state = 'pending'
         LIMIT 1"
    );
    Ok(service.list(query).await?.pop())
}

/// Returns the hash at its tip, which covers all that Join has decided.
pub(crate) async fn ledger_verifies(service: &Service, clock: Clock) -> Verdict<Vec<u8>> {
    let Some(db) = service.db() else { return Ok(Vec::new()) };
    let verdict = Ledger::new(clock, Random::seeded(0)).verify(&mut db.read().await?).await?;
    Rule::Ledger.require(matches!(verdict, ledger::Verdict::Intact(_)), None, verdict)?;
    Ok(service.list::<Vec<u8>>(sql!("SELECT hash FROM core_ledger_tips")).await?.concat())
}

impl Judge {
    pub(crate) async fn conclude(
        &self,
        service: &mut Service,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict {
        let held: BTreeSet<_> = operator::held(service).await?.into_iter().map(|it| it.0).collect();
        let settled = sql!("SELECT reference FROM join_orders WHERE paid IS NOT NULL");
        let settled: Vec<Reference> = service.list(settled).await?;
        // Only where something is scarce can an order be displaced, and its payment be held for
        // that.
        let displaced = sql!(
            "SELECT reference FROM join_orders WHERE withdrawal IS NOT NULL
             AND reference IN (SELECT reference FROM join_obligations WHERE reserved = 0)"
        );
        let displaced: Vec<Reference> = service.list(displaced).await?;
        if let Some(id) = held.iter().find(|id| !self.history.payments.contains_key(*id)) {
            return Rule::Finality.broken(None, format_args!("{id} is held, and is on no chain"));
        }
        self.agrees_with_providers(service, action_log).await?;
        for case in action_log.ids() {
            let Some(order) = action_log[case].order else { continue };
            let is_honoured = settled.contains(&order.reference)
                || world.scenario.can_displace() && displaced.contains(&order.reference)
                || !must_settle(case, &self.history, action_log);
            Rule::Honoured.require(is_honoured, case, "the order is not settled")?;
            world.count(Heading::Endings, account_for(case, &held, &self.history, action_log)?);
        }
        books_balance(service, world).await
    }
}

/// Whether the newcomer's own payments, on one rail, came to the price and no more in time.
fn must_settle(case: CaseId, history: &History, action_log: &ActionLog) -> bool {
    let (newcomer, mut payments) = (&action_log[case], money::claimable(case, history, action_log));
    payments.retain(|it| newcomer.quotes.contains_key(&it.rail));
    let Some(rail) = payments.first().map(|first| first.rail) else { return false };
    let quote = newcomer.quotes[&rail];
    let mut total = 0;
    let has_reached = payments.iter().filter(|it| it.is_in_time).any(|it| {
        total += it.amount.units;
        total >= quote.amount.units
    });
    let leeway = if rail.provider().is_some() { 0 } else { MAX_OVERPAYMENT.units };
    has_reached
        && quote.worth_of(total) <= quote.worth + leeway
        && payments.iter().all(|it| it.is_in(rail, quote.amount.unit) && !it.is_reversed)
        && !newcomer.is_disturbed
}

/// What is neither refunded nor on show must be what the account cost. Returns how the order ended.
fn account_for(
    case: CaseId,
    held: &BTreeSet<String>,
    history: &History,
    action_log: &ActionLog,
) -> Verdict<&'static str> {
    let newcomer = &action_log[case];
    if newcomer.has_lost_refund {
        return Ok("not judged: a restore lost a refund by hand or over Lightning");
    }
    let is_refunded = |it: &Payment| history.refunded.contains(&it.id);
    let is_held = |it: &Payment| held.contains(&it.id);
    let payments = history.payments_of(case);
    if let Some(both) = payments.clone().find(|it| is_refunded(it) && is_held(it)) {
        return Rule::Accounted
            .broken(case, format_args!("{} is refunded, and shown as held", both.id));
    }
    // A payment that was reversed, or whose checkout is lost, may have bought the account or
    // nothing.
    let (gone, kept): (Vec<_>, Vec<_>) = (payments.clone())
        .filter(|it| !is_refunded(it) && !is_held(it))
        .partition(|it| it.is_reversed || it.is_lost(action_log));
    let ids: Vec<_> = kept.iter().map(|it| &it.id).collect();
    let Some(account) = history.accounts.get(&case) else {
        Rule::Accounted.require(kept.is_empty(), case, format_args!("{ids:?} bought nothing"))?;
        return Ok(match (payments.clone().any(is_held), payments.count()) {
            _ if gone.iter().any(|it| !it.is_reversed) => "not judged: a restore lost a checkout",
            _ if newcomer.is_spam => "spam",
            (true, _) => "a visible case",
            (false, 0) => "unpaid",
            (false, _) => "refunded",
        });
    };
    let is_even = |spent: &[&Payment]| {
        money::worths(newcomer, spent).iter().sum::<i64>() == account.cost
            || money::is_granted(newcomer, spent, account.cost)
    };
    // Without the quote that a restore has lost, no one can tell whether dust was part of the
    // price.
    let is_clear = |it: &&Payment| !(it.is_dust() && newcomer.is_rewound);
    let clear: Vec<_> = kept.iter().copied().filter(is_clear).collect();
    Rule::Accounted.require(
        is_even(&kept)
            || is_even(&clear)
            || gone.iter().any(|&it| is_even(&[&kept[..], &[it]].concat())),
        case,
        format_args!("{ids:?} are kept for an account of {}", Asset::blurt(account.cost)),
    )?;
    Ok("an account")
}

async fn books_balance(service: &mut Service, world: &World) -> Verdict {
    let reconcile = async |join: &Arc<JoinState>| {
        Admin::new(join.clone(), "the judge").books(Period::default()).await
    };
    let Ok(books) = service.request("the judge", reconcile).await? else {
        return Rule::Books.broken(None, "they cannot be read");
    };
    Rule::Books.require(books.findings.is_empty(), None, books.findings.join(" "))?;
    let (booked, real) = (books.balance.map(|it| it.expected), world.blurt().balance(PROVISIONER));
    Rule::Books.require(
        booked == real,
        None,
        format_args!("they make it {booked:?}, and it is {real:?}"),
    )
}
