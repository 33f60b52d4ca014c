//! The providers' settings.

use gangway_core::config::{Config, Env};
use gangway_pay::{KEYS, Settings};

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
        ("", "PAY_COMMISSION_BASIS_POINTS=10001", "PAY_COMMISSION_BASIS_POINTS"),
        ("PAY_COMMISSION_BASIS_POINTS=1", "PAY_COMMISSION_MINIMUMS=0.3", "PAY_COMMISSION_MINIMUMS"),
    ] {
        assert_eq!(faults(&format!("{base};{lines}")), at_fault, "{lines}");
    }
}
