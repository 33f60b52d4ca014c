//! Money, in our units and in each provider's.

use gangway_core::testing::TestDatabase;
use gangway_pay::Provider::{BtcPay, PayPal, Stripe};
use gangway_pay::{Currency, InvalidMoney, Money, Sale, Split};
use proptest::prelude::*;

use crate::rig::{Rig, money, test_with};

#[test]
fn an_amount_is_read_and_written_exactly() {
    for (text, minor, written) in [
        ("12.5 usd", 1_250, "12.50 USD"),
        ("0.070 EUR", 7, "0.07 EUR"),
        ("500 JPY", 500, "500 JPY"),
        ("1.001 KWD", 1_001, "1.001 KWD"),
        ("0.00000001 BTC", 1, "0.00000001 BTC"),
        ("-0.05 USD", -5, "-0.05 USD"),
        ("-92233720368547758.08 USD", i64::MIN, "-92233720368547758.08 USD"),
    ] {
        assert_eq!((money(text).minor(), &*money(text).to_string()), (minor, written));
    }
    for (text, why) in [
        ("12.501 USD", InvalidMoney::TooFine(Currency::USD)),
        ("92233720368547758.08 USD", InvalidMoney::TooLarge),
        ("1 ABC", InvalidMoney::Currency),
    ] {
        assert_eq!(text.parse::<Money>(), Err(why));
    }
    for text in ["", "12.50", ".5 USD", "5. USD", "+5 USD", "1e3 USD", "1,5 USD", "1.٥ USD"] {
        assert_eq!(text.parse::<Money>(), Err(InvalidMoney::Shape), "{text}");
    }
}

#[test]
fn arithmetic_neither_overflows_nor_mixes_currencies() {
    let (one, most) = (money("1 USD"), Money::new(i64::MAX, Currency::USD));
    assert_eq!(one.checked_mul(3).unwrap().checked_sub(one), Some(money("2 USD")));
    assert_eq!([most.checked_add(one), most.checked_mul(2)], [None, None]);
    assert_eq!(one.checked_add(money("1 EUR")), None);
}

#[test]
fn a_price_is_rounded_up_to_what_the_provider_can_charge() {
    for (provider, price, charged) in [
        (Stripe, "0.40 USD", Some("0.50 USD")),
        (Stripe, "0.10 GBP", Some("0.30 GBP")),
        (Stripe, "0.51 EUR", Some("0.51 EUR")),
        (Stripe, "0.01 NZD", Some("0.50 NZD")),
        (Stripe, "0.01 PLN", Some("2 PLN")),
        (Stripe, "0.01 DKK", Some("2.50 DKK")),
        (Stripe, "14.99 CZK", Some("15 CZK")),
        (Stripe, "1 HUF", Some("175 HUF")),
        (Stripe, "1 JPY", Some("50 JPY")),
        (Stripe, "175.01 HUF", Some("175.01 HUF")),
        (Stripe, "5000.01 MGA", Some("5001 MGA")),
        (Stripe, "1000000 USD", None),
        (Stripe, "1000000 ISK", None),
        (Stripe, "1 BTC", None),
        (PayPal, "175.01 HUF", Some("176 HUF")),
        (PayPal, "0 TWD", Some("1 TWD")),
        (PayPal, "92233720368547758.07 TWD", None),
        (PayPal, "100 ISK", None),
        (BtcPay, "0 USD", Some("0.01 USD")),
    ] {
        assert_eq!(provider.round_up(money(price)), charged.map(money), "{provider} {price}");
    }
}

#[tokio::test]
async fn each_provider_gets_and_gives_amounts_in_its_own_units() {
    const UNITS: &str = "/line_items[0][price_data][unit_amount]";
    const VALUE: &str = "/purchase_units/0/amount/value";
    for (provider, field, cases) in [
        (Stripe, UNITS, [("500 JPY", "500"), ("500 ISK", "50000"), ("500.25 HUF", "50025")]),
        (Stripe, UNITS, [("500 UGX", "50000"), ("500.00 MGA", "500"), ("0.50 USD", "50")]),
        (PayPal, VALUE, [("500 JPY", "500"), ("500.00 HUF", "500"), ("5.00 USD", "5.00")]),
        (
            BtcPay,
            "/amount",
            [("5 JPY", "5"), ("0.001 KWD", "0.001"), ("0.00001230 BTC", "0.00001230")],
        ),
    ] {
        let rig = Rig::new(TestDatabase::sqlite(), provider).await;
        for (price, sent) in cases {
            let opened = rig.pay.open(Sale { amount: money(price), ..rig.sale(price) }).await;
            assert_eq!(rig.writes().pop().unwrap().fields().pointer(field).unwrap(), sent);
            rig.stand_in.pay(&opened.unwrap().url).await;
            rig.deliver().await;
            assert_eq!(rig.news().await.pop().unwrap(), format!("paid {price}"));
        }
    }
}

