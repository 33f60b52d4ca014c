//! The price that recent orders give an asset, and the receipt that shows how it was found.
//!
//! Each trader counts once, by the median of their orders, so that many orders give no one more
//! weight. Three tiers are tried in turn: orders in the currency that was asked for, orders that
//! are paid in stablecoins, and both together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql, values};
use gangway_prices::median;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, State, TypedJson};
use serde::{Deserialize, Serialize};

use crate::features::MarketState;
use crate::features::memo::Memo;
use crate::features::reviews::flags::RELATED_WITHIN;
use crate::protocol::http::{Header, cache_control};
use crate::protocol::json::Document;
use crate::protocol::query::{Params, optional};
use crate::protocol::text::is_made_of;
use crate::protocol::wire::Time;
use crate::protocol::{HOUR, MINUTE, TICKERS};
use crate::settings::prices::{PriceSettings, currency_code};

const WINDOW_HOURS: i64 = 8;
/// A newer order does not count yet.
const GRACE_MINUTES: i64 = 10;
const MIN_TRADERS: usize = 3;
const MIN_STABLECOINS: usize = 2;
const DEPEG_THRESHOLD: f64 = 0.03;
/// The operator's envelope is cut to this.
const OUTER_ENVELOPE: RangeInclusive<f64> = 0.00001..=1e7;
const MAX_TRADERS_NAMED: usize = 1_000;

type Offers = Arc<[Offer]>;

/// An order that may set a price.
pub(super) struct Offer {
    trader: String,
    asset: String,
    fiat: String,
    price: f64,
    payment_methods: Vec<String>,
}

impl Offer {
    fn is_paid_in(&self, coin: &str) -> bool {
        self.payment_methods.iter().any(|method| method.strip_prefix("pay_") == Some(coin))
    }
}

#[derive(FromRow)]
struct RecentOrder {
    account: String,
    asset: String,
    fiat_currency: String,
    price_model: String,
    #[row(json)]
    payment_methods: Vec<String>,
    created_at: i64,
}

/// The qualifying orders for every asset.
async fn offers(market: &MarketState, mut tx: ReadTx, now: Timestamp) -> Result<Offers, DbError> {
    let mut orders = Vec::<RecentOrder>::new();
    for asset in TICKERS {
        let recent = sql!(
            "SELECT account, asset, fiat_currency, price_model, payment_methods, created_at
             FROM market_orders
             WHERE asset = $1 AND created_at BETWEEN $2 AND $3 AND status = 'live'
               AND fee_status IN ('verified', 'verified_by_attestation')
               AND price_model LIKE '%\"fixed\"%'",
            asset,
            now.as_millisecond() - WINDOW_HOURS * HOUR,
            now.as_millisecond() - GRACE_MINUTES * MINUTE,
        );
        orders.extend(tx.all::<RecentOrder>(recent).await?);
    }
    let owners = orders.iter().map(|order| order.account.as_str()).collect();
    let since = trusted_since(&mut tx, owners, &market.settings.rules.relay_account).await?;
    let offers = orders.into_iter().filter_map(|order| {
        since.get(&order.account).filter(|&&first| first < order.created_at)?;
        let model = Document::parse(&order.price_model)?;
        model.root().get("kind")?.as_str().filter(|kind| *kind == "fixed")?;
        let price = model.root().get("price")?.as_number()?;
        let RecentOrder { account, asset, fiat_currency, payment_methods, .. } = order;
        Some(Offer { trader: account, asset, fiat: fiat_currency, price, payment_methods })
    });
    Ok(offers.collect())
}

