//! The providers' settings. A provider is enabled once any of its required keys is set, and it then
//! needs all of them.

use gangway_core::config::{Config, Secret, Setting, parse_list};
use gangway_core::mail::MailSettings;
use gangway_core::{settings, urls};
use url::Url;

use crate::domain::provider::Floors;
use crate::gateway::{STRIPE_KEY_PREFIXES, btcpay, identifier, paypal, stripe};
use crate::{Currency, Money, Provider, Split};

settings! {
    pub const KEYS;
    /// Takes cards through Stripe: sk_… or rk_….
    STRIPE_SECRET_KEY: Secret [secret], with |text| credential(text, &STRIPE_KEY_PREFIXES);
    /// The whsec_… of /v1/pay/webhooks/stripe.
    STRIPE_WEBHOOK_SECRET: Secret [secret], with |text| credential(text, &["whsec_"]);
    /// Where Stripe's API is.
    STRIPE_URL: String = "https://api.stripe.com", with base_url;
    /// The least that a card is charged, such as 0.50 USD. In a currency that it does not name, an
    /// amount worth about 1 USD, which is safe in any payout currency.
    STRIPE_MINIMUM_CHARGE: Floors;
    /// Takes PayPal, through this REST app.
    PAYPAL_CLIENT_ID: String, with identifier;
    /// That app's secret.
    PAYPAL_CLIENT_SECRET: Secret [secret], with |text| credential(text, &[""]);
    /// PayPal's id for /v1/pay/webhooks/paypal.
    PAYPAL_WEBHOOK_ID: String, with identifier;
    /// The sandbox is https://api-m.sandbox.paypal.com.
    PAYPAL_URL: String = "https://api-m.paypal.com", with base_url;
    /// Takes Lightning through this BTCPay Server.
    BTCPAY_URL: String, with base_url;
    /// Where buyers reach that server, if not at BTCPAY_URL.
    BTCPAY_PUBLIC_URL: String, with base_url;
    /// The store on that server.
    BTCPAY_STORE_ID: String, with identifier;
    /// A Greenfield key for that store.
    BTCPAY_API_KEY: Secret [secret], with |text| credential(text, &[""]);
    /// The secret of /v1/pay/webhooks/btcpay.
    BTCPAY_WEBHOOK_SECRET: Secret [secret], with |text| Secret::of_at_least(16, text);
    /// BTC-LN, BTC-CHAIN, or both.
    BTCPAY_PAYMENT_METHODS: Vec<String> = "BTC-LN", with payment_methods;
    /// The blocks that confirm a payment on chain: 1, 2 or 6.
    BTCPAY_CONFIRMATIONS: &str = "1", with speed_policy;
    /// Splits each sale: 250 keeps 2.5%, and a seller gets the rest.
    PAY_COMMISSION_BASIS_POINTS: u16, in 0..=10_000;
    /// The least commission in each currency, such as 0.30 USD,50 JPY.
    PAY_COMMISSION_MINIMUMS: Vec<Money>;
    /// That seller's connected account: acct_….
    STRIPE_SELLER_ACCOUNT: String, with identifier;
    /// That seller's PayPal merchant id.
    PAYPAL_SELLER_ACCOUNT: String, with identifier;
}

/// The checked settings of the providers. The default has none on.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(crate) stripe: Option<stripe::Account>,
    pub(crate) paypal: Option<paypal::Account>,
    pub(crate) btcpay: Option<btcpay::Account>,
    pub(crate) split: Option<Split>,
    pub(crate) floors: Floors,
    /// `PUBLIC_ORIGIN`, which buyers come back to.
    pub(crate) origin: Option<String>,
    /// Whether the service can send e-mail. If not, a receipt could only fail.
    pub(crate) has_mail: bool,
}

impl Settings {
    /// Reads the settings. A provider whose settings have a fault stays off.
    pub fn read(config: &mut Config) -> Self {
        Self {
            stripe: read_stripe(config),
            paypal: read_paypal(config),
            btcpay: read_btcpay(config),
            split: read_split(config),
            floors: STRIPE_MINIMUM_CHARGE.read(config).unwrap_or_default(),
            origin: config.public_origin().as_ref().map(urls::origin),
            // The kernel declares these keys, so they are read from a copy.
            has_mail: MailSettings::is_email_set(&mut Config::new(config.env().clone())),
        }
    }

    /// The least to charge through `provider`, so that it does not refuse the amount as too small.
    /// At Stripe this is `STRIPE_MINIMUM_CHARGE` or its default, and never under the minimum of the
    /// provider's [`Terms`](crate::Terms). `None` if the provider does not take `currency`.
    pub fn minimum(&self, provider: Provider, currency: Currency) -> Option<Money> {
        self.floors.minimum(provider, currency)
    }

    /// Whether `provider` is on.
    pub fn has(&self, provider: Provider) -> bool {
        match provider {
            Provider::Stripe => self.stripe.is_some(),
            Provider::PayPal => self.paypal.is_some(),
            Provider::BtcPay => self.btcpay.is_some(),
        }
    }
}

