//! The buyer's rule: every payment that names an order shows in that order's view, and no view asks
//! for money that Join holds already, or for a name that is gone.

use gangway_graphene::ChainTime;
use gangway_join::{PaymentView, Status, View};

use super::{Rule, Verdict};
use crate::action_log::{ActionLog, CaseId};
use crate::history::{History, Payment};
use crate::world::World;

/// How long a view may go on asking for a name that is gone, once no fault keeps Join from the
/// nodes.
const NOTICE_SECONDS: u32 = 300;

/// The manual says that an order adds up no more.
const MAX_PARTS_OF_DUST: usize = 20;

/// What the view tells its buyer to pay, if anything.
fn bill(view: &View) -> Option<&PaymentView> {
    let is_asking = view.status == Status::AwaitingPayment;
    view.payment.as_ref().filter(|it| is_asking && it.remaining.units > 0)
}

fn naming(case: CaseId, history: &History) -> impl Iterator<Item = &Payment> {
    history.payments_of(case).filter(|it| it.sender.names_order)
}

/// Judges the view of an order once Join has read every block. `view` is `None` if the buyer's
/// cookie opens nothing.
pub(super) fn shows_every_payment(
    case: CaseId,
    view: Option<&View>,
    history: &History,
    action_log: &ActionLog,
) -> Verdict {
    let Some(statement) = view.map(|it| &it.statement) else {
        let is_excused = action_log[case].is_rewound || naming(case, history).next().is_none();
        return Rule::Shown.require(is_excused, case, "the order has a payment, and no page");
    };
    let is_listed = |it: &&Payment| {
        statement
            .payments
            .iter()
            .any(|line| Payment::id_of(line) == it.id && line.amount == it.amount)
            || it.is_lost(action_log)
    };
    let unlisted: Vec<_> = naming(case, history).filter(|it| !is_listed(it)).collect();
    let as_dust: u32 = statement.dust.iter().map(|it| it.count).sum();
    let ids: Vec<_> = unlisted.iter().map(|it| &it.id).collect();
    Rule::Shown.require(
        unlisted.iter().all(|it| it.is_dust()) && unlisted.len() <= as_dust as usize,
        case,
        format_args!("the page does not show {ids:?}"),
    )
}

/// The view must ask for no more than what the blocks that it calls read have left to pay.
pub(super) fn asks_only_for_the_rest(
    case: CaseId,
    view: &View,
    history: &History,
    action_log: &ActionLog,
) -> Verdict {
    let Some((bill, scan)) = bill(view).zip(view.detection) else { return Ok(()) };
    let held = naming(case, history)
        .filter(|it| it.is_in(bill.rail, bill.amount.unit))
        .filter(|it| it.is_in_time && it.block <= scan.last_irreversible_block);
    let (dust, parts): (Vec<_>, Vec<_>) = held.partition(|it| it.is_dust());
    let held: i64 =
        dust.iter().take(MAX_PARTS_OF_DUST).chain(&parts).map(|it| it.amount.units).sum();
    Rule::NoSecondBill.require(
        bill.remaining.units <= bill.amount.units - held || action_log[case].is_disturbed,
        case,
        format_args!("the page asks for {}, and Join holds {held} units", bill.remaining),
    )
}

/// Since when one order's view has asked for a name that is gone.
#[derive(Default)]
pub(super) struct LostName(Option<ChainTime>);

impl LostName {
    pub(super) fn check(
        &mut self,
        case: CaseId,
        view: &View,
        history: &History,
        world: &World,
    ) -> Verdict {
        let is_gone = history.names.contains(view.username.as_str());
        if bill(view).is_none() || !is_gone || !world.have_faults_stopped() {
            return Ok(());
        }
        let since = *self.0.get_or_insert(world.now());
        Rule::NoSecondBill.require(
            world.now() <= since.plus_seconds(NOTICE_SECONDS),
            case,
            format_args!("the page asks for money for @{}, which is taken", view.username),
        )
    }
}