/// When each of `owners` placed their first paid order. Those who are blocked or flagged are left
/// out.
async fn trusted_since(
    tx: &mut ReadTx,
    mut owners: BTreeSet<&str>,
    relay_account: &str,
) -> Result<HashMap<String, i64>, DbError> {
    let distrusted = sql!(
        "SELECT blocked FROM market_hidden_accounts
         UNION SELECT other FROM market_standing_flags
             WHERE kind IN ('reciprocity', 'pile_on', 'review_concentration')"
    );
    for account in tx.all::<String>(distrusted).await? {
        owners.remove(account.as_str());
    }
    // The flag `related` is stored only for pairs that have talked, and any such pair counts here.
    let paid_since = "SELECT owner.column1, (
             SELECT MIN(created_at) FROM market_orders
             WHERE account = owner.column1 AND fee_status IN ('verified', 'verified_by_attestation'))
         FROM (VALUES {rows}) AS owner
         WHERE NOT EXISTS (
             SELECT 1 FROM market_accounts AS one CROSS JOIN market_accounts AS twin
             WHERE one.name = owner.column1 AND one.creator <> owner.column2
               AND twin.first_activity_at BETWEEN one.first_activity_at - owner.column3
                                              AND one.first_activity_at + owner.column3
               AND twin.creator = one.creator AND twin.name <> one.name
               AND NOT EXISTS (SELECT 1 FROM market_cleared_flags
                               WHERE subject = one.name AND other = twin.name AND kind = 'related'))";
    let rows = owners.into_iter().map(|owner| values![owner, relay_account, RELATED_WITHIN]);
    Ok(tx.all_for::<(String, i64), _>(paid_since, rows.collect()).await?.into_iter().collect())
}

/// One number for each trader.
type ByTrader<'a> = BTreeMap<&'a str, f64>;

fn traders_prices<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> ByTrader<'a> {
    let mut prices = BTreeMap::<&str, Vec<f64>>::new();
    for offer in offers {
        prices.entry(&offer.trader).or_default().push(offer.price);
    }
    prices.into_iter().filter_map(|(trader, prices)| Some((trader, median(prices)?))).collect()
}

/// A trader who is in both gets the mean.
fn merged<'a>(mut all: ByTrader<'a>, more: ByTrader<'a>) -> ByTrader<'a> {
    for (trader, value) in more {
        all.entry(trader).and_modify(|known| *known = known.midpoint(value)).or_insert(value);
    }
    all
}

/// The median, if there are enough traders.
fn consensus(values: &ByTrader<'_>) -> Option<f64> {
    median(values.values().copied().collect()).filter(|_| values.len() >= MIN_TRADERS)
}

/// Whether the stablecoins trade at par with each other.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = market::DepegReport)]
struct PegReport {
    /// `pegged`, `depegged` or `unknown`, by coin.
    status: BTreeMap<String, &'static str>,
    usable_pair_count: usize,
    pair_details: Vec<Pair>,
    window_hours: i64,
    threshold: f64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::StablecoinPair)]
struct Pair {
    a: String,
    b: String,
    /// The price of `a` in `b`.
    ratio: f64,
    trader_count: usize,
}

impl Pair {
    /// `None` if too few traders exchange these two coins.
    fn of(offers: &[Offer], one: &str, other: &str) -> Option<Self> {
        let (a, b) = (one.min(other), one.max(other));
        let prices = |asset: &str, paid_in| {
            let is_for_asset = |offer: &&Offer| offer.asset.eq_ignore_ascii_case(asset);
            traders_prices(offers.iter().filter(is_for_asset).filter(|it| it.is_paid_in(paid_in)))
        };
        let inverses = prices(b, a).into_iter().map(|(trader, price)| (trader, price.recip()));
        let ratios = merged(prices(a, b), inverses.collect());
        let ratio = consensus(&ratios)?;
        Some(Self { a: a.to_owned(), b: b.to_owned(), ratio, trader_count: ratios.len() })
    }

    /// The share by which `coin` is above par, if it is in this pair.
    fn premium_of(&self, coin: &str) -> Option<f64> {
        let sides = [(&self.a, self.ratio), (&self.b, self.ratio.recip())];
        sides.into_iter().find(|(name, _)| *name == coin).map(|(_, price)| price - 1.0)
    }
}

