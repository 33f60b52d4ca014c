//! What the rules of money guarantee, for any prices and amounts.

use gangway_core::config::{Config, Env};
use gangway_graphene::{Asset, FeeSchedule, Network};
use gangway_pay::Currency;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::settlement::settle;
use super::{
    Amount, Claims, MarkupRates, OrderBefore, OrderState, PaymentMatch, Provisions, Quote, Rail,
    Review,
};
use crate::prices::Rate;

/// Small, usual and huge ones alike.
fn units() -> impl Strategy<Value = i64> {
    (0..=i64::MAX, 0..63).prop_map(|(units, shift)| units >> shift)
}

/// From the least that an operator can write to the most.
fn rate() -> impl Strategy<Value = Rate> {
    r"(0|[0-9]{1,12})\.[0-9]{0,11}[1-9]".prop_map(|text| text.parse().unwrap())
}

fn in_blurt() -> impl Strategy<Value = Quote> {
    (1..1_000_000_i64, 0..10_000_000_i64).prop_map(|(fee, starting_balance)| {
        Quote::in_blurt(Asset::blurt(fee), Asset::blurt(starting_balance)).unwrap()
    })
}

/// The prices of BLURT and of another coin, at which an account can be charged for.
fn usual_rates() -> impl Strategy<Value = (Rate, Rate)> {
    let rate = || r"0\.0{0,4}[1-9][0-9]{0,7}".prop_map(|text| text.parse().unwrap());
    (rate(), rate())
}

/// A surcharge or a margin, as an operator writes it. An empty one is the rail's default.
fn fee() -> impl Strategy<Value = String> {
    r"|0|[1-4]?[0-9]\.[0-9]{2}% \+ [0-3]"
}

fn on(
    quote: Quote,
    rail: Rail,
    currency: Currency,
    (blurt, other): (Rate, Rate),
    [surcharge, margin]: [String; 2],
) -> Quote {
    let env = Env::new()
        .with(format!("SURCHARGE_{rail}"), surcharge)
        .with(format!("MARGIN_{rail}"), margin);
    let mut config = Config::new(env);
    let rates = MarkupRates::read(&mut config, rail, currency);
    let rates = config.finish(Some(rates)).unwrap();
    let rate_of = |coin| Ok(if coin == Network::Blurt { blurt } else { other });
    quote.on(rail, currency, &Default::default(), rates, rate_of).unwrap()
}

fn any_quote() -> impl Strategy<Value = Quote> {
    (in_blurt(), select(&[Rail::BLURT, Rail::HIVE, Rail::CARD]), usual_rates(), [fee(), fee()])
        .prop_map(|(quote, rail, rates, fees)| on(quote, rail, Currency::USD, rates, fees))
}

/// Pays `parts` one after another, up to the one that decides the order.
fn pay(quote: Quote, leeway: i64, parts: &[i64]) -> (OrderState, i128) {
    let (state, leeway) = (OrderState::Open, Asset::blurt(leeway));
    let (before, mut received) = (OrderBefore { state, quote: Some(quote), leeway }, 0);
    for &units in parts {
        match settle(before, received, Amount { units, ..quote.amount }, true) {
            (PaymentMatch::Part, OrderState::Open) => received += units,
            (_, state) => return (state, i128::from(received) + i128::from(units)),
        }
    }
    (OrderState::Open, received.into())
}

fn claims(units: [i64; 7], count: i64) -> Claims {
    let [unfinal_inflow, held_for_orders, held_unmatched, reserved, unsigned, signed, refunds] =
        units;
    let some = |worth| Provisions { count, worth };
    Claims {
        unfinal_inflow,
        held_for_orders,
        held_unmatched,
        reserved: some(reserved),
        unfinished: some(signed.saturating_add(unsigned)),
        in_flight: some(signed),
        gifts: Provisions::default(),
        pending_refunds: Provisions::default(),
        refunds: some(refunds),
    }
}

