//! Whether what went out for an order is covered by what came in.

use gangway_graphene::Asset;
use gangway_join::Rail;

use super::{Rule, Verdict};
use crate::action_log::{ActionLog, Case, CaseId, Quote};
use crate::history::{History, Payment};

/// The payments that Join can know to be the order's.
pub(super) fn claimable<'a>(
    case: CaseId,
    history: &'a History,
    action_log: &ActionLog,
) -> Vec<&'a Payment> {
    let all = history.payments_of(case);
    all.filter(|it| it.sender.names_order || action_log.attached.contains(&it.id)).collect()
}

/// What `payments` are worth on each rail, in units of BLURT.
pub(super) fn worths(case: &Case, payments: &[&Payment]) -> Vec<i64> {
    let worth = |(&rail, quote): (&Rail, &Quote)| {
        let alike = payments.iter().filter(|it| it.is_in(rail, quote.amount.unit));
        quote.worth_of(alike.map(|it| it.amount.units).sum())
    };
    case.quotes.iter().map(worth).collect()
}

/// Whether an operator has said that some of `payments` are worth `cost`.
pub(super) fn is_granted(case: &Case, payments: &[&Payment], cost: i64) -> bool {
    let is_among = |id: &String| payments.iter().any(|it| it.id == *id);
    case.grants.iter().any(|grant| grant.worth == cost && grant.payments.iter().all(is_among))
}

pub(super) fn covers(case: &Case, payments: &[&Payment], cost: i64) -> bool {
    worths(case, payments).iter().any(|&worth| worth >= cost) || is_granted(case, payments, cost)
}

/// The order's account is paid for by what has not gone back.
pub(super) fn spent_once(case: CaseId, history: &History, action_log: &ActionLog) -> Verdict {
    let Some(account) = history.accounts.get(&case) else { return Ok(()) };
    let mut kept = claimable(case, history, action_log);
    kept.retain(|it| !history.refunded.contains(&it.id));
    Rule::Covered.require(
        covers(&action_log[case], &kept, account.cost) || action_log[case].has_lost_refund,
        case,
        format_args!("what was not refunded does not cover {}", Asset::blurt(account.cost)),
    )
}

/// Whether some of `payments` come to just `cost`, or were once accepted as that.
pub(crate) fn bought(case: &Case, payments: &[&Payment], cost: i64) -> bool {
    let without = |place| [&payments[..place], &payments[place + 1..]].concat();
    worths(case, payments).contains(&cost)
        || is_granted(case, payments, cost)
        || (0..payments.len()).any(|place| bought(case, &without(place), cost))
}