impl PegReport {
    fn of(offers: &[Offer], coins: &[String]) -> Self {
        let mut pairs = Vec::new();
        for (at, one) in coins.iter().enumerate() {
            pairs.extend(coins[at + 1..].iter().filter_map(|other| Pair::of(offers, one, other)));
        }
        let state = |coin| match median(pairs.iter().filter_map(|it| it.premium_of(coin)).collect())
        {
            None => "unknown",
            Some(premium) if premium.abs() > DEPEG_THRESHOLD => "depegged",
            Some(_) => "pegged",
        };
        Self {
            status: coins.iter().map(|coin| (coin.clone(), state(coin))).collect(),
            usable_pair_count: pairs.len(),
            pair_details: pairs,
            window_hours: WINDOW_HOURS,
            threshold: DEPEG_THRESHOLD,
        }
    }
}

/// What came of one tier.
#[derive(Serialize, ToSchema)]
#[schema(as = market::PriceTier)]
struct Attempt {
    name: &'static str,
    qualifying_traders: usize,
    /// `used`, `insufficient_traders` or `skipped`.
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = market::NativePrice)]
struct Finding {
    price: Option<f64>,
    tier_used: Option<&'static str>,
    null_reason: Option<&'static str>,
    tier_attempted: Vec<Attempt>,
    /// The first 1,000 by name.
    contributing_traders: Vec<String>,
    depeg_report: PegReport,
}

impl Finding {
    fn of(offers: &[Offer], asset: &str, fiat: &str, settings: &PriceSettings) -> Self {
        let PriceSettings { envelope, stablecoins, .. } = settings;
        let envelope = envelope.start().max(*OUTER_ENVELOPE.start())
            ..=envelope.end().min(*OUTER_ENVELOPE.end());
        if envelope.start() >= envelope.end() {
            let depeg_report = PegReport { window_hours: WINDOW_HOURS, ..PegReport::default() };
            return Self {
                null_reason: Some("envelope_inconsistent"),
                depeg_report,
                ..Self::default()
            };
        }
        let pegs = PegReport::of(offers, stablecoins);
        let eligible =
            Vec::from_iter(stablecoins.iter().filter(|it| pegs.status[*it] != "depegged"));
        let mut finding = Self { depeg_report: pegs, ..Self::default() };
        let offers = || offers.iter().filter(|offer| offer.asset == asset);

        let direct = traders_prices(offers().filter(|offer| offer.fiat == fiat));
        if finding.try_tier("tier1_usd_direct", &direct, &envelope) {
            return finding;
        }

        let (name, mut in_stablecoins) = ("tier2_stablecoin", ByTrader::new());
        if eligible.len() < MIN_STABLECOINS {
            let reason =
                format!("only_{}_eligible_stablecoins_min_{MIN_STABLECOINS}", eligible.len());
            finding.note(name, 0, "skipped", Some(reason));
        } else {
            let coin_of = |offer: &Offer| eligible.iter().position(|coin| offer.is_paid_in(coin));
            in_stablecoins = traders_prices(offers().filter(|offer| coin_of(offer).is_some()));
            let traders = in_stablecoins.len();
            let coins = BTreeSet::from_iter(offers().filter_map(coin_of)).len();
            if traders < MIN_TRADERS || coins < MIN_STABLECOINS {
                let reason = format!(
                    "traders={traders}/{MIN_TRADERS}, stablecoins={coins}/{MIN_STABLECOINS}"
                );
                finding.note(name, traders, "insufficient_traders", Some(reason));
            } else if finding.try_tier(name, &in_stablecoins, &envelope) {
                return finding;
            }
        }

        if !finding.try_tier("tier3_hybrid", &merged(direct, in_stablecoins), &envelope) {
            finding.null_reason = Some("no_tier_qualified");
        }
        finding
    }

