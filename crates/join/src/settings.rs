//! Join's configuration.

pub(crate) mod markup;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gangway_chain::{HttpSettings, PoolSettings};
use gangway_core::config::{Config, Secret, Setting};
use gangway_core::mail::Address;
use gangway_core::urls;
use gangway_graphene::{AccountName, Asset, NameError, Network, PrivateKey, Role, Symbol};
use gangway_pay::{Currency, Provider};

use crate::domain::{Campaign, Fee, MarkupRates, NamePattern, Rail, WHOLE, imitates};
use crate::prices::{PRICE_CURRENCY, PriceSettings};

/// Above the whole supply, and far enough below `i64::MAX` that sums of quotes cannot overflow.
const MAX_AMOUNT: Asset = Asset::blurt(1_000_000_000_000);

gangway_core::settings! {
    pub(crate) const KEYS;
    /// The account that creates and funds the new ones.
    pub(crate) BLURT_PROVISIONING_ACCOUNT: AccountName [required];
    /// That account's private active key. Never its owner key.
    pub(crate) ACCOUNT_CREATE_KEY: PrivateKey [required, secret];
    /// That account's private posting key, which records referrals. Not needed with no rail.
    pub(crate) BLURT_PROVISIONING_ACCOUNT_POSTING_KEY: PrivateKey [required, secret];
    /// The most BLURT above the price that is accepted and passed on, such as 100. A larger payment
    /// is held for an operator. Not needed with no rail.
    BLURT_MAX_OVERPAYMENT: Asset [required], with blurt;
    /// The account that is paid, if not the one that creates accounts.
    pub(crate) BLURT_PAYMENT_ACCOUNT: AccountName;
    /// The BLURT that a new account starts with.
    BLURT_STARTING_BALANCE: Asset = "200", with blurt;
    /// Where pages send people for help: an address or a link.
    pub(crate) SUPPORT_CONTACT: String;
    /// The ways to pay: BLURT, and any of HIVE, STEEM, CARD, PAYPAL and LIGHTNING. `none` only
    /// sponsors.
    ACTIVATED_PAYMENT_RAILS: Vec<String> = "BLURT";
    /// The Hive account that is paid. Required to take HIVE.
    HIVE_PAYMENT_ACCOUNT: AccountName;
    /// The Steem account that is paid. Required to take STEEM.
    STEEM_PAYMENT_ACCOUNT: AccountName;
    /// The most BLURT that cards and PayPal may buy in 24 hours.
    REVERSIBLE_RAILS_DAILY_CAP: Asset = "10000", with blurt;
    /// The campaign of a newcomer whom no one referred.
    DEFAULT_REFERRAL_CAMPAIGN: Campaign = "onboarding";
    /// Names that no one can have, comma-separated. Each may begin or end with `*`.
    RESERVED_NAMES: Vec<NamePattern>;
    /// Your other accounts, comma-separated. No one can have a name that imitates one.
    PROTECTED_ACCOUNTS: Vec<AccountName>, with |text| text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(typed_account).collect::<Result<_, _>>();
    /// The most orders that may be open at once.
    MAX_OPEN_ORDERS: u32 = 10_000, in 1..=1_000_000;
    /// How many orders one address may open in an hour and not pay. 0 if all visitors share one.
    UNPAID_ORDERS_PER_HOUR: u32 = 40, in 0..=1_000;
    /// How long a signed transaction stays valid.
    PROVISIONING_TX_EXPIRATION_SECS: u32 = 180, in 60..=1_800;
    /// How many transactions are tried for one order before an operator is alerted.
    PROVISIONING_MAX_ATTEMPTS: u32 = 5, in 1..=20;
    /// How often blocks are read while orders wait.
    HEAD_POLL_INTERVAL_MS: u64 = 3_000, in 1..=60_000;
    /// The most blocks that are read at a time.
    HEAD_MAX_BLOCKS_PER_POLL: u32 = 20, in 1..=1_000;
    /// How often nodes, funds and the collectors of idle chains are checked.
    RPC_NODES_CHECK_INTERVAL_MS: u64 = 900_000, in 100..=86_400_000;
    /// Mails a notice of each sale to this address.
    SALE_NOTICE_EMAIL: Address;
    /// Posts what happens to orders and payments to this URL, as JSON.
    ORDER_WEBHOOK_URL: Secret [secret], with |text| urls::parse_secure(text).map(|url| Secret::new(url.to_string()));
    /// Signs those posts. It has at least 32 characters.
    ORDER_WEBHOOK_SECRET: Secret [secret], with |text| Secret::of_at_least(32, text);
}

