//! Which providers are on. Each is, once any of its keys is set, and then needs them all.

use gangway_core::config::{Config, Key, Secret};
use gangway_core::outbound::is_secure;
use url::Url;

use crate::floor::Floors;
use crate::gateway::{btcpay, paypal, stripe};
use crate::{Currency, Money, Provider, Split, split};

pub(crate) const STRIPE_URL: &str = "https://api.stripe.com";
pub(crate) const PAYPAL_URL: &str = "https://api-m.paypal.com";
pub(crate) const STRIPE_KEY_PREFIXES: [&str; 4] = ["sk_live_", "sk_test_", "rk_live_", "rk_test_"];
const BASIS_POINTS: &str = "PAY_COMMISSION_BASIS_POINTS";
const MINIMUMS: &str = "PAY_COMMISSION_MINIMUMS";

/// The keys that [`Settings::read`] reads.
pub const KEYS: &[Key] = &[
    Key::optional("STRIPE_SECRET_KEY", "", "Takes cards through Stripe: sk_… or rk_….").secret(),
    Key::optional("STRIPE_WEBHOOK_SECRET", "", "The whsec_… of /v1/pay/webhooks/stripe.").secret(),
    Key::optional("STRIPE_URL", STRIPE_URL, "Where Stripe's API is."),
    Key::optional(
        "STRIPE_MINIMUM_CHARGE",
        "",
        "The least that a card is charged, such as 0.50 USD. In a currency that it does not name, \
         an amount worth about 1 USD, which is safe in any payout currency.",
    ),
    Key::optional("PAYPAL_CLIENT_ID", "", "Takes PayPal, through this REST app."),
    Key::optional("PAYPAL_CLIENT_SECRET", "", "That app's secret.").secret(),
    Key::optional("PAYPAL_WEBHOOK_ID", "", "PayPal's id for /v1/pay/webhooks/paypal."),
    Key::optional("PAYPAL_URL", PAYPAL_URL, "The sandbox is https://api-m.sandbox.paypal.com."),
    Key::optional("BTCPAY_URL", "", "Takes Lightning through this BTCPay Server."),
    Key::optional("BTCPAY_PUBLIC_URL", "", "Where buyers reach that server, if not at BTCPAY_URL."),
    Key::optional("BTCPAY_STORE_ID", "", "The store on that server."),
    Key::optional("BTCPAY_API_KEY", "", "A Greenfield key for that store.").secret(),
    Key::optional("BTCPAY_WEBHOOK_SECRET", "", "The secret of /v1/pay/webhooks/btcpay.").secret(),
    Key::optional("BTCPAY_PAYMENT_METHODS", "BTC-LN", "BTC-LN, BTC-CHAIN, or both."),
    Key::optional(
        "BTCPAY_CONFIRMATIONS",
        "1",
        "The blocks that confirm a payment on chain: 1, 2 or 6.",
    ),
    Key::optional(
        BASIS_POINTS,
        "",
        "Splits each sale: 250 keeps 2.5%, and a seller gets the rest.",
    ),
    Key::optional(MINIMUMS, "", "The least commission in each currency, such as 0.30 USD,50 JPY."),
    Key::optional("STRIPE_SELLER_ACCOUNT", "", "That seller's connected account: acct_…."),
    Key::optional("PAYPAL_SELLER_ACCOUNT", "", "That seller's PayPal merchant id."),
];

/// The checked settings of the providers. The default has none on.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(crate) stripe: Option<stripe::Account>,
    pub(crate) paypal: Option<paypal::Account>,
    pub(crate) btcpay: Option<btcpay::Account>,
    pub(crate) split: Option<Split>,
    pub(crate) floors: Floors,
}

