//! The ways in which people behave once they have been told how to pay.

use gangway_join::{Amount, Rail, Unit};

use crate::action_log::Quote;
use crate::rng::Rng;
use crate::scenario::{MAX_OVERPAYMENT, Scenario};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Behaviour {
    Exact,
    SloppyMemo,
    NoMemo,
    PartWithoutMemo,
    Generous,
    TooMuch,
    Short,
    InParts,
    Twice,
    Late,
    OnTheBoundary,
    WrongAsset,
    Never,
    Abandons,
    PaysAndLeaves,
    ChangesRail,
    PaysBothRails,
    /// Wants the name of someone who came just before, and pays exactly if they get it.
    Races,
    /// Pays exactly, after a stranger has sent dust with the order's memo.
    Pestered,
    /// Pays by a method that stays pending, and may then fail.
    Slowly,
    /// Is declined by PayPal, and may then pay after all.
    Declined,
    Disputes,
    /// Is one of a few who open order after order, and pay nothing but dust.
    Spams,
}

#[derive(Clone, Copy)]
pub(crate) enum Memo {
    Exact,
    Sloppy,
    Missing,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Open,
    Choose(Rail),
    Pay(Rail, Amount, Memo),
    PaySlowly(Rail),
    BeDeclined(Rail),
    /// Comes back from the provider's page.
    Return(Rail),
    Dispute(Rail),
    /// A stranger sends the smallest amount, on that chain or else on Blurt.
    Dust(Rail, Memo),
    Abandon,
    Look,
    Rename,
}

impl Behaviour {
    /// Those that need no provider.
    pub(crate) const USUAL: [(Self, &str); 19] = [
        (Self::Exact, "pay exactly"),
        (Self::SloppyMemo, "retype the memo"),
        (Self::NoMemo, "forget the memo"),
        (Self::PartWithoutMemo, "forget the memo on one part"),
        (Self::Generous, "pay a little more"),
        (Self::TooMuch, "pay too much"),
        (Self::Short, "pay short"),
        (Self::InParts, "pay in parts"),
        (Self::Twice, "pay twice"),
        (Self::Late, "pay late"),
        (Self::OnTheBoundary, "pay on the boundary"),
        (Self::WrongAsset, "pay in the wrong asset"),
        (Self::Never, "never pay"),
        (Self::Abandons, "abandon"),
        (Self::PaysAndLeaves, "pay and abandon"),
        (Self::ChangesRail, "change rail"),
        (Self::PaysBothRails, "pay on two rails"),
        (Self::Races, "race for a name"),
        (Self::Pestered, "pay after a stranger's dust"),
    ];

    pub(crate) const AT_A_PROVIDER: [(Self, &str); 3] = [
        (Self::Slowly, "pay by a slow method"),
        (Self::Declined, "be declined"),
        (Self::Disputes, "pay and dispute"),
    ];

    pub(crate) const SPAM: (Self, &str) = (Self::Spams, "spam");

    /// The rails on which someone can begin to behave so.
    pub(crate) fn rails(self, scenario: &Scenario) -> Vec<Rail> {
        let mut rails = scenario.rails();
        let has_choice = rails.len() > 1;
        rails.retain(|&rail| match self {
            Self::WrongAsset => rail.network().is_some_and(|it| it.dollar().is_some()),
            Self::ChangesRail | Self::PaysBothRails => has_choice,
            Self::SloppyMemo
            | Self::NoMemo
            | Self::PartWithoutMemo
            | Self::InParts
            | Self::Twice => rail.network().is_some(),
            Self::Generous | Self::TooMuch | Self::Short => {
                !matches!(rail, Rail::CARD | Rail::PAYPAL)
            }
            Self::Slowly => rail.provider().is_some(),
            Self::Declined => rail == Rail::PAYPAL,
            Self::Disputes => matches!(rail, Rail::CARD | Rail::PAYPAL),
            _ => true,
        });
        rails
    }