#[test]
fn the_commission_is_the_share_or_the_minimum_and_never_more_than_the_total() {
    const MOST: &str = "92233720368547758.07 USD";
    for (basis_points, minimum, total, commission) in [
        (0, "0 USD", "100 USD", "0 USD"),
        (250, "0 USD", "100 USD", "2.50 USD"),
        (250, "3 USD", "100 USD", "3 USD"),
        (250, "2.50 USD", "100 USD", "2.50 USD"),
        (250, "3 EUR", "100 USD", "2.50 USD"),
        (250, "0 USD", "0.99 USD", "0.02 USD"),
        (250, "0 USD", "0.39 USD", "0 USD"),
        (1, "0 USD", "100 USD", "0.01 USD"),
        (250, "0.30 USD", "0.10 USD", "0.10 USD"),
        (250, "0.30 USD", "-1 USD", "0 USD"),
        (250, "0 USD", "999 HUF", "24 HUF"),
        (10_000, "0 USD", MOST, MOST),
        (5_000, "0 USD", MOST, "46116860184273879.03 USD"),
    ] {
        let split = Split::new(basis_points, vec![money(minimum)]).unwrap();
        assert_eq!(split.commission(money(total), PayPal), money(commission), "{total}");
    }
    assert_eq!(Split::new(10_001, vec![]), None);
    assert_eq!(Split::new(1, vec![money("-1 USD")]), None);
    assert_eq!(Split::new(1, vec![money("1 USD"), money("2 USD")]), None);
}

test_with! { [stripe]
    async fn the_default_floor_is_accepted_in_any_payout_currency(rig) {
        for payout in ["CHF", "CZK", "EUR", "HUF", "MXN"] {
            rig.stand_in.set_payout_currency(payout);
            for currency in ["USD", "GBP", "AUD", "BRL", "CZK", "HUF", "INR", "JPY", "MXN", "NOK", "THB"] {
                let amount = rig.pay.minimum(Stripe, currency.parse().unwrap()).unwrap();
                let sale = Sale { amount, ..rig.sale(&format!("{currency} into {payout}")) };
                rig.pay.open(sale).await.unwrap();
            }
        }
    }
}

test_with! { [stripe, paypal]
    async fn a_seller_is_named_only_when_the_sale_is_split(rig) {
        let (key, fee, fee_sent) = match rig.provider {
            Stripe => ("STRIPE_SELLER_ACCOUNT", "/payment_intent_data[application_fee_amount]", "31"),
            _ => (
                "PAYPAL_SELLER_ACCOUNT",
                "/purchase_units/0/payment_instruction/platform_fees/0/amount/value",
                "0.31",
            ),
        };
        rig.open().await;
        rig.restart(&[("PAY_COMMISSION_BASIS_POINTS", "250"), (key, "acct_1")]).await;
        rig.pay.open(rig.sale("order-2")).await.unwrap();

        let [whole, split] = &rig.writes()[..] else { panic!("two checkouts") };
        assert!(!whole.body.contains("acct_1") && whole.fields().pointer(fee).is_none());
        assert!(split.body.contains("acct_1"));
        assert_eq!(split.fields().pointer(fee).unwrap(), fee_sent);
    }
}

proptest! {
    #[test]
    fn any_amount_survives_printing(minor: i64, currency in "USD|JPY|KWD") {
        let amount = Money::new(minor, currency.parse().unwrap());
        prop_assert_eq!(amount.to_string().parse(), Ok(amount));
    }

    #[test]
    fn any_commission_is_the_share_rounded_down(total in 0..=i64::MAX, points in 0..=10_000_u16) {
        let split = Split::new(points, Vec::new()).unwrap();
        let commission = split.commission(Money::new(total, Currency::USD), Stripe).minor();
        prop_assert_eq!(i128::from(commission), i128::from(total) * i128::from(points) / 10_000);
    }
}