impl Settings {
    /// Reads them. A provider with a fault is left off.
    pub fn read(config: &mut Config) -> Self {
        Self {
            stripe: read_stripe(config),
            paypal: read_paypal(config),
            btcpay: read_btcpay(config),
            split: read_split(config),
            floors: config.or("STRIPE_MINIMUM_CHARGE", Floors::default()),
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
    any_set(config, &["STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET"])?;
    let key = credential(config, "STRIPE_SECRET_KEY", &STRIPE_KEY_PREFIXES);
    let webhook_secret = credential(config, "STRIPE_WEBHOOK_SECRET", &["whsec_"]);
    let url = config.optional_with("STRIPE_URL", base_url).unwrap_or(STRIPE_URL.into());
    let seller = seller(config, "STRIPE_SELLER_ACCOUNT");
    Some(stripe::Account { url, key: key?, webhook_secret: webhook_secret?, seller })
}

fn read_paypal(config: &mut Config) -> Option<paypal::Account> {
    any_set(config, &["PAYPAL_CLIENT_ID", "PAYPAL_CLIENT_SECRET", "PAYPAL_WEBHOOK_ID"])?;
    let client_id = config.required_with("PAYPAL_CLIENT_ID", identifier);
    let secret = credential(config, "PAYPAL_CLIENT_SECRET", &[""]);
    let webhook_id = config.required_with("PAYPAL_WEBHOOK_ID", identifier);
    let url = config.optional_with("PAYPAL_URL", base_url).unwrap_or(PAYPAL_URL.into());
    let seller = seller(config, "PAYPAL_SELLER_ACCOUNT");
    let (client_id, secret, webhook_id) = (client_id?, secret?, webhook_id?);
    Some(paypal::Account { url, client_id, secret, webhook_id, seller })
}

fn read_btcpay(config: &mut Config) -> Option<btcpay::Account> {
    any_set(config, &["BTCPAY_URL", "BTCPAY_STORE_ID", "BTCPAY_API_KEY", "BTCPAY_WEBHOOK_SECRET"])?;
    let url = config.required_with("BTCPAY_URL", base_url);
    let store = config.required_with("BTCPAY_STORE_ID", identifier);
    let key = credential(config, "BTCPAY_API_KEY", &[""]);
    let webhook_secret = config.secret("BTCPAY_WEBHOOK_SECRET", 16);
    let methods: Vec<String> = config.list("BTCPAY_PAYMENT_METHODS", "BTC-LN");
    let methods: Vec<_> = methods.iter().map(|it| it.to_uppercase()).collect();
    if methods.is_empty() || methods.iter().any(|it| it != "BTC-LN" && it != "BTC-CHAIN") {
        config.fault("BTCPAY_PAYMENT_METHODS", "must be BTC-LN, BTC-CHAIN, or both");
    }
    if config.is_set(BASIS_POINTS) {
        config.fault(BASIS_POINTS, "cannot be set together with BTCPay, which splits no payment");
    }
    let speed_policy = config.optional_with("BTCPAY_CONFIRMATIONS", speed_policy);
    let public_url = config.optional_with("BTCPAY_PUBLIC_URL", base_url);
    let (url, store, key, webhook_secret) = (url?, store?, key?, webhook_secret?);
    let links = btcpay::Links::new(&url, public_url, config.env().get("PUBLIC_ORIGIN"));
    let speed_policy = speed_policy.unwrap_or("MediumSpeed");
    Some(btcpay::Account { url, links, store, key, webhook_secret, methods, speed_policy })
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

fn read_split(config: &mut Config) -> Option<Split> {
    if !config.is_set(BASIS_POINTS) {
        // Left alone, these would look as if a seller were being paid.
        for key in [MINIMUMS, "STRIPE_SELLER_ACCOUNT", "PAYPAL_SELLER_ACCOUNT"] {
            if config.is_set(key) {
                config.fault(key, format!("needs {BASIS_POINTS}"));
            }
        }
        return None;
    }
    let basis_points = config.within(BASIS_POINTS, 0..=split::WHOLE, 0);
    let split = Split::new(basis_points, config.list(MINIMUMS, ""));
    if split.is_none() {
        config.fault(MINIMUMS, "must name each currency once, with an amount that is not negative");
    }
    split
}

fn any_set(config: &Config, keys: &[&str]) -> Option<()> {
    keys.iter().any(|key| config.is_set(key)).then_some(())
}

fn seller(config: &mut Config, key: &str) -> Option<String> {
    config.is_set(BASIS_POINTS).then(|| config.required_with(key, identifier))?
}

fn credential(config: &mut Config, key: &str, prefixes: &[&str]) -> Option<Secret> {
    config.secret_with(key, |text| {
        if !prefixes.iter().any(|prefix| text.starts_with(prefix)) {
            return Err(format!("must start with {}", prefixes.join(" or ")));
        }
        let is_one_word = text.bytes().all(|byte| byte.is_ascii_graphic());
        is_one_word.then(|| Secret::new(text)).ok_or("must be ASCII, with no space".to_owned())
    })
}

/// Text that is safe in a URL's path.
pub(crate) fn identifier(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let fits = is_plain && (1..=255).contains(&text.len());
    fits.then(|| text.to_owned()).ok_or("must be up to 255 letters, digits, - and _")
}

/// The provider's key travels to this URL.
fn base_url(text: &str) -> Result<String, &'static str> {
    let is_bare = |url: &Url| {
        url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@')
    };
    let url = Url::parse(text).ok().filter(is_secure).filter(is_bare);
    url.map(|url| url.as_str().trim_end_matches('/').to_owned())
        .ok_or("must be an https URL, or http on localhost, with no query or credentials")
}
