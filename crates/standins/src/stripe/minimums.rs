//! Stripe's minimum, which applies after conversion to the currency that the account is paid out in.

use crate::amount;

/// Each payout currency, its minimum, and roughly how much of it one US dollar buys.
const PAYOUT_CURRENCIES: [(&str, &str, &str); 23] = [
    ("AED", "2", "3.67"),
    ("AUD", "0.50", "1.53"),
    ("BRL", "0.50", "5.4"),
    ("CAD", "0.50", "1.4"),
    ("CHF", "0.50", "0.8"),
    ("CZK", "15", "21"),
    ("DKK", "2.50", "6.4"),
    ("EUR", "0.50", "0.86"),
    ("GBP", "0.30", "0.75"),
    ("HKD", "4", "7.8"),
    ("HUF", "175", "335"),
    ("INR", "0.50", "89"),
    ("JPY", "50", "155"),
    ("MXN", "10", "18.5"),
    ("MYR", "2", "4.2"),
    ("NOK", "3", "10.1"),
    ("NZD", "0.50", "1.75"),
    ("PLN", "2", "3.65"),
    ("RON", "2", "4.4"),
    ("SEK", "3", "9.5"),
    ("SGD", "0.50", "1.3"),
    ("THB", "10", "32"),
    ("USD", "0.50", "1"),
];

/// The minimum in `payout`, if `price` in `currency` is worth less. A currency that is not in the
/// table has no rate here, so it passes.
pub(super) fn missed_by(price: i64, currency: &str, payout: &str) -> Option<&'static str> {
    let row = |code| PAYOUT_CURRENCIES.into_iter().find(|row| row.0 == code);
    let number = |text| amount::parse(text, 2).map(i128::from);
    let ((.., rate), (_, minimum, payout_rate)) = (row(currency)?, row(payout)?);
    let converted = i128::from(price) * number(payout_rate)? / number(rate)?;
    (converted < number(minimum)?).then_some(minimum)
}
