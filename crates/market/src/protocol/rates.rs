//! The protocol's built-in fiat rates. They decide verdicts, so they must not change.

/// The units of each currency that one US dollar buys.
#[rustfmt::skip]
pub(crate) const BUILT_IN_RATES: [(&str, f64); 44] = [
    ("USD", 1.0), ("EUR", 0.92), ("GBP", 0.79), ("JPY", 150.0), ("CNY", 7.2), ("HKD", 7.8),
    ("AUD", 1.52), ("CAD", 1.36), ("CHF", 0.88), ("SGD", 1.34), ("INR", 83.0), ("MXN", 17.0),
    ("BRL", 5.0), ("ZAR", 18.5), ("RUB", 92.0), ("KRW", 1_330.0), ("TRY", 32.0), ("SEK", 10.6),
    ("NOK", 10.7), ("DKK", 6.9), ("PLN", 4.0), ("CZK", 23.0), ("HUF", 360.0), ("RON", 4.6),
    ("THB", 35.0), ("IDR", 15_700.0), ("PHP", 56.0), ("MYR", 4.7), ("VND", 24_500.0), ("NZD", 1.64),
    ("AED", 3.67), ("SAR", 3.75), ("QAR", 3.64), ("KWD", 0.31), ("ILS", 3.7), ("EGP", 31.0),
    ("NGN", 1_500.0), ("ARS", 900.0), ("CLP", 950.0), ("COP", 4_000.0), ("PEN", 3.8), ("UAH", 40.0),
    ("NTD", 32.0), ("TWD", 32.0),
];

/// The built-in rate of `currency`, or 1 if it has none.
pub(crate) fn built_in_rate(currency: &str) -> f64 {
    BUILT_IN_RATES.iter().find(|(code, _)| *code == currency).map_or(1.0, |(_, rate)| *rate)
}