    /// Takes the price from `prices` if they qualify, and says whether it did.
    fn try_tier(
        &mut self,
        name: &'static str,
        prices: &ByTrader<'_>,
        envelope: &RangeInclusive<f64>,
    ) -> bool {
        let (outcome, reason) = match consensus(prices) {
            None => ("insufficient_traders", None),
            Some(price) if !envelope.contains(&price) => {
                ("skipped", Some("price_outside_envelope"))
            }
            Some(price) => {
                (self.price, self.tier_used) = (Some(price), Some(name));
                let traders = prices.keys().take(MAX_TRADERS_NAMED);
                self.contributing_traders = traders.map(|&trader| trader.to_owned()).collect();
                ("used", None)
            }
        };
        self.note(name, prices.len(), outcome, reason.map(str::to_owned));
        self.price.is_some()
    }

    fn note(
        &mut self,
        name: &'static str,
        traders: usize,
        outcome: &'static str,
        reason: Option<String>,
    ) {
        self.tier_attempted.push(Attempt { name, qualifying_traders: traders, outcome, reason });
    }
}

/// The price of `asset` in this instance's currency, if the orders give one.
pub(super) async fn price(
    market: &MarketState,
    asset: &str,
    now: Timestamp,
) -> Result<Option<f64>, DbError> {
    let settings = &market.settings.prices;
    let offers = offers(market, market.db.read().await?, now).await?;
    Ok(Finding::of(&offers, asset, &settings.fiat, settings).price)
}

#[derive(Deserialize, IntoParams)]
pub(super) struct Asked {
    /// A ticker. The default is BLURT.
    asset: Option<String>,
    /// A currency. The default is this instance's.
    denomination_fiat: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::PriceReceipt)]
pub(super) struct Receipt {
    asset: String,
    denomination_fiat: String,
    as_of: Time,
    #[serde(flatten)]
    finding: Finding,
    window_hours: i64,
    envelope: BTreeMap<&'static str, f64>,
    thresholds: Thresholds,
    warning: &'static str,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::PriceThresholds)]
struct Thresholds {
    min_distinct_traders: usize,
    min_stablecoin_count_tier2: usize,
    order_age_grace_minutes: i64,
}

pub(super) async fn receipt(
    State(memo): State<Arc<Memo<Offers>>>,
    uri: Uri,
) -> Result<(Header, TypedJson<Receipt>), Error> {
    let market = &memo.market;
    let (settings, asked) = (&market.settings.prices, Params::of(&uri).read::<Asked>()?);
    let ticker = |text: &str| {
        is_made_of(text, 2..=16, |c| c.is_ascii_alphanumeric()).then(|| text.to_ascii_uppercase())
    };
    let asset = optional("asset", &asked.asset, "2 to 16 letters or digits", ticker)?
        .unwrap_or_else(|| "BLURT".to_owned());
    let fiat =
        optional("denomination_fiat", &asked.denomination_fiat, "3 to 8 letters", currency_code)?
            .unwrap_or_else(|| settings.fiat.clone());

    let offers = memo.get(|tx, now| offers(market, tx, now)).await?;
    let receipt = Receipt {
        finding: Finding::of(&offers, &asset, &fiat, settings),
        asset,
        denomination_fiat: fiat,
        as_of: Time(market.clock.now()),
        window_hours: WINDOW_HOURS,
        envelope: BTreeMap::from([
            ("hardcoded_outer_min_usd", *OUTER_ENVELOPE.start()),
            ("hardcoded_outer_max_usd", *OUTER_ENVELOPE.end()),
            ("operator_configured_min_usd", *settings.envelope.start()),
            ("operator_configured_max_usd", *settings.envelope.end()),
        ]),
        thresholds: Thresholds {
            min_distinct_traders: MIN_TRADERS,
            min_stablecoin_count_tier2: MIN_STABLECOINS,
            order_age_grace_minutes: GRACE_MINUTES,
        },
        warning: "A few traders can move this price. Do not use it to settle a payment.",
    };
    Ok((cache_control("public, max-age=60"), TypedJson(receipt)))
}