fn read_stripe(config: &mut Config) -> Option<stripe::Account> {
    if !config.is_any_set(&[STRIPE_SECRET_KEY.key, STRIPE_WEBHOOK_SECRET.key]) {
        return None;
    }
    let key = STRIPE_SECRET_KEY.require(config);
    let webhook_secret = STRIPE_WEBHOOK_SECRET.require(config);
    let url = STRIPE_URL.read(config);
    let seller = seller(config, &STRIPE_SELLER_ACCOUNT);
    Some(stripe::Account { url, key: key?, webhook_secret: webhook_secret?, seller })
}

fn read_paypal(config: &mut Config) -> Option<paypal::Account> {
    if !config.is_any_set(&[PAYPAL_CLIENT_ID.key, PAYPAL_CLIENT_SECRET.key, PAYPAL_WEBHOOK_ID.key])
    {
        return None;
    }
    let client_id = PAYPAL_CLIENT_ID.require(config);
    let secret = PAYPAL_CLIENT_SECRET.require(config);
    let webhook_id = PAYPAL_WEBHOOK_ID.require(config);
    let url = PAYPAL_URL.read(config);
    let seller = seller(config, &PAYPAL_SELLER_ACCOUNT);
    let (client_id, secret, webhook_id) = (client_id?, secret?, webhook_id?);
    Some(paypal::Account { url, client_id, secret, webhook_id, seller })
}

fn read_btcpay(config: &mut Config) -> Option<btcpay::Account> {
    let needed =
        [BTCPAY_URL.key, BTCPAY_STORE_ID.key, BTCPAY_API_KEY.key, BTCPAY_WEBHOOK_SECRET.key];
    if !config.is_any_set(&needed) {
        return None;
    }
    let url = BTCPAY_URL.require(config);
    let store = BTCPAY_STORE_ID.require(config);
    let key = BTCPAY_API_KEY.require(config);
    let webhook_secret = BTCPAY_WEBHOOK_SECRET.require(config);
    let methods = BTCPAY_PAYMENT_METHODS.read(config);
    if PAY_COMMISSION_BASIS_POINTS.is_set(config) {
        PAY_COMMISSION_BASIS_POINTS
            .fault(config, "cannot be set together with BTCPay, which splits no payment");
    }
    let speed_policy = BTCPAY_CONFIRMATIONS.read(config);
    let public_url = BTCPAY_PUBLIC_URL.read(config);
    let (url, store, key, webhook_secret) = (url?, store?, key?, webhook_secret?);
    let links =
        btcpay::Links::new(&url, public_url, config.public_origin().as_ref().map(Url::as_str));
    Some(btcpay::Account { url, links, store, key, webhook_secret, methods, speed_policy })
}

fn read_split(config: &mut Config) -> Option<Split> {
    if !PAY_COMMISSION_BASIS_POINTS.is_set(config) {
        // If these were ignored, the operator would believe that a seller is being paid.
        for key in
            [PAY_COMMISSION_MINIMUMS.key, STRIPE_SELLER_ACCOUNT.key, PAYPAL_SELLER_ACCOUNT.key]
        {
            if config.is_set(key.name) {
                config.fault(key.name, format_args!("needs {PAY_COMMISSION_BASIS_POINTS}"));
            }
        }
        return None;
    }
    let basis_points = PAY_COMMISSION_BASIS_POINTS.read(config).unwrap_or(0);
    let split = Split::new(basis_points, PAY_COMMISSION_MINIMUMS.read(config).unwrap_or_default());
    if split.is_none() {
        PAY_COMMISSION_MINIMUMS
            .fault(config, "must name each currency once, with an amount that is not negative");
    }
    split
}

/// The seller's account, which is required once sales are split.
fn seller(config: &mut Config, account: &Setting<String>) -> Option<String> {
    PAY_COMMISSION_BASIS_POINTS.is_set(config).then(|| account.require(config))?
}

fn credential(text: &str, prefixes: &[&str]) -> Result<Secret, String> {
    if !prefixes.iter().any(|prefix| text.starts_with(prefix)) {
        return Err(format!("must start with {}", prefixes.join(" or ")));
    }
    let is_one_word = text.bytes().all(|byte| byte.is_ascii_graphic());
    is_one_word.then(|| Secret::new(text)).ok_or("must be ASCII, with no space".to_owned())
}

/// The provider's key is sent to this URL, so it must be secure.
fn base_url(text: &str) -> Result<String, &'static str> {
    let is_bare = |url: &Url| {
        url.query().is_none() && url.fragment().is_none() && !urls::has_credentials(url)
    };
    let url = urls::parse_secure(text).ok().filter(is_bare);
    url.map(|url| urls::base(&url))
        .ok_or("must be an https URL, or http on localhost, with no query or credentials")
}

fn payment_methods(text: &str) -> Result<Vec<String>, String> {
    let methods: Vec<String> = parse_list(&text.to_uppercase())?;
    let is_valid =
        !methods.is_empty() && methods.iter().all(|it| it == "BTC-LN" || it == "BTC-CHAIN");
    is_valid.then_some(methods).ok_or("must be BTC-LN, BTC-CHAIN, or both".to_owned())
}

/// BTCPay's name for a number of confirmations.
fn speed_policy(confirmations: &str) -> Result<&'static str, &'static str> {
    match confirmations {
        "1" => Ok("MediumSpeed"),
        "2" => Ok("LowMediumSpeed"),
        "6" => Ok("LowSpeed"),
        _ => Err("must be 1, 2 or 6"),
    }
}