/// Everything that orders and payments are configured with.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) rails: Vec<Rail>,
    /// For each chain that is turned on: its nodes, and the account that receives the payments.
    pub(crate) chains: BTreeMap<Network, (PoolSettings, AccountName)>,
    pub(crate) pay: gangway_pay::Settings,
    pub(crate) prices: PriceSettings,
    pub(crate) currency: Currency,
    markups: BTreeMap<Rail, MarkupRates>,
    /// Where a provider sends people back to.
    pub(crate) origin: String,
    /// The most BLURT that cards and PayPal may buy in 24 hours.
    pub(crate) reversible_cap: Asset,
    pub(crate) http: HttpSettings,
    /// Creates and funds the accounts.
    pub(crate) provisioner: AccountName,
    pub(crate) active_key: PrivateKey,
    /// Without it, accounts get no delegate and no referral.
    pub(crate) posting_key: Option<PrivateKey>,
    reserved_names: Vec<NamePattern>,
    pub(crate) protected_accounts: Vec<AccountName>,
    pub(crate) starting_balance: Asset,
    pub(crate) max_overpayment: Asset,
    pub(crate) default_campaign: Campaign,
    pub(crate) max_open_orders: u32,
    /// The limit for one client. 0 turns all client quotas off.
    pub(crate) unpaid_orders_per_hour: u32,
    pub(crate) expiration_seconds: u32,
    pub(crate) max_attempts: u32,
    pub(crate) poll_interval: Duration,
    pub(crate) blocks_per_poll: u32,
    pub(crate) check_interval: Duration,
    pub(crate) sale_notices_to: Option<Address>,
    /// The webhook's URL and its secret.
    pub(crate) order_webhook: Option<(Secret, Secret)>,
    /// Items of `ACTIVATED_PAYMENT_RAILS` that name no rail, or repeat one.
    pub(crate) ignored_rails: Vec<String>,
}

impl Settings {
    /// Reads the settings. It returns `None` if a required one is missing or invalid, and `config`
    /// records why.
    pub fn read(config: &mut Config) -> Option<Self> {
        let provisioner = BLURT_PROVISIONING_ACCOUNT.read(config);
        let (rails, ignored_rails) = rails(config);
        let of_rails = rails.iter().filter_map(|rail| rail.network());
        let networks = Vec::from_iter(BTreeSet::from_iter(of_rails.chain([Network::Blurt])));
        let chain = |&network| {
            let collector = match network {
                Network::Blurt => {
                    BLURT_PAYMENT_ACCOUNT.read(config).or_else(|| provisioner.clone())
                }
                Network::Hive => HIVE_PAYMENT_ACCOUNT.require(config),
                Network::Steem => STEEM_PAYMENT_ACCOUNT.require(config),
            };
            let pool = PoolSettings::read(config, network);
            Some((network, (pool, collector?)))
        };
        let chains: Vec<_> = networks.iter().map(chain).collect();
        let prices = PriceSettings::read(config, if rails.len() > 1 { &networks } else { &[] });
        let pay = gangway_pay::Settings::read(config);
        let active_key = ACCOUNT_CREATE_KEY.read(config);
        let posting_key = match rails.is_empty() && !key_setting(Role::Posting).is_set(config) {
            true => Some(None),
            false => BLURT_PROVISIONING_ACCOUNT_POSTING_KEY.read(config).map(Some),
        };
        let max_overpayment = match rails.is_empty() && !BLURT_MAX_OVERPAYMENT.is_set(config) {
            true => Some(Asset::blurt(0)),
            false => BLURT_MAX_OVERPAYMENT.read(config),
        };
        let currency = currency(config, &rails, &prices, &pay);
        Some(Self {
            currency,
            markups: rails
                .iter()
                .map(|&it| (it, MarkupRates::read(config, it, currency)))
                .collect(),
            origin: config.public_origin().as_ref().map(urls::origin).unwrap_or_default(),
            reversible_cap: REVERSIBLE_RAILS_DAILY_CAP.read(config),
            http: HttpSettings::read(config),
            starting_balance: BLURT_STARTING_BALANCE.read(config),
            default_campaign: DEFAULT_REFERRAL_CAMPAIGN.read(config),
            max_open_orders: MAX_OPEN_ORDERS.read(config),
            unpaid_orders_per_hour: UNPAID_ORDERS_PER_HOUR.read(config),
            expiration_seconds: PROVISIONING_TX_EXPIRATION_SECS.read(config),
            max_attempts: PROVISIONING_MAX_ATTEMPTS.read(config),
            poll_interval: Duration::from_millis(HEAD_POLL_INTERVAL_MS.read(config)),
            blocks_per_poll: HEAD_MAX_BLOCKS_PER_POLL.read(config),
            check_interval: Duration::from_millis(RPC_NODES_CHECK_INTERVAL_MS.read(config)),
            sale_notices_to: sale_notices_to(config),
            order_webhook: (ORDER_WEBHOOK_URL.read(config))
                .and_then(|url| Some((url, ORDER_WEBHOOK_SECRET.require(config)?))),
            reserved_names: RESERVED_NAMES.read(config).unwrap_or_default(),
            protected_accounts: PROTECTED_ACCOUNTS.read(config).unwrap_or_default(),
            ignored_rails,
            rails,
            prices,
            pay,
            // These come last, because a `?` would skip the faults of any setting after it.
            provisioner: provisioner?,
            chains: chains.into_iter().collect::<Option<_>>()?,
            active_key: active_key?,
            posting_key: posting_key?,
            max_overpayment: max_overpayment?,
        })
    }

