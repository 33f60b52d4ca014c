//! The relay's settings. Each has the name that Morphit's relay gave it, without `MORPHIT_`.

pub(crate) mod morphit;

use std::path::PathBuf;
use std::time::Duration;

use gangway_chain::SOCKS_PROXY;
use gangway_core::config::{Config, parse_list};
use gangway_core::outbound::Proxy;
use gangway_core::urls;
use gangway_graphene::Asset;
use gangway_join::parse_blurt;
use gangway_web::CookieKey;
use url::Url;

use crate::domain::encryption::decode;
use crate::domain::limits::{DAY, Pace};
use crate::domain::names::{HighValue, Policy, Series};
use crate::domain::vapid::{Vapid, VapidKey};

gangway_core::settings! {
    pub(crate) const KEYS;
    /// Whether accounts are given away.
    RELAY_SIGNUP_ENABLED: bool = true;
    /// The most in a UTC day.
    RELAY_SIGNUP_DAILY_CEILING: u32 [for_review] = 50, in 0..=100_000;
    /// A file `SIGNUPS_DISABLED` in this folder stops sign-ups.
    RELAY_DATA_DIR: PathBuf;
    /// Other sites that may sign people up.
    RELAY_ALLOWED_ORIGINS: Vec<String>, with origins;
    /// A client's name checks.
    RELAY_AVAILABILITY_RATE_PER_MIN: u32 = 60, in 1..=1_000_000;
    /// Its attempts.
    RELAY_CREATE_RATE_PER_HOUR: u32 = 5, in 1..=1_000_000;
    /// Its accounts.
    RELAY_CREATE_RATE_PER_DAY: usize = 2, in 1..=1_000_000;
    /// The time between them.
    RELAY_CREATE_SPACING_MINUTES: u64 = 60, in 0..=1_440;
    /// Its first invite of a day that costs work.
    RELAY_ALTCHA_TRIGGER_COUNT: u32 = 3, in 1..=1_000_000;
    /// The most hashes of that work.
    RELAY_ALTCHA_MAXNUMBER: u64 = 2_000_000, in 1..=1_000_000_000;
    /// strict, moderate or off.
    RELAY_HIGHVALUE_NAME_POLICY: Policy = "strict",
        with |text| text.parse().map_err(|_| "must be strict, moderate or off");
    /// The longest name that is short.
    RELAY_HIGHVALUE_SHORT_NAME_THRESHOLD: usize = 4, in 0..=16;
    /// Whether a series of names is refused.
    RELAY_SEQUENTIAL_DETECTOR_ENABLED: bool = true;
    /// The time that a series spans.
    RELAY_SEQUENTIAL_WINDOW_MS: u64 = 3_600_000, in 1..=86_400_000;
    /// Its earlier names.
    RELAY_SEQUENTIAL_THRESHOLD: usize = 2, in 1..=1_000;
    /// The characters that they share.
    RELAY_SEQUENTIAL_MIN_PREFIX: usize = 3, in 1..=16;
    /// Turns rewards on: the most BLURT for them in a UTC day.
    pub(crate) RELAY_REWARDS_DAILY_BUDGET: Asset, with parse_blurt;
    /// How often balances are checked.
    RELAY_LOW_BALANCE_REFILL_INTERVAL_MS: u64 = 21_600_000, in 100..=604_800_000;
    /// A smaller balance is refilled.
    RELAY_LOW_BALANCE_THRESHOLD_BLURT: Asset = "0.5", with parse_blurt;
    /// How recent the trader's order must be.
    RELAY_LOW_BALANCE_ACTIVITY_WINDOW_DAYS: u32 = 7, in 1..=365;
    /// The time between refills.
    RELAY_LOW_BALANCE_REFILL_COOLDOWN_DAYS: u32 = 3, in 1..=365;
    /// One refill. 0 turns them off.
    RELAY_LOW_BALANCE_REFILL_AMOUNT_BLURT: Asset = "1", with parse_blurt;
    /// The most refills at one check.
    RELAY_LOW_BALANCE_MAX_BATCH: usize = 50, in 1..=10_000;
    /// Turns web push on: 32 random bytes, in base64.
    pub(crate) RELAY_VAPID_PRIVATE_KEY: VapidKey [secret], with VapidKey::parse;
    /// If set, it must match that key.
    RELAY_VAPID_PUBLIC_KEY: [u8; 65], with |text| decode(text).ok_or("must be 65 bytes in base64");
    /// Your `mailto:` or `https:` address, for push services.
    RELAY_VAPID_SUBJECT: String, with subject;
    /// An older event is dropped.
    RELAY_PUSH_MAX_AGE_SECONDS: u64 = 3_600, in 1..=3_600;
    /// These end a subscription.
    RELAY_PUSH_MAX_CONSECUTIVE_FAILURES: u32 = 5, in 1..=1_000;
    /// Whether health shows the balance and the sign-ups.
    RELAY_VERBOSE_HEALTH: bool = true;
}

