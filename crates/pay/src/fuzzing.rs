//! The fuzz target for typed amounts. An amount is read back from every text that it is shown as,
//! and is never rounded.

use crate::field::read;
use crate::{Currency, Money};

/// Takes the bytes as an amount in currencies with 0, 2, 3 and 8 decimals.
pub fn amounts(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for code in ["JPY", "USD", "INR", "KWD", "BTC"] {
        let currency: Currency = code.parse().unwrap();
        let Ok(amount) = read(&text, currency) else { continue };
        assert_eq!(amount.to_string().parse(), Ok(amount));
        assert_eq!(read(&amount.to_string(), currency), Ok(amount));
        assert_eq!(read(&amount.decimal(), currency), Ok(amount));
        assert!(Money::from_decimal(&text, currency).ok().is_none_or(|plain| plain == amount));
        if text.is_ascii() {
            assert_eq!(significant_digits(&amount.decimal()), significant_digits(&text));
        }
    }
}

fn significant_digits(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AMOUNT: &str = "-?(\\$|Rs\\.?|¥|usd )?[0-9]{0,4}([ ,.]?[0-9]{3}){0,5}\
        ([.,]([0-9]{1,9}|-))?( ?(円|USD|btc))?";

    proptest! {
        #[test]
        fn an_amount_is_exact_and_is_read_as_it_is_shown(text in AMOUNT) {
            amounts(text.as_bytes());
        }
    }
}