proptest! {
    #[test]
    fn a_rate_survives_printing(rate in rate()) {
        prop_assert_eq!(rate.to_string().parse(), Ok(rate));
    }

    #[test]
    fn a_cost_is_the_least_that_buys_the_amount(rate in rate(), units in units(), exponent in 0..4_u32) {
        if let Some(cost) = rate.cost_in_fiat(units, exponent) {
            prop_assert!(rate.bought_with_fiat(cost, exponent).is_none_or(|it| it >= units));
            prop_assert!(cost == 0 || rate.bought_with_fiat(cost - 1, exponent).unwrap() < units);
        }
    }

    #[test]
    fn changing_coins_there_and_back_never_costs_less(one in rate(), other in rate(), units in units()) {
        let back = one.cost_in_coin(units, other).and_then(|it| other.cost_in_coin(it, one));
        prop_assert!(back.is_none_or(|back| back >= units));
    }

    #[test]
    fn a_provider_s_quote_can_be_charged_and_covers_what_it_buys(
        base in in_blurt(),
        rail in select(&[Rail::CARD, Rail::PAYPAL, Rail::LIGHTNING]),
        currency in "USD|GBP|JPY|HUF",
        rates in usual_rates(),
        fees in [fee(), fee()],
    ) {
        let currency: Currency = currency.parse().unwrap();
        let quote = on(base, rail, currency, rates, fees);
        prop_assert!(rail.provider().unwrap().can_charge(quote.amount.money().unwrap()));
        let cost = rates.0.cost_in_fiat(quote.worth().units, currency.exponent()).unwrap();
        prop_assert!(cost <= quote.amount.units - quote.markup.total());
        prop_assert!(quote.starting_balance.units >= base.starting_balance.units);
    }

    #[test]
    fn the_quoted_amount_buys_exactly_its_worth_and_a_unit_less_buys_nothing(quote in any_quote()) {
        let asked = quote.amount.units;
        prop_assert_eq!(pay(quote, 0, &[asked]).0, OrderState::Settled(quote.worth()));
        prop_assert_eq!(pay(quote, 0, &[asked - 1]).0, OrderState::Open);
    }

    #[test]
    fn parts_settle_as_their_sum_does_and_never_for_more_than_they_are_worth(
        quote in any_quote(),
        leeway in 0..10_000_000_i64,
        percents in vec(1..90_i64, 1..5),
        last in units(),
    ) {
        let mut parts: Vec<_> = percents.iter().map(|it| quote.amount.units * it / 100).collect();
        parts.push(last);
        let (state, total) = pay(quote, leeway, &parts);
        if let Ok(at_once) = i64::try_from(total) {
            prop_assert_eq!(pay(quote, leeway, &[at_once]).0, state);
        }
        let (asked, worth) = (i128::from(quote.amount.units), i128::from(quote.worth().units));
        let markup = i128::from(quote.markup.total());
        let (asked, total) = (asked - markup, total - markup);
        match state {
            OrderState::Open => prop_assert!(total < asked),
            OrderState::Settled(bought) => {
                let bought = i128::from(bought.units);
                prop_assert!((worth..=worth + i128::from(leeway)).contains(&bought));
                prop_assert!(bought * asked <= total * worth);
            }
            OrderState::Review(why) => {
                prop_assert_eq!(why, Review::Overpaid);
                prop_assert!(total * worth > asked * (worth + i128::from(leeway)));
            }
        }
    }

    #[test]
    fn a_late_payment_and_a_second_one_decide_nothing(quote in any_quote(), units in units()) {
        let decided = [OrderState::Settled(quote.worth()), OrderState::Review(Review::Underpaid)];
        for (state, is_in_time) in [(OrderState::Open, false), (decided[0], true), (decided[1], true)] {
            let before = OrderBefore { state, quote: Some(quote), leeway: Asset::blurt(0) };
            let (standing, after) = settle(before, 0, Amount { units, ..quote.amount }, is_in_time);
            prop_assert!(after == state && matches!(standing, PaymentMatch::Late | PaymentMatch::Again));
        }
    }

    #[test]
    fn every_claim_is_kept_back_and_a_paid_order_comes_before_a_new_one(
        balance in units(),
        claimed in [units(), units(), units(), units(), units(), units(), units()],
        count in 0..10_000_i64,
    ) {
        let (claims, fees) = (claims(claimed, count), FeeSchedule {
            account_creation_fee: Asset::blurt(100_000),
            operation_flat_fee: Asset::blurt(50),
            bandwidth_kbytes_fee: Asset::blurt(200),
        });
        let available = claims.available(balance, &fees);
        let unclaimed = i128::from(balance) - claimed.map(i128::from).iter().sum::<i128>();
        prop_assert!(i128::from(available) <= unclaimed.max(0));
        prop_assert!((available..=balance).contains(&claims.spendable(balance, &fees)));
    }
}
