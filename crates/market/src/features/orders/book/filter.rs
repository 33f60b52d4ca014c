//! Filters the book. [`Filter::matches`] decides, and terms only make it fast to find candidates.

use gangway_core::Timestamp;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::entry::BookEntry;
use super::terms::{Clause, Run, Term};
use crate::features::orders::Order;
use crate::protocol::TICKERS;
use crate::protocol::text::nfc;

/// The highest `min_trades` that can be asked for.
pub(crate) const MAX_MIN_TRADES: u32 = 100;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Side {
    Buy,
    Sell,
}

impl Side {
    /// Whether an order's owner buys or sells crypto. Someone who sells goods in barter buys
    /// crypto.
    pub(crate) fn of_crypto(side: &str, asset: &str) -> Self {
        if (side == "buy") != (asset == "BARTER") { Self::Buy } else { Self::Sell }
    }
}

/// An order must match every field that is set.
#[derive(Debug, Default)]
pub(crate) struct Filter {
    pub asset: Option<&'static str>,
    pub side: Option<Side>,
    /// The order's currency must be one of these.
    pub fiats: Vec<String>,
    /// A part of the region, after [`fold_case`].
    pub region: Option<String>,
    /// The order must offer one of these, after [`fold_method`].
    pub methods: Vec<String>,
    pub min_trades: u32,
    pub updated_since: Option<Timestamp>,
    pub account: Option<String>,
    pub permlink: Option<String>,
    /// Matches text as a person expects: accents do not count, and part of a method is enough.
    pub is_loose: bool,
    /// Leaves out the orders that were closed in a block that is not final yet.
    pub hides_withdrawn: bool,
}

/// An order as filters see it.
#[derive(PartialEq)]
pub(super) struct FilterFields {
    /// The asset that it trades, those that it accepts in barter, and those it can be paid in.
    assets: Box<[&'static str]>,
    side: Side,
    fiat: Box<str>,
    region: Box<str>,
    /// One to a line. No method can hold a line break.
    methods: Box<str>,
}

impl FilterFields {
    pub(super) fn of(order: &Order) -> Self {
        let methods: Vec<String> = order.payment_methods.parse().unwrap_or_default();
        let methods: Vec<String> = methods.iter().map(|it| fold_method(it)).collect();
        let accepted: Vec<&str> =
            order.accepted_assets.as_ref().and_then(|list| list.parse()).unwrap_or_default();
        let is_paid_in = |ticker: &str| {
            let mut coins = methods.iter().filter_map(|method| method.strip_prefix("pay_"));
            coins.any(|coin| coin.eq_ignore_ascii_case(ticker))
        };
        let involves = |it: &&str| *it == order.asset || accepted.contains(it) || is_paid_in(it);
        Self {
            assets: TICKERS.into_iter().filter(involves).collect(),
            side: Side::of_crypto(&order.side, &order.asset),
            fiat: order.fiat_currency.as_str().into(),
            region: fold_case(order.location_region.as_deref().unwrap_or_default()).into(),
            methods: methods.join("\n").into(),
        }
    }

    /// How many bytes of a trader's own words it holds.
    pub(super) fn text_len(&self) -> usize {
        self.region.len() + self.methods.len()
    }
}

impl Filter {
    pub(crate) fn matches(&self, entry: &BookEntry, now: Timestamp) -> bool {
        let (listing, fields) = (&entry.listing, &entry.listing.filter_fields);
        let has_method = |wanted: &String| match self.is_loose {
            true => contains_loosely(&fields.methods, wanted),
            false => fields.methods.split('\n').any(|method| method == wanted),
        };
        let is_in_region = |part: &String| match self.is_loose {
            true => contains_loosely(&fields.region, part),
            false => fields.region.contains(part),
        };
        !listing.is_expired(now)
            && self.asset.is_none_or(|asset| fields.assets.contains(&asset))
            && self.side.is_none_or(|side| side == fields.side)
            && (self.fiats.is_empty() || self.fiats.iter().any(|fiat| *fiat == *fields.fiat))
            && (self.min_trades == 0 || entry.reputation().trades >= self.min_trades)
            && self.updated_since.is_none_or(|since| listing.updated_at >= since)
            && self.account.as_ref().is_none_or(|account| *account == *listing.id.account)
            && self.permlink.as_ref().is_none_or(|permlink| *permlink == *listing.id.permlink)
            && self.region.as_ref().is_none_or(is_in_region)
            && (self.methods.is_empty() || self.methods.iter().any(has_method))
    }