/// Everything that [`Relay`](crate::Relay) is configured with.
pub struct Settings {
    /// Signs invites and challenges, and hides clients' addresses.
    pub(crate) key: CookieKey,
    pub(crate) public_origin: Url,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) sign_up: SignUpSettings,
    pub(crate) rewards: Option<RewardSettings>,
    pub(crate) push: Option<PushSettings>,
    pub(crate) has_verbose_health: bool,
}

pub(crate) struct SignUpSettings {
    pub is_enabled: bool,
    /// While this file exists, sign-ups are off.
    stop_file: Option<PathBuf>,
    pub daily_ceiling: u32,
    pub checks_per_minute: u32,
    pub attempts_per_hour: u32,
    pub pace: Pace,
    pub first_invite_with_work: u32,
    pub max_work: u64,
    pub high_value: HighValue,
    pub series: Option<Series>,
}

#[derive(Clone, Copy)]
pub(crate) struct RewardSettings {
    pub daily_budget: Asset,
    pub refill_interval: Duration,
    pub refill_below: Asset,
    pub activity_window: Duration,
    pub refill_cooldown: Duration,
    pub refill_amount: Asset,
    pub max_refills: usize,
}

#[derive(Clone)]
pub(crate) struct PushSettings {
    pub vapid: Vapid,
    pub max_age: Duration,
    pub max_failures: u32,
    pub proxy: Option<Proxy>,
}

impl Settings {
    pub(crate) fn read(config: &mut Config) -> Option<Self> {
        let (key, public_origin) = (CookieKey::read(config), config.required("PUBLIC_ORIGIN"));
        Some(Self {
            allowed_origins: RELAY_ALLOWED_ORIGINS.read(config).unwrap_or_default(),
            sign_up: SignUpSettings::read(config),
            rewards: RewardSettings::read(config),
            push: PushSettings::read(config),
            has_verbose_health: RELAY_VERBOSE_HEALTH.read(config),
            key: key?,
            public_origin: public_origin?,
        })
    }
}

impl SignUpSettings {
    /// How the stop file ends sign-ups, if it does. A folder that cannot be read may hold it.
    pub(crate) async fn stopped_by_file(&self) -> Option<String> {
        let file = self.stop_file.as_ref()?;
        match tokio::fs::try_exists(file).await {
            Ok(exists) => exists.then(|| format!("{} exists", file.display())),
            Err(error) => Some(format!("{} cannot be looked for: {error}", file.display())),
        }
    }