    /// How much BLURT beyond a quote's worth is accepted. No one types the amount on a provider's
    /// page.
    pub(crate) fn leeway(&self, rail: Rail) -> Asset {
        match rail {
            Rail::Chain(_) => self.max_overpayment,
            Rail::Provider(_) => Asset::blurt(0),
        }
    }

    /// The surcharge and the margin on `rail`. A rail that is off has none.
    pub(crate) fn markup_rates(&self, rail: Rail) -> MarkupRates {
        self.markups.get(&rail).copied().unwrap_or_default()
    }

    /// What a payment through `provider` costs us, even if it is refunded: the rail's surcharge, or
    /// the provider's list fee where that is higher. It is at least 1%, for the routing of a
    /// Lightning refund.
    pub(crate) fn provider_fee(&self, provider: Provider, currency: Currency) -> Fee {
        let listed = markup::list_fee(provider, currency).unwrap_or_default();
        let charged = self.markup_rates(Rail::Provider(provider)).surcharge;
        Fee {
            per_million: listed.per_million.max(charged.per_million).max(WHOLE / 100),
            fixed: listed.fixed.max(charged.fixed),
        }
    }

    /// The provisioning account's keys that we hold, strongest first.
    pub(crate) fn keys(&self) -> impl DoubleEndedIterator<Item = (Role, &PrivateKey)> {
        let posting = self.posting_key.as_ref().map(|key| (Role::Posting, key));
        [(Role::Active, &self.active_key)].into_iter().chain(posting)
    }

    /// Whether `name` is not on the operator's list, and imitates none of their accounts on any
    /// chain.
    pub(crate) fn allows_name(&self, name: &AccountName) -> bool {
        let collectors = self.chains.values().map(|(_, collector)| collector);
        let mut ours = collectors.chain(&self.protected_accounts).chain([&self.provisioner]);
        !ours.any(|own| imitates(name, own))
            && !self.reserved_names.iter().any(|it| it.matches(name))
    }

    pub(crate) fn pool(&self) -> &PoolSettings {
        &self.chains[&Network::Blurt].0
    }
}

/// The setting that one of [`Settings::keys`] comes from.
pub(crate) fn key_setting(role: Role) -> Setting<PrivateKey> {
    if role == Role::Posting { BLURT_PROVISIONING_ACCOUNT_POSTING_KEY } else { ACCOUNT_CREATE_KEY }
}

/// Takes `200`, `0.5` or `200.000 BLURT`.
pub fn blurt(text: &str) -> Result<Asset, String> {
    let number = text.strip_suffix("BLURT").unwrap_or(text).trim_end();
    match Asset::from_decimal(number, Symbol::Blurt) {
        Ok(amount) if amount.units <= MAX_AMOUNT.units => Ok(amount),
        Ok(_) => Err(format!("must be at most {MAX_AMOUNT}")),
        Err(why) => Err(why.to_string()),
    }
}

/// Takes `alice`, `@alice` or `Alice`.
pub(crate) fn typed_account(text: &str) -> Result<AccountName, NameError> {
    text.trim().trim_start_matches('@').to_ascii_lowercase().parse()
}

fn sale_notices_to(config: &mut Config) -> Option<Address> {
    let address = SALE_NOTICE_EMAIL.read(config)?;
    if !config.is_set("SMTP_URL") && !config.is_set("PLUNK_API_KEY") {
        SALE_NOTICE_EMAIL.fault(config, "needs SMTP_URL or PLUNK_API_KEY");
    }
    Some(address)
}

/// The rails that are on, in their own order, and the items that name none or repeat one.
fn rails(config: &mut Config) -> (Vec<Rail>, Vec<String>) {
    let (mut rails, mut ignored) = (BTreeSet::new(), Vec::new());
    let names = ACTIVATED_PAYMENT_RAILS.read(config);
    if matches!(&names[..], [only] if only.eq_ignore_ascii_case("none")) {
        return Default::default();
    }
    for name in names {
        if !name.to_ascii_uppercase().parse().is_ok_and(|rail| rails.insert(rail)) {
            ignored.push(name);
        }
    }
    if rails.insert(Rail::BLURT) {
        ACTIVATED_PAYMENT_RAILS.fault(config, format_args!("must include {}", Rail::BLURT));
    }
    (rails.into_iter().collect(), ignored)
}

/// The currency of the prices, which each provider that a rail needs must take and be set up for.
fn currency(
    config: &mut Config,
    rails: &[Rail],
    prices: &PriceSettings,
    pay: &gangway_pay::Settings,
) -> Currency {
    let currency: Option<Currency> = prices.currency.parse().ok();
    for (rail, provider) in rails.iter().filter_map(|rail| Some((rail, rail.provider()?))) {
        let name = provider.name();
        if !pay.has(provider) {
            let prefix = name.to_ascii_uppercase();
            ACTIVATED_PAYMENT_RAILS
                .fault(config, format_args!("names {rail}, which needs the {prefix}_* settings"));
        }
        if currency.and_then(|it| provider.terms(it)).is_none() {
            PRICE_CURRENCY.fault(config, format_args!("{name} does not take {}", prices.currency));
        }
    }
    // With no provider, it is only the unit in which two coins are compared.
    currency.unwrap_or(Currency::USD)
}
