//! The providers' settings.

use gangway_core::config::{Config, Env};
use gangway_pay::{Currency, KEYS, Provider, Settings};

/// The keys at fault, if `lines` are the settings.
fn faults(lines: &str) -> String {
    let pairs = lines.split(';').filter_map(|line| line.split_once('='));
    let mut config = Config::new(pairs.fold(Env::new(), |env, (key, value)| env.with(key, value)));
    config.describe(KEYS);
    let settings = Settings::read(&mut config);
    assert_eq!(config.undescribed_keys(), [""; 0]);
    let faults = config.finish(Some(settings)).err().unwrap_or_default();
    assert!(!faults.to_string().contains("hunter2"), "{faults}");
    faults.iter().map(|(key, _)| key).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_half_set_provider_or_split_is_refused_by_key() {
    const STRIPE: &str = "STRIPE_SECRET_KEY=sk_test_1;STRIPE_WEBHOOK_SECRET=whsec_1";
    const BTCPAY: &str = "BTCPAY_URL=https://pay.example.test/btc/;BTCPAY_STORE_ID=S;\
                          BTCPAY_API_KEY=k;BTCPAY_WEBHOOK_SECRET=0123456789abcdef";
    for (base, lines, at_fault) in [
        ("", "", ""),
        (STRIPE, BTCPAY, ""),
        ("", "STRIPE_SECRET_KEY=pk_test_hunter2", "STRIPE_SECRET_KEY STRIPE_WEBHOOK_SECRET"),
        ("", "PAYPAL_CLIENT_SECRET=hunter2", "PAYPAL_CLIENT_ID PAYPAL_WEBHOOK_ID"),
        ("", "BTCPAY_STORE_ID=S", "BTCPAY_URL BTCPAY_API_KEY BTCPAY_WEBHOOK_SECRET"),
        (STRIPE, "STRIPE_URL=http://example.test", "STRIPE_URL"),
        (STRIPE, "STRIPE_URL=https://me:hunter2@example.test", "STRIPE_URL"),
        (STRIPE, "STRIPE_SELLER_ACCOUNT=acct_1", "STRIPE_SELLER_ACCOUNT"),
        (STRIPE, "PAY_COMMISSION_BASIS_POINTS=250", "STRIPE_SELLER_ACCOUNT"),
        (BTCPAY, "PAY_COMMISSION_BASIS_POINTS=250", "PAY_COMMISSION_BASIS_POINTS"),
        (BTCPAY, "BTCPAY_STORE_ID=../other", "BTCPAY_STORE_ID"),
        (BTCPAY, "BTCPAY_PAYMENT_METHODS=LTC", "BTCPAY_PAYMENT_METHODS"),
        (BTCPAY, "BTCPAY_CONFIRMATIONS=0", "BTCPAY_CONFIRMATIONS"),
        (BTCPAY, "BTCPAY_PUBLIC_URL=pay.example.test", "BTCPAY_PUBLIC_URL"),
        ("", "PAY_COMMISSION_BASIS_POINTS=10001", "PAY_COMMISSION_BASIS_POINTS"),
        ("PAY_COMMISSION_BASIS_POINTS=1", "PAY_COMMISSION_MINIMUMS=0.3", "PAY_COMMISSION_MINIMUMS"),
    ] {
        assert_eq!(faults(&format!("{base};{lines}")), at_fault, "{lines}");
    }
}

#[test]
fn stripes_floor_is_read_as_people_write_it() {
    let minimum = |text: &str| {
        let mut config = Config::new(Env::new().with("STRIPE_MINIMUM_CHARGE", text));
        let settings = Settings::read(&mut config);
        let settings = config.finish(Some(settings)).map_err(|faults| faults.to_string())?;
        Ok::<_, String>(settings.minimum(Provider::Stripe, Currency::USD).unwrap().to_string())
    };
    for text in ["0.60 USD", " 0,6 usd ", "0.60USD", "USD\u{a0}0.60", "0,50 EUR,0,60 USD,"] {
        assert_eq!(minimum(text).unwrap(), "0.60 USD", "{text}");
    }
    for (text, floor) in [("", "1.00 USD"), ("0.50 EUR", "1.00 USD"), ("0 USD", "0.50 USD")] {
        assert_eq!(minimum(text).unwrap(), floor, "{text}");
    }
    for (text, why) in [
        ("0.60", "currency code"),
        ("$0.60", "currency code"),
        ("1,000 HUF", "thousands or decimals"),
        ("0.5 JPY", "more decimals"),
        ("-1 USD", "cannot charge"),
        ("1000000 USD", "cannot charge"),
        ("1 USD, 2 USD", "USD twice"),
    ] {
        assert!(minimum(text).unwrap_err().contains(why), "{text}");
    }
}

#[test]
fn every_currency_that_stripe_takes_has_a_default_floor() {
    let letters = || 'A'..='Z';
    let codes = letters()
        .flat_map(|a| letters().flat_map(move |b| letters().map(move |c| format!("{a}{b}{c}"))));
    for currency in codes.filter_map(|code| code.parse().ok()) {
        let floor = Settings::default().minimum(Provider::Stripe, currency);
        let minimum = Provider::Stripe.terms(currency).map(|terms| terms.minimum);
        assert_eq!(floor.is_some(), minimum.is_some(), "{currency}");
        assert!(floor.zip(minimum).is_none_or(|(floor, least)| floor.minor() > least.minor()));
    }
}