    /// What they will do, and after how many seconds, on being told `quote`. `other` is a rail that
    /// they have not tried, and `left` is the time to the deadline.
    pub(crate) fn plan(
        self,
        rng: &Rng,
        (rail, quote): (Rail, Quote),
        other: Option<Rail>,
        left: u32,
    ) -> Vec<(u32, Action)> {
        let price = quote.amount.units;
        let leeway = MAX_OVERPAYMENT.units * price / quote.worth;
        let pay_with = |memo, units| Action::Pay(rail, Amount { units, ..quote.amount }, memo);
        let pay = |units| pay_with(Memo::Exact, units);
        let (soon, later, part) = (rng.within(0..=60), rng.within(0..=600), rng.up_to(price - 1));
        match (self, other) {
            (Self::SloppyMemo, _) => vec![(soon, pay_with(Memo::Sloppy, price))],
            (Self::NoMemo, _) => vec![(soon, pay_with(Memo::Missing, price))],
            (Self::PartWithoutMemo, _) => {
                vec![(soon, pay_with(Memo::Missing, part)), (later, pay(price - part))]
            }
            (Self::Generous, _) => vec![(soon, pay(price + rng.pick(&[1, leeway / 2, leeway])))],
            (Self::TooMuch, _) => vec![(soon, pay(price + leeway + rng.pick(&[1, price])))],
            (Self::Short, _) => vec![(soon, pay(rng.pick(&[part, price - 1])))],
            (Self::InParts, _) => vec![(soon, pay(part)), (later, pay(price - part))],
            (Self::Twice, _) => vec![(soon, pay(price)), (later, pay(price + rng.pick(&[0, 7])))],
            (Self::Late, _) => vec![(left + 100 + later, pay(price))],
            (Self::OnTheBoundary, _) => vec![((left + soon).saturating_sub(20), pay(price))],
            (Self::WrongAsset, _) => {
                let symbol = rail.network().and_then(|it| it.dollar()).expect("a chain with two");
                let wrong = Action::Pay(
                    rail,
                    Amount { units: price, unit: Unit::Coin(symbol) },
                    Memo::Exact,
                );
                [(soon, wrong)]
                    .into_iter()
                    .chain(rng.one_in(2).then_some((later, pay(price))))
                    .collect()
            }
            (Self::Pestered, _) => {
                let excess = if rail.provider().is_some() { 0 } else { rng.pick(&[0, leeway]) };
                vec![(soon, Action::Dust(rail, Memo::Exact)), (soon + later, pay(price + excess))]
            }
            (Self::Slowly, _) => vec![(soon, Action::PaySlowly(rail))],
            (Self::Declined, _) => {
                let again = (!rng.one_in(3)).then_some((soon + later, pay(price)));
                [(soon, Action::BeDeclined(rail))].into_iter().chain(again).collect()
            }
            (Self::Disputes, _) => vec![(soon, pay(price)), (soon + later, Action::Dispute(rail))],
            (Self::Spams, _) => {
                let dust =
                    |_| Action::Dust(rail, rng.pick(&[Memo::Exact, Memo::Exact, Memo::Missing]));
                // An order adds up only 20 parts of dust.
                let all = (0..rng.pick(&[0, 0, 0, 1, 1, 2, 3, 40])).map(dust);
                all.map(|dust| (rng.within(0..=left + 100), dust)).collect()
            }
            (Self::Never, _) => vec![],
            (Self::Abandons, _) => vec![(soon, Action::Abandon)],
            (Self::PaysAndLeaves, _) => {
                vec![(soon, Action::Abandon), (rng.within(0..=60), pay(price))]
            }
            (Self::ChangesRail, Some(other)) => vec![(soon, Action::Choose(other))],
            (Self::PaysBothRails, Some(other)) => {
                vec![(0, Action::Choose(other)), (soon, pay(price))]
            }
            _ => vec![(soon, pay(price))],
        }
    }
}