    fn read(config: &mut Config) -> Self {
        let series = Series {
            window: Duration::from_millis(RELAY_SEQUENTIAL_WINDOW_MS.read(config)),
            length: RELAY_SEQUENTIAL_THRESHOLD.read(config),
            min_prefix: RELAY_SEQUENTIAL_MIN_PREFIX.read(config),
        };
        Self {
            is_enabled: RELAY_SIGNUP_ENABLED.read(config),
            stop_file: RELAY_DATA_DIR.read(config).map(|folder| folder.join("SIGNUPS_DISABLED")),
            daily_ceiling: RELAY_SIGNUP_DAILY_CEILING.read(config),
            checks_per_minute: RELAY_AVAILABILITY_RATE_PER_MIN.read(config),
            attempts_per_hour: RELAY_CREATE_RATE_PER_HOUR.read(config),
            pace: Pace {
                per_day: RELAY_CREATE_RATE_PER_DAY.read(config),
                spacing: Duration::from_mins(RELAY_CREATE_SPACING_MINUTES.read(config)),
            },
            first_invite_with_work: RELAY_ALTCHA_TRIGGER_COUNT.read(config),
            max_work: RELAY_ALTCHA_MAXNUMBER.read(config),
            high_value: HighValue {
                policy: RELAY_HIGHVALUE_NAME_POLICY.read(config),
                short_length: RELAY_HIGHVALUE_SHORT_NAME_THRESHOLD.read(config),
            },
            series: RELAY_SEQUENTIAL_DETECTOR_ENABLED.read(config).then_some(series),
        }
    }
}

impl RewardSettings {
    fn read(config: &mut Config) -> Option<Self> {
        Some(Self {
            refill_interval: Duration::from_millis(
                RELAY_LOW_BALANCE_REFILL_INTERVAL_MS.read(config),
            ),
            refill_below: RELAY_LOW_BALANCE_THRESHOLD_BLURT.read(config),
            activity_window: DAY * RELAY_LOW_BALANCE_ACTIVITY_WINDOW_DAYS.read(config),
            refill_cooldown: DAY * RELAY_LOW_BALANCE_REFILL_COOLDOWN_DAYS.read(config),
            refill_amount: RELAY_LOW_BALANCE_REFILL_AMOUNT_BLURT.read(config),
            max_refills: RELAY_LOW_BALANCE_MAX_BATCH.read(config),
            daily_budget: RELAY_REWARDS_DAILY_BUDGET.read(config).filter(|it| it.units > 0)?,
        })
    }
}

impl PushSettings {
    fn read(config: &mut Config) -> Option<Self> {
        let max_age = Duration::from_secs(RELAY_PUSH_MAX_AGE_SECONDS.read(config));
        let max_failures = RELAY_PUSH_MAX_CONSECUTIVE_FAILURES.read(config);
        let public = RELAY_VAPID_PUBLIC_KEY.read(config);
        if !RELAY_VAPID_PRIVATE_KEY.is_set(config) && public.is_none() {
            return None;
        }
        let subject = RELAY_VAPID_SUBJECT.require(config);
        let key = RELAY_VAPID_PRIVATE_KEY.require(config)?;
        if public.is_some_and(|public| public != key.public) {
            RELAY_VAPID_PUBLIC_KEY
                .fault(config, format!("does not match {RELAY_VAPID_PRIVATE_KEY}"));
        }
        let vapid = Vapid { key, subject: subject? };
        Some(Self { vapid, max_age, max_failures, proxy: SOCKS_PROXY.read(config) })
    }
}

fn origins(text: &str) -> Result<Vec<String>, String> {
    let origin = |item: String| match urls::parse_origin(&item) {
        Ok(url) if !item.contains('*') => Ok(urls::origin(&url)),
        _ => Err("must list origins such as https://example.com, with no path and no *".to_owned()),
    };
    parse_list(text)?.into_iter().map(origin).collect()
}

/// A bare e-mail address is taken too.
fn subject(text: &str) -> Result<String, &'static str> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "mailto" | "https") => Ok(text.to_owned()),
        Err(_) if text.contains('@') => Ok(format!("mailto:{text}")),
        _ => Err("must start with mailto: or https://"),
    }
}
