//! What an order offers: the fields that the ops to place and to replace an order share.

use std::collections::BTreeSet;

use gangway_core::db::FromRow;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::protocol::json::Json;
use crate::protocol::payload::{Checked, Field, Object, Reason, require};
use crate::protocol::rates::built_in_rate;
use crate::protocol::text::{code_points, is_forbidden, is_made_of, nfc, utf16_len};
use crate::protocol::time::parse_time;
use crate::protocol::{DAY, TICKERS};
use crate::settings::Rules;

const BARTER: &str = "BARTER";
const MAX_AMOUNT: f64 = 1e12;

/// The assets that exist on several networks, each with the error code for a missing network.
const NETWORKS: [(&str, [&str; 4], &str); 3] = [
    ("USDT", ["erc20", "trc20", "spl", "bep20"], "required_for_usdt"),
    ("USDC", ["erc20", "spl", "base", "polygon"], "required_for_usdc"),
    ("DAI", ["erc20", "polygon", "base", "arbitrum"], "required_for_dai"),
];

#[derive(Debug)]
pub(crate) struct Listing {
    pub permlink: String,
    pub goods: Goods,
    pub amount_min: Option<f64>,
    pub amount_max: Option<f64>,
    /// A JSON object.
    pub price_model: String,
    pub location_region: Option<String>,
    pub payment_methods: Vec<String>,
    pub terms: Option<String>,
    pub expires_at: Option<i64>,
    pub specific_barter_title: Option<String>,
}

/// What is traded for what. No replacement may change it.
#[derive(Debug, FromRow)]
pub(crate) struct Goods {
    pub side: String,
    pub asset: String,
    pub fiat_currency: String,
    pub asset_network: Option<String>,
    #[row(json)]
    pub accepted_assets: Option<BTreeSet<String>>,
}

impl Listing {
    /// Whether it is worth the 1 USD that the free first order needs. A live rate would make the
    /// verdict depend on when it was reached, so the built-in one is used.
    pub(crate) fn meets_waiver_floor(&self, rules: &Rules) -> bool {
        let currency = if rules.converts_currencies { &self.goods.fiat_currency } else { "USD" };
        self.amount_min.is_some_and(|amount| amount / built_in_rate(currency) >= 1.0)
    }
}

/// Reads a listing. `midway` reads the op's other fields, at the point where the protocol checks
/// them.
pub(crate) fn read<T>(
    payload: Object<'_>,
    time: i64,
    midway: impl FnOnce() -> Checked<T>,
) -> Checked<(Listing, T)> {
    let permlink = payload.field("permlink").permlink()?;
    let side = payload.field("side").matching(|side| matches!(side, "buy" | "sell"), "invalid")?;
    let asset = payload.field("asset").matching(|asset| TICKERS.contains(&asset), "invalid")?;
    let is_currency = |code: &str| is_made_of(code, 1..=8, |c| c.is_ascii_uppercase());
    let fiat_currency = payload.field("fiat_currency").matching(is_currency, "invalid")?;
    let [amount_min, amount_max] = amounts(payload)?;
    let price_model = price_model(payload.field("price_model"))?;
    let location_region =
        payload.field("location_region").optional(|it| it.line(utf16_len, 128))?;
    let payment_methods = payment_methods(payload.field("payment_methods"))?;
    let terms = payload.field("terms").optional(terms)?;
    let expires_at = payload.field("expires_at").optional(|field| {
        let at = parse_time(field.string()?).ok_or(field.fault("unparseable"))?;
        field.require(at - time <= 365 * DAY, "too_far_future").map(|()| at)
    })?;
    let rest = midway()?;
    let goods = Goods {
        side: side.to_owned(),
        asset: asset.to_owned(),
        fiat_currency: fiat_currency.to_owned(),
        asset_network: network(payload.field("asset_network"), asset)?,
        accepted_assets: accepted_assets(payload.field("accepted_assets"), asset)?,
    };
    let title = payload.field("specific_barter_title").optional(|it| barter_title(it, asset))?;
    let listing = Listing {
        permlink,
        goods,
        amount_min,
        amount_max,
        price_model,
        location_region,
        payment_methods,
        terms,
        expires_at,
        specific_barter_title: title.filter(|title| !title.is_empty()),
    };
    Ok((listing, rest))
}