    /// An order that matches the filter matches each of these.
    pub(super) fn clauses(&self) -> Vec<Clause<'_>> {
        let region = loosen(self.region.as_deref().unwrap_or_default());
        let required = (self.asset.map(Term::Asset).into_iter())
            .chain(self.side.map(Term::Side))
            .chain((self.min_trades > 0).then_some(Term::TradesAtLeast(self.min_trades)))
            .chain(runs(&region, region.chars().count().clamp(1, 3)).map(Term::InRegion));
        let methods = self.methods.iter().map(|method| match self.is_loose {
            true => runs(&loosen(method), 3).map(Term::InMethod).collect(),
            false => vec![Term::Method(method)],
        });
        let fiats = self.fiats.iter().map(|fiat| vec![Term::Fiat(fiat)]);
        let mut clauses = vec![vec![required.collect()], fiats.collect(), methods.collect()];
        clauses.retain(|clause| !clause.is_empty() && !clause.iter().any(Vec::is_empty));
        clauses
    }
}

/// Runs come from [loosened](loosen) text, so that they serve exact and loose filters alike.
pub(super) fn terms_of(entry: &BookEntry) -> Vec<Term<'_>> {
    let fields = &entry.listing.filter_fields;
    let (region, methods) = (loosen(&fields.region), loosen(&fields.methods));
    [Term::Side(fields.side), Term::Fiat(&fields.fiat)]
        .into_iter()
        .chain(fields.assets.iter().map(|asset| Term::Asset(asset)))
        .chain(fields.methods.split('\n').map(Term::Method))
        .chain(runs(&methods, 3).map(Term::InMethod))
        .chain((1..=3).flat_map(|length| runs(&region, length)).map(Term::InRegion))
        .chain((1..=entry.reputation().trades.min(MAX_MIN_TRADES)).map(Term::TradesAtLeast))
        .collect()
}

/// Every substring of `length` letters.
fn runs(text: &str, length: usize) -> impl Iterator<Item = Run> + use<> {
    let letters: Vec<char> = text.chars().collect();
    (length..=letters.len()).map(move |end| {
        let mut run = Run::default();
        run[..length].copy_from_slice(&letters[end - length..end]);
        run
    })
}

/// Normalizes to NFC and lowers the case letter by letter, so that a substring folds the same alone
/// as inside its text.
pub(crate) fn fold_case(text: &str) -> String {
    nfc(text).chars().filter_map(|letter| letter.to_lowercase().next()).collect()
}

pub(crate) fn fold_method(method: &str) -> String {
    nfc(method).to_lowercase()
}

fn contains_loosely(text: &str, part: &str) -> bool {
    loosen(text).contains(&loosen(part))
}

/// Spells lower-case text as people type it in a hurry: with no accents, and with single spaces
/// between words. A substring of the text gives a substring of the result.
fn loosen(text: &str) -> String {
    const ACCENTS: std::ops::RangeInclusive<char> = '\u{300}'..='\u{36f}';
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            ' ' | '\u{a0}' | '_' | '-' if plain.ends_with(' ') => {}
            ' ' | '\u{a0}' | '_' | '-' => plain.push(' '),
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ł' => plain.push('l'),
            'ø' => plain.push('o'),
            'ς' => plain.push('σ'),
            '’' => plain.push('\''),
            // The scripts that use accents end here.
            '\u{80}'..'\u{2000}' => plain.extend(letter.nfd().filter(|it| !ACCENTS.contains(it))),
            _ => plain.push(letter),
        }
    }
    plain
}
