//! Amounts as people type them in a form, in currencies with other habits than the dollar.

use gangway_core::brand::Brand;
use gangway_pay::Money;
use gangway_web::form::{Field, FieldValue};

fn site_in(currency: &str) -> Brand {
    Brand::parse(&format!(r#"{{"name": "Shop", "currency": "{currency}"}}"#)).unwrap()
}

#[test]
fn an_amount_is_read_in_the_currency_of_the_site_and_never_guessed() {
    for (currency, typed, expected) in [
        ("eur", "1.250,50\u{a0}€", "1250.50 EUR"),
        ("EUR", "€ 12,-", "12.00 EUR"),
        ("EUR", "$12", "Enter an amount in EUR, such as 12.50."),
        ("CHF", "Fr. 1’250.–", "1250.00 CHF"),
        ("DKK", "12,50 kr.", "12.50 DKK"),
        ("INR", "Rs.50", "50.00 INR"),
        ("JPY", "￥１，２５０", "1250 JPY"),
        ("JPY", "12.5", "Enter a whole number of JPY."),
        ("KWD", "1.250", "1.250 KWD"),
        ("KWD", "1,250", "This can be read in two ways. Enter 1250 or 1.25."),
        ("BTC", "0,001", "0.00100000 BTC"),
        ("ABC", "1", "The currency ABC is not known."),
    ] {
        let outcome = Money::parse(typed, &Field::new::<Money>("a", "A"), &site_in(currency));
        assert_eq!(outcome.map_or_else(|problem| problem, |it| it.to_string()), expected);
    }
}

#[test]
fn a_stored_amount_does_not_change_its_currency_when_the_site_does() {
    let (mut field, brand) = (Field::new::<Money>("a", "A"), site_in("EUR"));
    let old: Money = "12.50 USD".parse().unwrap();
    let shown = old.show(&field, &brand);
    assert!(Money::parse(&shown, &field, &brand).is_err());

    field.currency = Some("USD");
    assert_eq!(Money::parse(&shown, &field, &brand), Ok(old));
}