fn amounts(payload: Object<'_>) -> Checked<[Option<f64>; 2]> {
    let fields = ["amount_min", "amount_max"].map(|key| payload.field(key));
    for field in fields {
        field.optional(|it| it.as_number().ok_or(it.fault("invalid")))?;
    }
    for field in fields {
        field.require(field.as_number().is_none_or(|amount| amount >= 0.0), "negative")?;
    }
    for field in fields {
        field.require(field.as_number().is_none_or(|amount| amount <= MAX_AMOUNT), "too_large")?;
    }
    let [min, max] = fields.map(Field::as_number);
    require(min.zip(max).is_none_or(|(min, max)| min <= max), "amount_min_exceeds_max")?;
    Ok([min, max])
}

fn price_model(field: Field<'_>) -> Checked<String> {
    let (json, model) = (field.compact_object(4096)?, field.object()?);
    match model.field("kind").as_str() {
        Some("spread") => {
            let percent = model.field("percent").as_number();
            let percent = percent.ok_or(field.fault("spread_percent_not_finite"))?;
            field.require(percent.abs() <= 500.0, "spread_percent_out_of_range")?;
        }
        Some("fixed") => {
            let price = model.field("price").as_number();
            let price = price.ok_or(field.fault("fixed_price_not_finite"))?;
            field.require(price > 0.0, "fixed_price_not_positive")?;
            field.require(price <= MAX_AMOUNT, "fixed_price_too_large")?;
        }
        _ => {}
    }
    Ok(json)
}

fn payment_methods(field: Field<'_>) -> Checked<Vec<String>> {
    let items = field.as_array().ok_or(field.fault("not_array"))?;
    field.require((1..=12).contains(&items.len()), "bad_count")?;
    let fits = |method: &str| (1..=32).contains(&utf16_len(method));
    let mut methods = Vec::new();
    for item in items {
        let method = item.as_str().filter(|sent| fits(sent)).map(nfc).filter(|it| fits(it));
        let method = method.ok_or(Reason::of("payment_method_item_invalid"))?;
        require(!method.contains(is_forbidden), "payment_method_item_forbidden_char")?;
        require(!methods.contains(&method), "payment_method_item_duplicate")?;
        methods.push(method);
    }
    Ok(methods)
}

fn terms(field: Field<'_>) -> Checked<String> {
    let terms = nfc(field.string()?);
    field.require(utf16_len(&terms) <= 2048, "too_long")?;
    let is_refused = |c| is_forbidden(c) && !matches!(c, '\t' | '\n' | '\r');
    field.require(!terms.contains(is_refused), "forbidden_char")?;
    Ok(terms)
}

fn network(field: Field<'_>, asset: &str) -> Checked<Option<String>> {
    let Some((_, networks, if_missing)) = NETWORKS.iter().find(|(ticker, ..)| *ticker == asset)
    else {
        return field.optional(|_| Err(field.fault("not_permitted_for_asset")));
    };
    let network = field.matching(|network| utf16_len(network) <= 16, if_missing)?.to_lowercase();
    field.require(networks.contains(&network.as_str()), "unknown")?;
    Ok(Some(network))
}

fn accepted_assets(field: Field<'_>, asset: &str) -> Checked<Option<BTreeSet<String>>> {
    if asset != BARTER {
        return field.optional(|_| Err(field.fault("not_permitted_for_asset")));
    }
    let entries = field.as_array().filter(|entries| !entries.is_empty());
    let entries = entries.ok_or(field.fault("required_for_barter"))?;
    field.require(entries.len() <= TICKERS.len(), "too_many")?;
    let ticker = |entry: Json<'_>| {
        let ticker = entry.as_str().ok_or(field.fault("entry_not_string"))?;
        field.require(TICKERS.contains(&ticker), "entry_unknown")?;
        field.require(ticker != BARTER, "entry_not_crypto")?;
        Ok(ticker.to_owned())
    };
    entries.into_iter().map(ticker).collect::<Checked<_>>().map(Some)
}

fn barter_title(field: Field<'_>, asset: &str) -> Checked<String> {
    field.require(asset == BARTER, "not_permitted_for_asset")?;
    let title = field.line(code_points, 24)?;
    let is_letter = |c: char| c.general_category_group() == GeneralCategoryGroup::Letter;
    let is_word = |word: &str| !word.is_empty() && word.chars().all(is_letter);
    field.require(title.is_empty() || title.split(' ').all(is_word), "forbidden_char")?;
    Ok(title)
}
